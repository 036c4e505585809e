#pragma once

#include <vector>
#include "core/matrix.hpp"
#include "data/columns.hpp"
#include "data/schema.hpp"

namespace lgm {

/// The columns of the files on which the latent functions depend.
std::vector<Index> input_columns(const Schema& schema);

/// The codes of a factor's levels, or evenly spaced values over a number's range.
Vector grid_values(const Column& column, Index points);

/// Each pair of the two, with the first varying fastest.
Matrix crossed(const Vector& first, const Vector& second);

/// The rows over which a marginal mean averages: every combination of the other factors' levels, with the other numbers
/// at their means, no group effects, no offset and one trial.
class ReferenceGrid {
 public:
  /// If there are over `most_rows` combinations, it has that many rows, among which each factor is balanced.
  ReferenceGrid(const Schema& schema, std::vector<Index> varied, Index most_rows);

  [[nodiscard]] Index size() const { return reference_.rows; }
  /// `size` rows for each row of `cells`, which holds the varied columns in the data's units.
  [[nodiscard]] Columns rows_at(const Matrix& cells) const;

 private:
  const Schema& schema_;
  std::vector<Index> varied_;
  Columns reference_;
};

/// The same rows, but row i takes the value of the input `column` from row `sources[i]`.
Columns with_input_from(const Schema& schema, Columns rows, Index column, const std::vector<Index>& sources);

}  // namespace lgm
