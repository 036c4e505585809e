#pragma once

#include <cmath>
#include <map>
#include <set>

#include "data/columns.hpp"
#include "data/header.hpp"
#include "data/levels.hpp"
#include "data/text/fields.hpp"

namespace lgm {

enum class Use {
  scoring,     ///< Every row needs a target.
  predicting,  ///< One row for each row of the files, with NaN where a value is missing.
};

/// Consecutive rows of one file, after Cells has turned them into numbers.
struct Chunk {
  Columns columns;
  Index file = 0;
  Index offset = 0;  ///< Where the chunk starts in its file: a byte for text, and otherwise a row.
  // The next three apply only to text files.
  Index bytes = 0;           ///< The length of the chunk.
  Index first_line = 0;      ///< The line on which it starts.
  std::vector<Index> lines;  ///< The line number of each row.
  std::exception_ptr fault;  ///< The error, if any, in the row that follows the chunk's last.

  [[nodiscard]] Place place(Index row) const {
    return lines.empty() ? Place{file, offset + row + 1, true} : Place{file, lines[row]};
  }
};

/// Turns the values of any format into those of a schema's columns, so all formats give bit-identical results. A
/// missing value is NaN, and a category has its LevelFinder's code.
class Cells {
 public:
  /// `id` names a column whose text the readers copy into `Columns::ids`.
  Cells(Schema schema, Strings paths, Use use, const Strings& na_values = {}, std::optional<std::string> id = {});

  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] const Strings& paths() const { return paths_; }
  [[nodiscard]] Use use() const { return use_; }
  [[nodiscard]] LevelFinder& levels(Index column) { return levels_[column]; }

  /// Whether a row without any value is a row of missing values, as it must be where outputs are matched by place.
  /// Otherwise it is skipped, and so it always is at the end of a file.
  bool keeps_blank_rows = false;
  /// Whether the columns have no roles yet, so that whatever any role takes must pass.
  bool is_converting = false;
  std::string id_option = "--id";  ///< What asks for that column, for messages.

  /// Finds each schema column's field in this file. A column has none if it comes from index:value pairs, or if it is
  /// not needed for this Use.
  std::vector<std::optional<Index>> bind(const Header& header, Index file);
  [[nodiscard]] std::optional<Index> id_field(const Header& header) const;

  /// As `from_text`, for a format with its own mark for missing values, where a name such as NA is an ordinary
  /// category.
  double from_name(Index column, std::string_view name, const Place& place);
  [[gnu::always_inline]] double from_text(Index column, std::string_view field, Decimal decimal, const Place& place) {
    const Column& of = schema_.columns[column];
    if (of.has_levels()) {
      const std::int32_t code = levels_[column].codes().find(field);
      return code != NameIndex::kAbsent ? code : level_from_new_text(column, field, place);
    }
    if (missing_.is_given() && missing_.lists(field, decimal)) return kNaN;
    if (is_converting && is_code(field)) codes_met_.insert(column);
    const double plain = of.domain == Domain::time ? kNaN : parse_short_number(field, decimal.mark);
    return std::isnan(plain) ? number_from_text(of, field, decimal, place) : plain;
  }
  /// While converting: whether a numeric column has had a field that `is_code`.
  [[nodiscard]] bool has_met_code(Index column) const { return codes_met_.contains(column); }

  /// Whether these integers may name categories, and so must not be rounded as they may have been.
  [[nodiscard]] bool needs_digits(Index column, const std::vector<double>& values) const;
  /// As `from_numbers`, from all the digits of each value that is not NaN.
  void from_digits(Index column, const Strings& digits, Chunk& chunk);

  /// Converts a numeric column of the chunk in place. `is_time` says that the values are days since 1970. At a bad
  /// value it truncates the chunk and sets `fault`.
  void from_numbers(Index column, bool is_time, Chunk& chunk);
  /// Fills the columns that have no field: from the pairs, which it numbers as Columns does, or with a default.
  void complete(const std::vector<std::optional<Index>>& fields, Chunk& chunk);

  /// Of the warnings of one kind, only the first in the files is kept.
  void warn(const std::string& kind, const Place& place, const std::string& message);
  /// Collective. Merges the other ranks' warnings into this rank's.
  void merge_warnings(Cluster& cluster);
  [[nodiscard]] Strings warnings() const;

 private:
  double level_from_new_text(Index column, std::string_view field, const Place& place);
  double add_level(Index column, std::string_view field, const Place& place);
  [[nodiscard]] double number_from_text(const Column& of, std::string_view field, Decimal decimal,
                                        const Place& place) const;
  [[noreturn]] void refuse_field(const Column& column, std::string_view field, const Place& place) const;
  void spread_pairs(Chunk& chunk);

  Schema schema_;
  Strings paths_;
  Use use_;
  MissingValues missing_;
  std::optional<std::string> id_;
  std::vector<LevelFinder> levels_;
  std::set<Index> codes_met_;
  std::unordered_map<Index, Index> column_of_number_;
  std::map<std::string, std::pair<Place, std::string>> warnings_;
};

/// Runs `convert(row)` on each of the chunk's rows, and cuts the chunk short where it refuses one.
template <class Convert>
void convert_rows(Chunk& chunk, Convert convert) {
  Index row = 0;
  try {
    for (; row < chunk.columns.rows; ++row) convert(row);
  } catch (const InputError&) {
    chunk.fault = std::current_exception();
    chunk.columns.rows = row;
  }
}

}  // namespace lgm
