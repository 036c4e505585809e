#include "data/row_parser.hpp"

#include <cmath>

#include "core/error.hpp"
#include "data/fields.hpp"

namespace lgm {
namespace {

/// What `domain` needs and `value` is not; null if the value will do.
const char* unmet_need(Domain domain, double value) {
  switch (domain) {
    case Domain::non_negative: return value >= 0 ? nullptr : "a number >= 0";
    case Domain::positive: return value > 0 ? nullptr : "a number > 0";
    case Domain::above_minus_one: return value > -1 ? nullptr : "a number > -1";
    case Domain::count: return value >= 0 && value == std::floor(value) ? nullptr : "a whole number >= 0";
    default: return std::abs(value) < 1e140 ? nullptr : "a number below 1e140 in size";  // Squares must be summed.
  }
}

}  // namespace

RowParser::RowParser(const Schema& schema, const Strings& paths, Missing missing, bool predicting)
    : schema_(schema),
      paths_(paths),
      missing_(missing),
      predicting_(predicting),
      row_(schema.columns.size()),
      columns_(row_.size()),
      levels_(row_.size()),
      missing_counts_(row_.size()) {}

void RowParser::begin_file(const Header& header) {
  fields_.clear();
  for (const Column& column : schema_.columns) {
    if (predicting_ && column.role == Role::weight) {
      fields_.emplace_back();
    } else if (predicting_ && column.role == Role::target) {
      fields_.push_back(header.find(column.name));
    } else {
      fields_.emplace_back(header.require(column.name, "the model"));
    }
  }
}

double RowParser::number(const Column& column, std::string_view field, Place place) const {
  const std::optional<double> value = parse_number(field);
  if (!value) {
    refuse("{}: column '{}' is {}, which is not a finite number.\nCorrect the row{}.", place.describe(paths_),
           column.name, quoted_field(field),
           column.role == Role::feature ? ", or train with --categorical if the column holds categories" : "");
  }
  if (const char* need = unmet_need(column.domain, *value)) {
    refuse("{}: column '{}' is {}, but {} needs {}.", place.describe(paths_), column.name, field,
           column.required_by.empty() ? "the model" : column.required_by, need);
  }
  return *value;
}

bool RowParser::allow_missing(Index c, std::string_view field, Place place) {
  const Column& column = schema_.columns[c];
  if (predicting_ && column.role == Role::target) return true;
  if (missing_ == Missing::error) {
    refuse("{}: column '{}' is missing ({}).\nFill it in, or choose --missing drop or --missing impute.",
           place.describe(paths_), column.name, field.empty() ? "empty" : quoted_field(field));
  }
  ++missing_counts_[c];
  return predicting_ || (missing_ == Missing::impute && column.role == Role::feature);
}

bool RowParser::parse(const CsvRecord& record, Index file) {
  const Place place{file, record.line};
  const auto width = std::ssize(row_);
  bool keep = true;
  double trials = kInfinity;
  for (Index c = 0; c < width; ++c) {
    const Column& column = schema_.columns[c];
    row_[c] = column.role == Role::weight ? 1 : kNaN;
    if (!fields_[c]) continue;
    const std::string_view field = record.fields[*fields_[c]];
    if (is_missing(field)) {
      keep = allow_missing(c, field, place) && keep;
    } else {
      row_[c] = column.has_levels() ? 0 : number(column, field, place);
      if (column.role == Role::trials) trials = row_[c];
    }
  }
  if (!keep) return false;

  // Levels are entered only now, so that a dropped row leaves none behind.
  for (Index c = 0; c < width; ++c) {
    const Column& column = schema_.columns[c];
    if (column.has_levels() && !std::isnan(row_[c])) {
      row_[c] = static_cast<double>(levels_[c].code_of(level_name(record.fields[*fields_[c]]), place));
    } else if (column.domain == Domain::category && missing_ == Missing::impute) {
      row_[c] = static_cast<double>(levels_[c].code_of("(missing)", place));
    } else if (column.role == Role::target && row_[c] > trials) {
      refuse("{}: column '{}' is {}, which is more than the row's {} trials.", place.describe(paths_), column.name,
             row_[c], trials);
    }
    columns_[c].push_back(row_[c]);
  }
  return true;
}

std::vector<Vector> RowParser::take_columns() {
  std::vector<Vector> columns;
  for (std::vector<double>& column : columns_) columns.emplace_back(as_vector(std::exchange(column, {})));
  return columns;
}

}  // namespace lgm
