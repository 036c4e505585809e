#include "posterior/sparse_cholesky.hpp"

#include "cluster/parcels.hpp"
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

/// The root orders the pattern.
FactorShape agreed_shape(const SparsePattern& pattern, const KroneckerBlocks& products, Cluster* cluster,
                         const Matrix& points) {
  if (cluster == nullptr || cluster->size() == 1) return find_factor_shape(pattern, products, points);
  FactorShape shape = cluster->is_root() ? find_factor_shape(pattern, products, points) : FactorShape();
  for (std::vector<Index>* list : {&shape.order, &shape.first_columns, &shape.row_starts, &shape.rows}) {
    std::string bytes(reinterpret_cast<const char*>(list->data()), list->size() * sizeof(Index));
    cluster->broadcast(bytes);
    list->resize(bytes.size() / sizeof(Index));
    std::ranges::copy(bytes, reinterpret_cast<char*>(list->data()));
  }
  return shape;
}

}  // namespace

SparseCholesky::SparseCholesky(SparsePattern pattern, const KroneckerBlocks& products, Cluster* cluster,
                               const Matrix& points)
    : pattern_(std::move(pattern)), factor_(agreed_shape(pattern_, products, cluster, points), cluster) {
  pattern_.each([&](Index row, Index column, Index at) {
    if (const Index place = factor_.place(row, column); place >= 0)
      held_.push_back({place, static_cast<std::int32_t>(at), factor_.answers_for(row, column)});
  });
}

bool SparseCholesky::factorize(const Vector& values, const KroneckerBlocks& products) {
  factor_.values.setZero(factor_.value_count());
  for (const HeldEntry& entry : held_) factor_.values[entry.place] = values[entry.at];
  for (const KroneckerBlock& block : products) {
    const Matrix lower = block.fast.triangularView<Eigen::Lower>();
    block.slow.each([&](Index row, Index column, Index at) {
      if (factor_.place(block.slice_start(row), block.slice_start(column)) < 0) return;
      slices_in<Matrix>(factor_, factor_.values.data(), block, row, column) +=
          block.slow_values[at] * (row == column ? lower : block.fast);
    });
  }
  return factor_.factorize();
}

SelectedInverse SparseCholesky::selected_inverse(const KroneckerBlocks& products) {
  factor_.select_inverse(inverse_);
  SelectedInverse out{factor_.cluster() != nullptr ? Vector::Zero(pattern_.size()) : Vector(pattern_.size())};
  for (const HeldEntry& entry : held_) {
    if (entry.is_answered_for) out.values[entry.at] = inverse_[entry.place];
  }
  if (factor_.cluster() != nullptr) unite(*factor_.cluster(), entries(out.values));
  for (const KroneckerBlock& block : products) out.of_products.push_back(contractions(block));
  return out;
}

Contractions SparseCholesky::contractions(const KroneckerBlock& block) const {
  const Index order = block.fast.rows();
  Vector with_fast = Vector::Zero(block.slow.size());
  std::vector<ExactSum> half(order * order);  // It and its transpose add up to `with_slow`.
  Matrix v;
  block.slow.each([&](Index row, Index column, Index at) {
    if (!factor_.answers_for(block.slice_start(row), block.slice_start(column))) return;
    v = slices_in<const Matrix>(factor_, inverse_.data(), block, row, column);
    if (row == column) {
      v.triangularView<Eigen::StrictlyUpper>().setZero();
      v.diagonal() /= 2;
    }
    with_fast[at] = (row == column ? 2 : 1) * v.cwiseProduct(block.fast).sum();
    add_each(half, entries(v *= block.slow_values[at]));
  });
  if (factor_.cluster() != nullptr) {
    unite(*factor_.cluster(), entries(with_fast));
    factor_.cluster()->sum(half);
  }
  const Matrix sum = as_vector(values_of(half)).reshaped(order, order);
  return {with_fast, sum + sum.transpose()};
}

}  // namespace lgm
