#pragma once

#include "data/header.hpp"
#include "data/levels.hpp"

namespace lgm {

/// What a missing value does to its row.
enum class Missing {
  error,
  drop,
  impute,  ///< A numeric feature is left NaN for now and a category becomes "(missing)"; anything else drops the row.
};

/// Turns one rank's share of the records into checked numeric columns.
class RowParser {
 public:
  /// When `predicting`, no row is dropped: what cannot be used is NaN. The target and weights may then be absent.
  RowParser(const Schema& schema, const Strings& paths, Missing missing, bool predicting);

  void begin_file(const Header& header);
  /// Whether the row was kept.
  bool parse(const CsvRecord& record, Index file);

  [[nodiscard]] const LevelFinder& levels(Index column) const { return levels_[column]; }
  /// Per column, the number of missing values met.
  [[nodiscard]] const std::vector<std::uint64_t>& missing_counts() const { return missing_counts_; }
  std::vector<Vector> take_columns();

 private:
  [[nodiscard]] double number(const Column& column, std::string_view field, Place place) const;
  /// Whether the row can go on without this value.
  bool allow_missing(Index c, std::string_view field, Place place);

  const Schema& schema_;
  const Strings& paths_;
  Missing missing_;
  bool predicting_;
  std::vector<std::optional<Index>> fields_;
  std::vector<double> row_;
  std::vector<std::vector<double>> columns_;
  std::vector<LevelFinder> levels_;
  std::vector<std::uint64_t> missing_counts_;
};

}  // namespace lgm
