#include "model/terms/inducing_basis.hpp"

#include "core/linalg.hpp"
#include "core/panel_products.hpp"
#include "data/formula_columns.hpp"
#include "model/gp/gram.hpp"
#include "model/terms/copies.hpp"

namespace lgm {

InducingBasis::InducingBasis(const TermSource& source)
    : schema_(own_schema(source)), inputs_(schema_), kernel_(source.call.kernel, inputs_) {
  if (source.structure.has("inducing_inputs")) inducing_ = source.structure.matrix("inducing_inputs");
  if (!source.call.by) return;
  by_ = column_of(source.schema, *source.call.by);
  by_level_ = source.call.by_level;
  if (!by_level_) by_scale_ = root_mean_square(source.schema.columns[*by_]);
}

Vector InducingBasis::multiples_of(const Rows& rows) const {
  if (!by_) return Vector::Ones(rows.count());
  const Eigen::Map<const Eigen::ArrayXd> values(rows.column(*by_), rows.count());
  return by_level_ ? Vector((values == static_cast<double>(*by_level_)).cast<double>()) : Vector(values / by_scale_);
}

Schema InducingBasis::own_schema(const TermSource& source) {
  Schema own;
  for (const Variable& input : source.call.inputs) {
    Column& column =
        own.columns.emplace_back(source.schema.columns[columns_.emplace_back(column_of(source.schema, input))]);
    column.centre = column.mean;
    column.scale = column.sd > 0 ? column.sd : 1;
  }
  return own;
}

Matrix InducingBasis::inputs_of(const Rows& rows) const {
  return Matrix::NullaryExpr(rows.count(), schema_.width(), [&](Index i, Index c) {
    return (rows.column(columns_[c])[i] - schema_.columns[c].centre) / schema_.columns[c].scale;
  });
}

Matrix InducingBasis::covariance(ConstSpan theta) const {
  Matrix out = Gram<double>(kernel_, theta, false).forward(inducing_, inducing_).leftCols(inducing_.rows());
  out.diagonal().array() += kRelativeJitter * kernel_.total_variance(theta);
  return out;
}

std::shared_ptr<const ResidualProcess> InducingBasis::residual(ConstSpan theta) const {
  const std::scoped_lock lock(caching_);
  if (latest_ && latest_->parameters == as_vector(theta)) return latest_;
  const std::optional<Matrix> lower = cholesky(covariance(theta));
  const auto with_multiples = [this](Matrix x, const Vector& multiples) {
    if (by_) x.conservativeResize(Eigen::NoChange, x.cols() + 1);
    if (by_) x.rightCols<1>() = multiples;
    return x;
  };
  return latest_ = std::make_shared<ResidualProcess>(ResidualProcess{
             &kernel_, as_vector(theta), with_multiples(inducing_, Vector::Ones(inducing_.rows())),
             lower ? invert_lower(*lower) : Matrix::Constant(inducing_.rows(), inducing_.rows(), kNaN),
             [this, with_multiples](const Rows& rows) { return with_multiples(inputs_of(rows), multiples_of(rows)); },
             by_.has_value()});
}

void InducingBasis::fill(const Rows& rows, const BasisState& state, EntriesRef out) const {
  const auto process = residual(state.theta);
  const Matrix cross = process->gram(process->inputs(rows), process->inducing);
  out.values = process->whitened(cross.leftCols(inducing_.rows()));
  out.unseen += (cross.rightCols<1>() - out.values.rowwise().squaredNorm()).cwiseMax(0);
}

Vector InducingBasis::carried(ConstSpan from, ConstSpan to, const Vector& weights) const {
  const Vector values = residual(from)->inverse.triangularView<Eigen::Lower>().solve(weights);
  return residual(to)->inverse * values;
}

void InducingBasis::add_row_gradient(const Rows& rows, ConstSpan theta, Matrix d_features, Vector d_diagonal,
                                     Span out) const {
  const Vector multiples = multiples_of(rows);
  d_features = multiples.asDiagonal() * d_features;
  d_diagonal.array() *= multiples.array().square();
  multiply_triangular(Side::right, residual(theta)->inverse, Triangle::lower, Op::plain, d_features);
  Gram<double> gram(kernel_, theta, true);
  gram.forward(inputs_of(rows), inducing_);
  Matrix unused = Matrix::Zero(inducing_.rows(), inducing_.cols());
  gram.backward([&](Index j) -> const double* { return j < d_features.cols() ? &d_features(0, j) : d_diagonal.data(); },
                out, unused);
}

Vector InducingBasis::factor_gradient(ConstSpan theta, const Matrix& c) const {
  const Index size = inducing_.rows();
  Matrix d_gram = Matrix::Zero(size, size + 1);
  d_gram.leftCols(size) = congruence(residual(theta)->inverse, c) / -2;
  Gram<double> gram(kernel_, theta, true);
  gram.forward(inducing_, inducing_);
  Vector out = Vector::Zero(kernel_.size);
  Matrix unused = Matrix::Zero(size, inducing_.cols());
  gram.backward(d_gram, entries(out), unused);
  for (Index t = 0; t < std::ssize(kernel_.terms); ++t)
    out[t] += d_gram.leftCols(size).trace() * kRelativeJitter * std::exp(theta[t]);
  return out;
}

/// dQ = -L^-1 dK L^-T. The pulls only steer a step, so a difference gives dK.
Matrix InducingBasis::pulls(ConstSpan theta, const Vector& weights) const {
  constexpr double kShift = 1e-4;
  const auto process = residual(theta);
  const Vector coefficients = process->inverse.transpose() * weights;
  Matrix out(kernel_.size, weights.size());
  for (Index k = 0; k < kernel_.size; ++k) {
    const Vector above = as_vector(theta) + kShift * Vector::Unit(kernel_.size, k);
    const Vector below = as_vector(theta) - kShift * Vector::Unit(kernel_.size, k);
    out.row(k) =
        process->inverse * ((covariance(entries(below)) - covariance(entries(above))) * coefficients) / (2 * kShift);
  }
  return out;
}

}  // namespace lgm
