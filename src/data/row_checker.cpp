#include "data/row_checker.hpp"
#include "core/simd.hpp"

#include <algorithm>
#include <cmath>

namespace lgm {
namespace {

/// Describes the requirement of `domain` that `value` fails, for a message. It is null if the value is valid.
const char* unmet_need(Domain domain, double value) {
  if (!(std::abs(value) < kLargestValue)) return "a number below 1e140 in size";
  switch (domain) {
    case Domain::non_negative: return value >= 0 ? nullptr : "a number >= 0";
    case Domain::positive: return value > 0 ? nullptr : "a number > 0";
    case Domain::above_minus_one: return value > -1 ? nullptr : "a number > -1";
    case Domain::share: return value > 0 && value < 1 ? nullptr : "a number > 0 and < 1";
    case Domain::closed_share: return value >= 0 && value <= 1 ? nullptr : "a number from 0 to 1";
    case Domain::positive_count: return value >= 1 && value == std::floor(value) ? nullptr : "a whole number >= 1";
    case Domain::status:
    case Domain::indicator: return value == 0 || value == 1 ? nullptr : "0 or 1";
    case Domain::count: return value >= 0 && value == std::floor(value) ? nullptr : "a whole number >= 0";
    default: return nullptr;
  }
}

/// What to do about a value that its column does not take.
const char* remedy_for(const Column& column, double value) {
  if (column.role == Role::weight && value > 0)
    return "\nIt counts copies of a row. For other weights, use --precision-weights or --sampling-weights.";
  if (column.role == Role::event)
    return "\n1 means that the target was observed, and 0 that it is only known to be larger.";
  if (column.role != Role::target || !column.required_by.starts_with("--likelihood") ||
      !(std::abs(value) < kLargestValue))
    return "";
  if (value < 0) return "\nFor numbers of either sign, give --likelihood gaussian or student-t.";
  if (column.domain == Domain::positive)
    return "\nFor amounts with zeros, give --likelihood hurdle-gamma or tweedie. A time that is only known to be below "
           "a limit needs "
           "--left-censored.";
  if (column.domain == Domain::share && value <= 1)
    return "\nFor shares that include 0 or 1, give --likelihood ordered-beta. For successes out of --trials, give "
           "beta-binomial. For 0 or 1 alone, give logistic.";
  if (column.domain == Domain::positive_count && value == 0)
    return "\nFor counts with zeros, write hurdle- in place of truncated-.";
  if (column.domain == Domain::closed_share)
    return "\nDivide a percentage by 100. For successes out of --trials, give --likelihood beta-binomial.";
  return "\nFor amounts, give --likelihood gamma, or tweedie if some are 0. For shares, give beta.";
}

}  // namespace

RowChecker::RowChecker(Cells& cells, Missing missing)
    : cells_(cells),
      schema_(cells.schema()),
      missing_(missing),
      target_(schema_.find(Role::target)),
      trials_(schema_.find(Role::trials)),
      weights_(schema_.find(Role::weight)),
      event_(schema_.find(Role::event)),
      left_censored_(schema_.find(Role::left_censored)),
      upper_(schema_.find(Role::upper)),
      missing_counts_(schema_.columns.size()),
      far_counts_(schema_.columns.size()) {
  if (weights_ && (cells.use() == Use::predicting || !schema_.columns[*weights_].skips_zeros)) weights_.reset();
}

/// Far means beyond the training range by over half of its width.
void RowChecker::count_far_values(const Columns& columns) {
  for (std::size_t c = 0; c < columns.dense.size(); ++c) {
    const Column& column = schema_.columns[c];
    const double width = column.most - column.least;
    if (column.role != Role::feature || width == 0) continue;
    far_counts_[c] += std::ranges::count_if(columns.dense[c], [width, middle = column.least + width / 2](double value) {
      return std::abs(value - middle) > width;
    });
  }
}

const char* RowChecker::censoring_fault(const Columns& columns, Index row) const {
  if (!upper_ && !left_censored_) return nullptr;
  const double width = upper_ ? columns.dense[*upper_][row] - columns.dense[target_.value()][row] : 0;
  if (width < 0 && width != -kInfinity) return "is above that of --upper, but must be the lower end of the interval";
  const bool is_right = width == kInfinity || (event_ && columns.dense[*event_][row] == 0);
  const bool is_left = width == -kInfinity || (left_censored_ && columns.dense[*left_censored_][row] == 1);
  if (is_right + is_left + (width > 0 && width < kInfinity) > 1)
    return "is censored in two ways. Give such a row 1 in the column of --event, and either --upper or --left-censored";
  return nullptr;
}

void RowChecker::recode_censoring(Chunk& chunk) {
  auto& dense = chunk.columns.dense;
  const bool has_status = event_ && schema_.columns[*event_].domain == Domain::status;
  if (!has_status && !upper_) return;
  convert_rows(chunk, [&](Index i) {
    if (has_status) {
      double& status = dense[*event_][i];
      if (status != 1 && status != 2 && !std::isnan(status))
        chunk.place(i).refuse(cells_.paths(),
                              "column '{}' is {}, but Surv() needs 0 and 1 or else 1 and 2, and some training rows "
                              "have 2.\nThe larger means that the event was observed.",
                              schema_.columns[*event_].expression, status);
      status -= 1;
    }
    if (!upper_) return;
    double& lower = dense[target_.value()][i];
    double& upper = dense[*upper_][i];
    if (upper == -kInfinity)
      chunk.place(i).refuse(cells_.paths(), "column '{}' is -Inf, which ends no interval.",
                            schema_.columns[*upper_].name);
    const double least = schema_.target().domain == Domain::positive ? 0 : -kInfinity;
    if (lower == least && upper == kInfinity) {
      if (missing_ == Missing::error && cells_.use() == Use::scoring)
        chunk.place(i).refuse(cells_.paths(),
                              "the interval of column '{}' is open at both ends, so its value is missing.\nRemove the "
                              "row, or give --missing drop.",
                              schema_.target().name);
      lower = upper = kNaN;
    }
    if (lower == least && upper > lower && upper < kInfinity) lower = std::exchange(upper, -kInfinity);
  });
}

std::vector<Index> RowChecker::suspects(const Columns& columns) const {
  std::vector<Index> rows;
  for (std::size_t c = 0; c < columns.dense.size(); ++c) {
    const Domain domain = schema_.columns[c].domain;
    const double* values = columns.dense[c].data();
    const auto is_wild = [=](Index i) { return std::abs(values[i]) < kLargestValue ? 0.0 : 1.0; };
    const bool takes_any = domain == Domain::real || schema_.columns[c].has_levels();
    if (takes_any && simd::sum(columns.rows, is_wild) == 0) continue;
    for (Index i = 0; i < columns.rows; ++i) {
      if (unmet_need(domain, values[i]) != nullptr) rows.push_back(i);
    }
  }
  const bool relates_columns = upper_ || left_censored_ || weights_ || trials_;
  for (Index i = 0; relates_columns && i < columns.rows; ++i) {
    if (censoring_fault(columns, i) != nullptr || (weights_ && columns.dense[*weights_][i] == 0) ||
        (target_ && trials_ && columns.dense[*target_][i] > columns.dense[*trials_][i]))
      rows.push_back(i);
  }
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return rows;
}

bool RowChecker::inspect(Chunk& chunk, Index row) {
  const Place place = chunk.place(row);
  const bool is_predicting = cells_.use() == Use::predicting;
  auto& dense = chunk.columns.dense;
  if (weights_ && dense[*weights_][row] == 0) {
    ++weightless_rows_;
    return false;
  }
  bool stays = true;
  for (Index c = 0; c < std::ssize(dense); ++c) {
    const Column& column = schema_.columns[c];
    double& value = dense[c][row];
    if (!std::isnan(value)) {
      const char* need = unmet_need(column.domain, value);
      if (need == nullptr || (std::isinf(value) && allows_infinity(column))) continue;
      place.refuse(cells_.paths(), "column '{}' is {}, but {} needs {}.{}", column.name, value,
                   column.required_by.empty() ? "the model" : column.required_by, need, remedy_for(column, value));
    }
    if (column.role == Role::upper) value = dense[target_.value()][row];
    if (column.role == Role::upper || column.allows_gaps ||
        (is_predicting && (column.role == Role::target || column.is_optional)))
      continue;
    if (missing_ == Missing::error) {
      const auto lacks_value = [&](const std::vector<double>& values) { return std::isnan(values[row]); };
      if (is_predicting && dense.size() > 2 && std::ranges::all_of(dense, lacks_value))
        place.refuse(cells_.paths(),
                     "column '{}' is missing, as the whole row is blank.\nRemove the row, or give --missing drop to "
                     "predict NA for it.",
                     column.name);
      place.refuse(cells_.paths(),
                   "column '{}' is missing.\nFill it in, or choose --missing drop or --missing impute.{}", column.name,
                   column.has_levels() ? " If a name such as NA is a category, give --na-values ''." : "");
    }
    // A value that is missing in a source is missing in what is computed from it, which then decides on the row.
    if (!column.is_computed()) ++missing_counts_[c];
    if (column.role == Role::source && !column.names_clusters) continue;
    const bool is_imputed = missing_ == Missing::impute && column.role == Role::feature;
    if (is_imputed && column.has_levels()) value = cells_.from_text(c, kImputedLevel, {}, place);
    stays = stays && (is_predicting || is_imputed);
  }
  if (stays && target_ && trials_ && dense[*target_][row] > dense[*trials_][row]) {
    place.refuse(cells_.paths(), "column '{}' is {}, which is more than the row's {} trials.", schema_.target().name,
                 dense[*target_][row], dense[*trials_][row]);
  }
  if (const char* fault = stays ? censoring_fault(chunk.columns, row) : nullptr)
    place.refuse(cells_.paths(), "column '{}' {}.", schema_.target().name, fault);
  return stays;
}

void RowChecker::check(Chunk& chunk) {
  Columns& columns = chunk.columns;
  recode_censoring(chunk);
  std::vector<Index> dropped;
  for (const Index row : suspects(columns)) {
    if (!inspect(chunk, row)) dropped.push_back(row);
  }
  if (chunk.fault) std::rethrow_exception(chunk.fault);
  std::vector<Index> kept;  // It stays empty if no row is dropped.
  if (!dropped.empty()) {
    for (Index row = 0; row < columns.rows; ++row) {
      if (!std::ranges::binary_search(dropped, row)) kept.push_back(row);
    }
    columns.rearrange(kept);
  }
  for (Index c = 0; counts_levels && c < std::ssize(columns.dense); ++c) {
    if (!schema_.columns[c].has_levels()) continue;
    LevelFinder& levels = cells_.levels(c);
    const double* codes = columns.dense[c].data();
    for (Index i = 0, rows = columns.rows; i < rows; ++i) {
      if (!std::isnan(codes[i])) levels.count(codes[i], [&] { return chunk.place(kept.empty() ? i : kept[i]); });
    }
  }
  if (cells_.use() == Use::predicting) count_far_values(columns);
  if (target_ && !has_target_)
    has_target_ = std::ranges::any_of(columns.dense[*target_], [](double value) { return !std::isnan(value); });
}

}  // namespace lgm
