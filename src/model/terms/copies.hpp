// The joint distribution of a term at some rows, and its independent copies for groups.
#pragma once

#include "model/terms/grouping.hpp"
#include "model/terms/term.hpp"

namespace lgm {

/// The sets of rows that agree in some columns.
struct AlikeRows {
  AlikeRows(const Rows& rows, const std::vector<Index>& columns);

  std::vector<Index> of_row;  ///< The sets are numbered in the order of their values.
  std::vector<Index> firsts;  ///< The first row of each set.
};

/// A term is a'w + e. These two are e, and a'w under the prior, for a term that is a single copy.
JointNormal unseen_of(const Term& term, const Rows& rows, const BasisState& state);
JointNormal carried_by(const Term& term, const Rows& rows, const BasisState& state);

/// An independent copy of the term for each group, with one theta for all. The groups' names follow `prefix`.
/// Unless they are `of_groups`, --groups leaves the copies alone, as it does the fixed effects of their factor.
Term copied(const Term& one, const Grouping& grouping, const std::string& prefix, bool of_groups = true);

/// By this a number in `by` is divided, so that its term's theta is of the usual size.
inline double root_mean_square(const Column& column) {
  const double size = std::hypot(column.mean, column.sd);
  return size > 0 ? size : 1;
}

}  // namespace lgm
