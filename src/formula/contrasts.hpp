#pragma once

#include "core/matrix.hpp"
#include "formula/call_arguments.hpp"

namespace lgm {

/// The columns that stand for a factor's levels, as the second argument of R's C() gives them.
struct Contrasts {
  enum class Kind { treatment, sum, helmert, poly, given };
  Kind kind = Kind::treatment;
  Matrix given = {};  ///< A row for each level.
  Strings given_names = {};

  /// `value` is the name of a kind, or cbind() of the columns.
  static Contrasts read(const CallArguments& arguments, const Expression& value);
  /// A row for each level, for any kind but treatment. It refuses a number of levels that does not suit the kind.
  [[nodiscard]] Matrix for_levels(Index levels, const std::string& factor) const;
  /// What follows the factor's name in that of a column.
  [[nodiscard]] std::string suffix(Index column) const;
};

}  // namespace lgm
