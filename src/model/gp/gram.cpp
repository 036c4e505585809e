#include "model/gp/gram.hpp"

#include <numbers>

#include "core/linalg.hpp"

namespace lgm {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// out_i = sum_d term(u_id, z_d). Differences are taken one by one, since |u|^2 - 2 u.z + |z|^2 would cancel.
template <class Real, class Term>
void sum_over_dimensions(const MatrixOf<Real>& u, const MatrixOf<Real>& z, Index j, Real* out, Term term) {
  const Index rows = u.rows();
  const Index dimensions = u.cols() - 1;
  simd::each(rows, [=](Index i) { out[i] = 0; });
  Index d = 0;
  for (; d + 4 <= dimensions; d += 4) {
    simd::each(rows, [=, x = &u(0, d), a = z(j, d), b = z(j, d + 1), c = z(j, d + 2), e = z(j, d + 3)](Index i) {
      out[i] += term(x[i], a) + term(x[i + rows], b) + term(x[i + 2 * rows], c) + term(x[i + 3 * rows], e);
    });
  }
  for (; d < dimensions; ++d) simd::each(rows, [=, x = &u(0, d), a = z(j, d)](Index i) { out[i] += term(x[i], a); });
}

}  // namespace

template <class Real>
Gram<Real>::Gram(const Kernel& kernel, ConstSpan parameters, bool for_gradient)
    : kernel_(kernel),
      values_(as_vector(parameters).array().exp()),
      for_gradient_(for_gradient),
      work_(kernel.factors.size()) {}

template <class Real>
void Gram<Real>::embed(const Kernel::Factor& factor, const Matrix& points, const Matrix& z, Embedded& out) const {
  Index dimensions = 0;
  for (const Inputs::Feature& feature : factor.features) dimensions += factor.is_periodic() ? 2 : feature.width;
  out.u.resize(points.rows(), dimensions + 1);
  out.u.col(dimensions).setOnes();
  if (factor.is_periodic()) out.phase.resize(points.rows(), std::ssize(factor.features));
  Index next = 0;
  for (Index k = 0; k < std::ssize(factor.features); ++k) {
    const Inputs::Feature& feature = factor.features[k];
    const double inverse = 1 / values_[factor.lengthscale(k)];
    for (Index d = feature.first; d < feature.first + feature.width; ++d) {
      // A stationary kernel ignores a shift, so subtract a nearby point to avoid losing digits of large inputs.
      const auto shifted = points.col(d).array() - (factor.kind->is_stationary() ? z(0, d) : 0);
      if (factor.is_periodic()) {
        out.phase.col(k) = shifted * (kTurn / values_[factor.period(k)]);
        out.u.col(next++) = out.phase.col(k).array().cos() * inverse;
        out.u.col(next++) = out.phase.col(k).array().sin() * inverse;
      } else {
        out.u.col(next++) = shifted * inverse;
      }
    }
  }
  out.rounded_u = out.u.template cast<Real>();
}

template <class Real>
void Gram<Real>::factor_column(Index f, Index j, Real variance, Real* value) {
  FactorWork& work = work_[f];
  const KernelProfile<Real> profile = std::get<KernelProfile<Real>>(kernel_.factors[f].kind->profiles);
  const Index rows = gram_.rows();
  const MatrixOf<Real>& x = work.x.rounded_u;
  Eigen::Map<VectorOf<Real>> column(value, rows);
  auto slope = work.slope.col(slot(j));
  const bool is_diagonal = j == work.z.u.rows();
  if (profile == nullptr) {
    slope.setConstant(variance);
    if (is_diagonal) {
      column = x.leftCols(x.cols() - 1).rowwise().squaredNorm();
    } else {
      sum_over_dimensions(x, work.z.rounded_u, j, value, [](Real a, Real b) { return a * b; });
    }
    column *= variance;
  } else if (is_diagonal) {
    column.setConstant(variance);
    slope.setZero();
  } else {
    sum_over_dimensions(x, work.z.rounded_u, j, value, [](Real a, Real b) { return (a - b) * (a - b); });
    profile(variance, entries(column), entries(slope));
  }
}

template <class Real>
void Gram<Real>::term_product(Index term, Index j, Index left_out, double scale) {
  std::fill_n(scratch_.data(), scratch_.size(), static_cast<Real>(scale));
  for (const Index f : kernel_.terms[term]) {
    if (f == left_out) continue;
    simd::each(scratch_.size(),
               [out = scratch_.data(), value = &work_[f].value(0, slot(j))](Index i) { out[i] *= value[i]; });
  }
}

template <class Real>
void Gram<Real>::sum_of_products(Index j) {
  const Index rows = gram_.rows();
  for (Index f = 0; f < std::ssize(work_); ++f) factor_column(f, j, 1, &work_[f].value(0, slot(j)));
  std::fill_n(&gram_(0, j), rows, 0);
  for (Index term = 0; term < std::ssize(kernel_.terms); ++term) {
    const Index first = kernel_.terms[term][0];
    term_product(term, j, first, values_[term]);
    simd::each(rows, [out = &gram_(0, j), rest = scratch_.data(), value = &work_[first].value(0, slot(j))](Index i) {
      out[i] += rest[i] * value[i];
    });
  }
}

template <class Real>
const MatrixOf<Real>& Gram<Real>::forward(const Matrix& x, const Matrix& z) {
  const Index rows = x.rows();
  gram_.resize(rows, z.rows() + 1);
  scratch_.resize(rows);
  for (std::size_t f = 0; f < work_.size(); ++f) {
    embed(kernel_.factors[f], x, z, work_[f].x);
    embed(kernel_.factors[f], z, z, work_[f].z);
    work_[f].value.resize(rows, is_simple() ? 0 : slot(z.rows()) + 1);
    work_[f].slope.resize(rows, slot(z.rows()) + 1);
  }
  for (Index j = 0; j < gram_.cols(); ++j) {  // A column at a time stays in the first-level cache.
    is_simple() ? factor_column(0, j, static_cast<Real>(values_[0]), &gram_(0, j)) : sum_of_products(j);
  }
  return gram_;
}

template <class Real>
void Gram<Real>::backward_column(const Real* d_column, Index j, Span d_parameters) {
  const Index rows = gram_.rows();
  if (is_simple()) {
    d_parameters[0] += simd::sum(rows, [=, value = &gram_(0, j)](Index i) { return d_column[i] * value[i]; });
    return simd::each(rows, [=, slope = &work_[0].slope(0, j)](Index i) { slope[i] *= d_column[i]; });
  }
  for (FactorWork& work : work_) work.d_value.setZero(rows);
  for (Index term = 0; term < std::ssize(kernel_.terms); ++term) {
    for (const Index f : kernel_.terms[term]) {
      term_product(term, j, f, values_[term]);
      const Real* rest = scratch_.data();
      simd::each(rows, [=, out = work_[f].d_value.data()](Index i) { out[i] += d_column[i] * rest[i]; });
      if (f != kernel_.terms[term][0]) continue;
      const Real* value = &work_[f].value(0, j);
      d_parameters[term] += simd::sum(rows, [=](Index i) { return d_column[i] * rest[i] * value[i]; });
    }
  }
  for (FactorWork& work : work_) {
    simd::each(rows, [slope = &work.slope(0, j), d_value = work.d_value.data()](Index i) { slope[i] *= d_value[i]; });
  }
}

template <class Real>
void Gram<Real>::backward_factor(Index f) {
  FactorWork& work = work_[f];
  const Index count = work.z.u.rows();
  const Index last = work.x.u.cols() - 1;
  const auto pull = [&](Embedded& on, Op op, const Embedded& from) {
    MatrixOf<Real> sums(on.u.rows(), on.u.cols());
    multiply(work.slope.leftCols(count), op, from.rounded_u, Op::plain, sums);
    on.d_u = sums.template cast<double>();
  };
  pull(work.x, Op::plain, work.z);
  pull(work.z, Op::transposed, work.x);
  if (!kernel_.factors[f].kind->is_stationary()) {
    work.x.d_u += (2 * work.slope.col(count).template cast<double>()).asDiagonal() * work.x.u;
    return;
  }
  // dk / du = slope (u' - u)
  for (Embedded* side : {&work.x, &work.z}) {
    side->d_u.leftCols(last) -=
        side->d_u.col(last).asDiagonal() * side->rounded_u.leftCols(last).template cast<double>();
  }
}

template <class Real>
void Gram<Real>::backward_embedding(const Kernel::Factor& factor, const Embedded& points, Span d_parameters,
                                    MatrixRef* d_points) const {
  Index next = 0;
  for (Index k = 0; k < std::ssize(factor.features); ++k) {
    const Inputs::Feature& feature = factor.features[k];
    const Index width = factor.is_periodic() ? 2 : feature.width;
    const auto u = points.u.middleCols(next, width);
    const auto d_u = points.d_u.middleCols(next, width);
    next += width;
    d_parameters[factor.lengthscale(k)] -= u.cwiseProduct(d_u).sum();
    if (factor.is_periodic()) {
      const auto d_phase = d_u.col(1).cwiseProduct(u.col(0)) - d_u.col(0).cwiseProduct(u.col(1));
      d_parameters[factor.period(k)] -= d_phase.dot(points.phase.col(k));
      if (d_points != nullptr) d_points->col(feature.first) += d_phase * (kTurn / values_[factor.period(k)]);
    } else if (d_points != nullptr) {
      d_points->middleCols(feature.first, width) += d_u / values_[factor.lengthscale(k)];
    }
  }
}

template <class Real>
void Gram<Real>::backward(const ColumnSource& d_column, Span d_parameters, const MatrixRef& d_z) {
  MatrixRef d_points = d_z;
  for (Index j = 0; j < gram_.cols(); ++j) backward_column(d_column(j), j, d_parameters);
  for (Index f = 0; f < std::ssize(work_); ++f) {
    backward_factor(f);
    backward_embedding(kernel_.factors[f], work_[f].x, d_parameters, nullptr);
    backward_embedding(kernel_.factors[f], work_[f].z, d_parameters, &d_points);
  }
}

template class Gram<double>;
template class Gram<float>;

}  // namespace lgm
