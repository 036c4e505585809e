#include "data/column_kinds.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "data/text/dates.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

bool is_digits(std::string_view field) {
  return !field.empty() && field.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Whether the column is a row index as R, readr, pandas or a database writes one, even after being read and saved
/// again.
bool is_index(const std::string& name, const Preview& preview, std::size_t field) {
  if (name.empty() || name.starts_with("Unnamed: ") || name == "...1") return true;
  const bool is_from_r = name == "X" && field == 0;
  if (!is_from_r && !contains({"index", "level_0", "id", "row", "rowid", "row_id", "rownames"}, loose_name(name)))
    return false;
  if (preview.rows.empty()) return false;
  std::set<std::string_view> seen;
  for (const Strings& row : preview.rows) {
    if (!is_digits(row[field]) || !seen.insert(row[field]).second) return false;
    if (is_from_r && row[field] != std::to_string(seen.size())) return false;
  }
  return true;
}

ColumnKind vote(const Preview& preview, std::size_t field, const MissingValues& missing) {
  ColumnKind kind;
  Index numbers = 0;
  Index logicals = 0;
  Index times = 0;
  Index others = 0;
  for (const Strings& row : preview.rows) {
    const std::string& text = row[field];
    if (is_missing(text) || missing.lists(text, preview.decimal)) continue;
    if (const auto number = parse_number(text, preview.decimal)) {
      ++numbers;
      logicals += parse_boolean(text) ? 1 : 0;
      kind.has_fractions = kind.has_fractions || *number != std::floor(*number);
      kind.has_spellings = kind.has_spellings || is_code(text) || parse_boolean(text);
    } else {
      ++(looks_like_date(text) ? times : (looks_numeric(text) || parse_infinity(text) ? numbers : others));
    }
  }
  kind.has_values = numbers + times + others > 0;
  kind.is_logical = logicals > 0 && logicals == numbers + times + others;
  if (others > numbers + times) {
    kind.domain = Domain::category;
  } else if (times > numbers) {
    kind.domain = Domain::time;
  }
  return kind;
}

}  // namespace

std::vector<ColumnKind> column_kinds(const Header& header, const Preview& preview, const Strings& na_values) {
  const MissingValues missing(na_values);
  const std::set<std::string> declared(preview.categorical.begin(), preview.categorical.end());
  std::vector<ColumnKind> kinds;
  for (const std::string& name : header.names()) {
    ColumnKind kind = vote(preview, kinds.size(), missing);
    kind.is_index = is_index(name, preview, kinds.size());
    kind.is_text = kind.is_declared = declared.contains(name);
    kinds.push_back(kind);
  }
  return kinds;
}

}  // namespace lgm
