#pragma once

#include "data/formats/source.hpp"

namespace lgm {

/// A column's type, inferred from the first rows by majority vote. So a typo in a numeric column is reported as an
/// error, and does not make the column categorical.
struct ColumnKind {
  Domain domain = Domain::real;  ///< Real, time or category.
  bool is_declared = false;      ///< Whether the file itself declares the column categorical.
  bool is_text = false;          ///< Whether the type of its values is text, even if they spell numbers.
  bool has_values = false;
  bool is_index = false;  ///< It numbers the rows, under a name that programs give to such a column.
  bool has_fractions = false;
  bool is_logical = false;  ///< Whether its values are TRUE and FALSE.
  /// Whether parsing a value as a number would lose information: TRUE, 007, or over 15 digits.
  bool has_spellings = false;
};

std::vector<ColumnKind> column_kinds(const Header& header, const Preview& preview, const Strings& na_values = {});

}  // namespace lgm
