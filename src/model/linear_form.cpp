#include "model/linear_form.hpp"

#include "core/linalg.hpp"

namespace lgm {
namespace {

class DenseSpread final : public WeightSpread {
 public:
  explicit DenseSpread(Matrix factor) : factor_(std::move(factor)) {}

  [[nodiscard]] Matrix draws(const Normals& normals) const override {
    return times_factor(normals(0, factor_.rows()), Op::transposed);
  }

  [[nodiscard]] Matrix times(const Matrix& vectors) const override {
    return times_factor(times_factor(vectors, Op::plain), Op::transposed);
  }

  [[nodiscard]] Matrix covariances(std::span<const RowEntries> functions, const Vector& shares) const override {
    const Index count = std::ssize(functions);
    std::vector<Matrix> roots;
    for (const RowEntries& each : functions)
      roots.push_back(times_factor(summed_entries(each, shares, factor_.rows()), Op::plain));
    Matrix out(roots[0].rows(), triangle_size(count));
    for (Index k = 0; k < count; ++k) {
      for (Index l = 0; l <= k; ++l)
        out.col(triangle_index(count, k, l)) = roots[k].cwiseProduct(roots[l]).rowwise().sum();
    }
    return out;
  }

 private:
  [[nodiscard]] Matrix times_factor(const Matrix& vectors, Op op) const {
    if (factor_.cols() == 1) return vectors * factor_.col(0).asDiagonal();
    return op == Op::plain ? product(vectors, factor_) : outer_product(vectors, factor_);
  }

  Matrix factor_;
};

}  // namespace

std::shared_ptr<const WeightSpread> dense_spread(Matrix factor) {
  return std::make_shared<DenseSpread>(std::move(factor));
}

Matrix apply_entries(const RowEntries& found, const Matrix& weights) {
  Matrix out = Matrix::Zero(weights.rows(), found.values.rows());
  // The slots that have one weight in all the rows go through a matrix product.
  std::vector<Index> slots;
  std::vector<Index> shared;
  for (Index slot = 0; slot < found.values.cols(); ++slot) {
    if ((found.weights.col(slot).array() == found.weights(0, slot)).all()) {
      slots.push_back(slot);
      shared.push_back(found.weights(0, slot));
      continue;
    }
    for (Index i = 0; i < out.cols(); ++i) out.col(i) += found.values(i, slot) * weights.col(found.weights(i, slot));
  }
  if (!slots.empty())
    out +=
        outer_product(Matrix(weights(Eigen::indexing::all, shared)), Matrix(found.values(Eigen::indexing::all, slots)));
  return out.transpose();
}

Matrix summed_entries(const RowEntries& found, const Vector& shares, Index size) {
  const Index each = shares.size();
  Matrix out = Matrix::Zero(found.values.rows() / each, size);
  for (Index slot = 0; slot < found.values.cols(); ++slot) {
    for (Index i = 0; i < found.values.rows(); ++i)
      out(i / each, found.weights(i, slot)) += shares[i % each] * found.values(i, slot);
  }
  return out;
}

std::vector<RowEntries> LinearForm::all_entries(const Rows& rows) const {
  std::vector<RowEntries> all;
  for (Index k = 0; k < (blocks.size() > 1 ? 1 : functions); ++k) all.push_back(entries(rows, k));
  return all;
}

VectorMarginals LinearForm::combined(const Rows& rows, const Vector& shares) const {
  const std::vector<RowEntries> found = all_entries(rows);
  const Index sums = rows.count() / shares.size();
  const bool is_independent = blocks.size() > 1;
  VectorMarginals out{Matrix(sums, functions),
                      is_independent ? Matrix(sums, functions) : blocks[0].spread->covariances(found, shares)};
  Vector residual = Vector::Zero(sums);
  for (const ResidualProcess& each : residuals) residual += each.variances(rows, shares);
  for (Index k = 0; k < functions; ++k) {
    const Matrix values = apply_entries(found[is_independent ? 0 : k], block_for(k).mean.transpose());
    out.means.col(k) = values.reshaped(shares.size(), sums).transpose() * shares;
    if (is_independent) out.covariances.col(k) = blocks[k].spread->covariances(found, shares);
    out.covariances.col(out.place(k, k)) += residual;
  }
  out.means.col(0).array() += constant * shares.sum();
  return out;
}

}  // namespace lgm
