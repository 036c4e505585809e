#pragma once

#include "formula/formula.hpp"

namespace lgm {

/// One variable of a term of a model matrix.
struct MatrixInput {
  Variable variable;
  Index column;
  Index levels;           ///< 0 for numbers.
  Index count = 1;        ///< How many columns it has on its own.
  Index reference = -1;   ///< The level without a column, if there is one.
  Matrix contrasts = {};  ///< A row for each level, unless the columns are indicators.

  /// Indicators are sparse. Any other input counts as numeric, and is standardised.
  [[nodiscard]] bool has_indicators() const { return levels > 0 && contrasts.size() == 0; }
  [[nodiscard]] bool is_orthogonal() const { return variable.degree > 0 && !variable.is_raw; }
  [[nodiscard]] bool is_plain_number() const { return levels == 0 && variable.degree == 0 && variable.parts.empty(); }
  [[nodiscard]] Index level_of(Index indicator) const {
    return indicator + (reference >= 0 && indicator >= reference ? 1 : 0);
  }
};

inline bool is_same_variable(const Variable& a, const Variable& b) { return a.label == b.label && a.as == b.as; }

}  // namespace lgm
