#pragma once

#include "model/scatter.hpp"
#include "model/terms/design_panel.hpp"

namespace lgm {

/// Takes a panel's curvature for one block of rows into exact sums, which are laid out as PairSlots::unpacked reads
/// them. A block touches few of the sparse pairs, and only those cost any time.
class BlockSums {
 public:
  BlockSums(const PairSlots& slots, Index dense)
      : slots_(slots),
        dense_(dense),
        pairs_(slots.order() > dense ? slots.count() : 0, 1),
        with_dense_(slots.order() - dense, (dense + PairSlots::kPack - 1) / PairSlots::kPack * PairSlots::kPack) {}

  template <class Real>
  void add_curvature(DesignPanel<Real>& panel, const ConstMatrixRef& lambdas, Sums sums) {
    sums_ = sums;
    panel.add_curvature(lambdas, *this);
    pairs_.flush([&](Index slot, Index /*place*/, double sum) { sums[slot].add(sum); });
    with_dense_.flush([&](Index sparse, Index d, double sum) {
      if (d < dense_) sums[slots_.row_start(dense_ + sparse) + d].add(sum);
    });
  }

  // What DesignPanel::add_curvature calls.
  template <class Real>
  void add_dense(const MatrixOf<Real>& lower) {
    add_triangle(sums_, dense_, lower);
  }
  double* with_dense(Index weight) { return with_dense_[weight - dense_]; }
  double& pair(Index slot) { return *pairs_[slot]; }

 private:
  const PairSlots& slots_;
  Index dense_;
  Sums sums_;
  Scatter pairs_;
  Scatter with_dense_;
};

}  // namespace lgm
