#include "posterior/sparse_cholesky.hpp"

#include "core/linalg.hpp"

namespace lgm {
namespace {

/// The block between two slices, or its transpose, among values that are laid out as the factor's.
template <class Dense, class Real>
auto slices_in(const Supernodes& factor, Real* values, const KroneckerBlock& block, Index row, Index column) {
  const auto [i, j] = std::pair(block.slice_start(row), block.slice_start(column));
  return Eigen::Map<Dense, 0, Eigen::OuterStride<>>(values + factor.place(i, j), block.fast.rows(), block.fast.rows(),
                                                    Eigen::OuterStride<>(factor.stride_at(i, j)));
}

}  // namespace

bool SparseCholesky::factorize(const Vector& values, const KroneckerBlocks& products) {
  if (!values.allFinite()) return false;
  if (places_.empty())
    pattern_.each([&](Index row, Index column, Index /*at*/) { places_.push_back(factor_.place(row, column)); });
  factor_.values.setZero(factor_.value_count());
  for (Index at = 0; at < values.size(); ++at) factor_.values[places_[at]] = values[at];
  for (const KroneckerBlock& block : products) {
    const Matrix lower = block.fast.triangularView<Eigen::Lower>();
    block.slow.each([&](Index row, Index column, Index at) {
      slices_in<Matrix>(factor_, factor_.values.data(), block, row, column) +=
          block.slow_values[at] * (row == column ? lower : block.fast);
    });
  }
  return factor_.factorize();
}

Contractions SparseCholesky::contractions(const KroneckerBlock& block, const Vector& inverse) const {
  const Index order = block.fast.rows();
  Vector with_fast(block.slow.size());
  Matrix half = Matrix::Zero(order, order);  // It and its transpose add up to `with_slow`.
  Matrix lower;
  block.slow.each([&](Index row, Index column, Index at) {
    const auto add = [&](const auto& v, double count) {
      with_fast[at] = count * v.cwiseProduct(block.fast).sum();
      half += block.slow_values[at] * v;
    };
    const auto between = slices_in<const Matrix>(factor_, inverse.data(), block, row, column);
    if (row != column) return add(between, 1);
    lower = between.triangularView<Eigen::Lower>();
    lower.diagonal() /= 2;
    add(lower, 2);
  });
  return {with_fast, half + half.transpose()};
}

}  // namespace lgm
