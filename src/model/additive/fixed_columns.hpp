#pragma once

#include "model/additive/term.hpp"

namespace lgm {

/// Columns of A that have no penalty of their own: a model matrix, or the part of a smooth that its penalty leaves
/// free.
class FixedColumns {
 public:
  virtual ~FixedColumns() = default;

  [[nodiscard]] virtual Index size() const = 0;
  [[nodiscard]] virtual Strings names() const = 0;
  /// For each slot of a row, the term of the formula that it belongs to.
  [[nodiscard]] virtual Strings slot_labels() const = 0;
  /// For each column, its slot.
  [[nodiscard]] virtual std::vector<Index> slots() const = 0;
  /// As Term::fill. `unseen` counts the slots whose category training never saw.
  virtual void fill(const Rows& rows, TermEntries out) const = 0;
};

}  // namespace lgm
