#pragma once

#include <functional>
#include "posterior/supernodes.hpp"

namespace lgm {

/// a'Va for sparse rows a, where V = (LL')^-1.
class SparseVariances {
 public:
  /// The factor must outlast it.
  explicit SparseVariances(const Supernodes& factor) : factor_(factor), tail_(factor.tail_inverse()) {
    factor.select_inverse(inverse_);
  }

  struct Row {
    std::vector<Index> indices;
    std::vector<double> values;
  };
  /// `row_at` fills the entries of one of the rows into a Row that is empty.
  [[nodiscard]] Vector of(Index rows, const std::function<void(Index, Row&)>& row_at) const;

 private:
  /// V among these indices, unless the selected inverse lacks a pair of them.
  bool gather(const std::vector<Index>& indices, Matrix& out) const;

  const Supernodes& factor_;
  Vector inverse_;
  Matrix tail_;
};

}  // namespace lgm
