#pragma once

#include "data/formats/source.hpp"

namespace lgm {

/// What the first rows say of one column. It is a vote, so that one typo is an error and does not make categories.
struct ColumnKind {
  Domain domain = Domain::real;  ///< Or a time, or a category.
  bool is_declared = false;      ///< As categorical, by the file.
  bool has_values = false;
  bool is_index = false;  ///< It numbers the rows, under a name that programs give to such a column.
  bool has_fractions = false;
  bool has_spellings = false;  ///< Numbers that lose something as numbers: TRUE, 007, or over 15 digits.
};

std::vector<ColumnKind> column_kinds(const Header& header, const Preview& preview, const Strings& na_values = {});

}  // namespace lgm
