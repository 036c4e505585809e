#include "data/cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/bytes.hpp"
#include "core/simd.hpp"
#include "data/computed_columns.hpp"
#include "data/text/dates.hpp"
#include "data/text/names.hpp"

namespace lgm {

Cells::Cells(Schema schema, Strings paths, Use use, const Strings& na_values, std::optional<std::string> id)
    : schema_(std::move(schema)),
      paths_(std::move(paths)),
      use_(use),
      missing_(na_values),
      id_(std::move(id)),
      levels_(schema_.columns.size()) {
  // A category that the model knows stays a category, even if it is spelled like a missing value.
  for (std::size_t c = 0; c < levels_.size(); ++c) {
    for (const std::string& level : schema_.columns[c].levels.like_missing()) {
      if (!missing_.lists(level)) levels_[c].add(level, level);
    }
  }
}

std::optional<Index> Cells::id_field(const Header& header) const {
  return id_ ? std::optional(header.require(*id_, id_option)) : std::nullopt;
}

std::vector<std::optional<Index>> Cells::bind(const Header& header, Index file) {
  const Numbered& numbered = schema_.numbered;
  if (numbered.is_sparse && !header.has_pairs) {
    refuse("{}: this is a table, but the first training file has sparse features. Use LIBSVM.", header.where());
  }
  if (numbered.is_sparse && !missing_.numbers().empty())
    refuse("{}: --na-values names a number, but sparse features cannot be missing.", header.where());
  if (header.matrix_width > 0 && numbered.end > 0 && header.matrix_width != numbered.end - numbered.first) {
    refuse("{}: the matrix has {} columns, but that of the first training file has {}.", header.where(),
           header.matrix_width, numbered.end - numbered.first);
  }
  std::set<std::string> names;
  for (const Column& column : schema_.columns) names.insert(normal_name(column.name).value_or(""));
  const bool has_formula = std::ranges::count(schema_.columns, "--formula", &Column::required_by) > 0;
  std::vector<std::optional<Index>> fields;
  column_of_number_.clear();
  for (const Column& column : schema_.columns) {
    std::optional<Index>& field = fields.emplace_back();
    if (column.is_computed() || (use_ == Use::predicting && column.role == Role::weight)) continue;
    if (const auto number = header.has_pairs ? Numbered::number(column.name) : std::nullopt) {
      column_of_number_[*number] = std::ssize(fields) - 1;
      continue;
    }
    const auto is_renamed = [&] { return field && header.names()[*field] != normal_name(column.name); };
    const bool is_optional = use_ == Use::predicting && (column.role == Role::target || column.is_optional);
    field = header.find(column.name);
    if (!field && column.role == Role::target && (header.has_pairs || !is_optional)) field = header.label;
    if (is_renamed() && names.contains(header.names()[*field])) field.reset();
    const bool names_groups = use_ == Use::predicting && column.random && has_formula;
    if (!field && !is_optional)
      header.refuse_absent(column.name, names_groups ? "the model, without --groups new or zero," : "the model");
    if (is_renamed() && !header.has_pairs) {
      warn("renamed", {file},
           fmt::format("{}: column '{}' is taken for '{}'.", header.where(), header.names()[*field], column.name));
    }
  }
  return fields;
}

double Cells::level_from_new_text(Index column, std::string_view field, const Place& place) {
  return (missing_.is_given() ? missing_.lists(field) : is_missing(field)) ? kNaN : add_level(column, field, place);
}

double Cells::from_name(Index column, std::string_view name, const Place& place) {
  const bool is_level = schema_.columns[column].has_levels() && !trimmed(name).empty() && !missing_.lists(name);
  return is_level ? add_level(column, name, place) : from_text(column, name, {}, place);
}

double Cells::add_level(Index column, std::string_view field, const Place& place) {
  LevelFinder& levels = levels_[column];
  const std::string& column_name = schema_.columns[column].name;
  const auto name = normal_name(field);
  if (!name)
    place.refuse(paths_, "column '{}' is not UTF-8. Name the file's --encoding, such as windows-1252.", column_name);
  const double code = levels.add(field, name.value());
  if (levels.is_overfull()) {
    place.refuse(paths_, "column '{}' has over {} categories, or 256 MB of them. Leave it out with --ignore.",
                 column_name, kMostLevels);
  }
  return code;
}

void Cells::refuse_field(const Column& column, std::string_view field, const Place& place) const {
  const bool is_time = column.domain == Domain::time;
  const char* advice = "Correct the row; or name the value in --na-values if it stands for a missing one";
  if (is_time && std::ranges::any_of(field, [](unsigned char c) { return std::isdigit(c) != 0; })) {
    advice = "Write dates as 2024-01-31 or 2024-01-31 14:30:00";
  } else if (parse_number(field, {'.', true}) || parse_number(field, {',', true})) {
    advice = "Name the decimal mark with --decimal, which also allows thousands separators";
  } else if (looks_numeric(field)) {
    advice = "Write it as a plain number, such as -1234.5";
  } else if (column.role == Role::target) {
    advice =
        "Correct the row; or name the value in --na-values; or for classes give --likelihood logistic, categorical or "
        "ordinal";
  }
  place.refuse(paths_, "column '{}' is {}, which is not {}.\n{}{}.", column.name, quoted_field(field),
               is_time ? "an ISO date or time" : "a finite number", advice,
               column.role == Role::feature ? "; or train with --categorical if the column holds categories" : "");
}

double Cells::number_from_text(const Column& of, std::string_view field, Decimal decimal, const Place& place) const {
  if (const auto value = of.domain == Domain::time ? parse_time(field) : parse_number(field, decimal)) return *value;
  // An interval of --upper may be open at either end.
  const bool may_be_open =
      is_converting || of.role == Role::upper || (of.role == Role::target && schema_.find(Role::upper));
  if (const auto end = may_be_open ? parse_infinity(field) : std::nullopt) return *end;
  if (!is_missing(field)) refuse_field(of, field, place);
  return kNaN;
}

bool Cells::needs_digits(Index column, const std::vector<double>& values) const {
  const auto is_large = [numbers = values.data()](Index i) { return may_be_rounded(numbers[i]) ? 1.0 : 0.0; };
  return (is_converting || schema_.columns[column].has_levels()) && simd::sum(std::ssize(values), is_large) > 0;
}

void Cells::from_digits(Index column, const Strings& digits, Chunk& chunk) {
  std::vector<double>& values = chunk.columns.dense[column];
  convert_rows(chunk, [&](Index i) {
    if (!std::isnan(values[i])) values[i] = from_text(column, digits[i], {}, chunk.place(i));
  });
}

void Cells::from_numbers(Index column, bool is_time, Chunk& chunk) {
  const Column& of = schema_.columns[column];
  std::vector<double>& values = chunk.columns.dense[column];
  if (!is_time) {
    for (const double missing : missing_.numbers()) std::ranges::replace(values, missing, kNaN);
  }
  if (!of.has_levels() && is_time == (of.domain == Domain::time)) return;
  std::unordered_map<double, double> converted;
  const auto convert_by_text = [&](Index i) __attribute__((noinline)) {
    const auto [entry, is_new] = converted.try_emplace(values[i]);
    // A model that has such a category already was fitted to the same rounded numbers.
    if (is_new && of.has_levels() && may_be_rounded(values[i]) && !is_converting &&
        of.levels.place_of(fmt::to_string(values[i])) == NameIndex::kAbsent)
      chunk.place(i).refuse(paths_, "{}", describe_rounded_id(of, fmt::to_string(values[i])));
    if (is_new)
      entry->second =
          from_text(column, is_time ? format_time(values[i]) : fmt::to_string(values[i] + 0.0), {}, chunk.place(i));
    values[i] = entry->second;
  };
  const double whole_limit = of.has_levels() && !is_time ? NameIndex::kWholeLimit : 0;
  convert_rows(chunk, [&, &codes = levels_[column].codes(), numbers = values.data()](Index i) {
    const double value = numbers[i];
    const Index whole = value >= 0 && value < whole_limit ? static_cast<Index>(value) : 0;
    if (whole_limit == 0 || static_cast<double>(whole) != value) {
      if (!std::isnan(value)) convert_by_text(i);
      return;
    }
    const std::int32_t code = codes.find(whole);
    numbers[i] = code != NameIndex::kAbsent ? code : level_from_new_text(column, std::to_string(whole), chunk.place(i));
  });
}

void Cells::spread_pairs(Chunk& chunk) {
  const Numbered& numbered = schema_.numbered;
  Columns& columns = chunk.columns;
  const SparseRows pairs = std::exchange(columns.sparse, {});
  SparseRows& kept = columns.sparse;
  bool has_warned = false;
  for (Index i = 0; i < columns.rows; ++i) {
    for (Index k = pairs.start(i); k < pairs.start(i + 1); ++k) {
      const Index number = pairs.indices[k];
      const bool is_known = numbered.first <= number && number < numbered.end;
      if (const auto found = column_of_number_.find(number); found != column_of_number_.end()) {
        columns.dense[found->second][i] = pairs.values[k];
      } else if (is_known ? numbered.is_sparse : pairs.values[k] != 0) {
        kept.indices.push_back(is_known ? static_cast<std::int32_t>(number - numbered.first) : Columns::kUnseen);
        kept.values.push_back(pairs.values[k]);
        if (is_known || std::exchange(has_warned, true)) continue;
        warn("unseen", chunk.place(i),
             fmt::format("{}: training never saw the index {}. A GLM leaves the weight of such a feature at its prior, "
                         "and a GP leaves the feature out.",
                         chunk.place(i).describe(paths_), number));
      }
    }
    kept.ends.push_back(std::ssize(kept.values));
  }
  if (kept.values.empty() && !numbered.is_sparse) kept.ends.clear();
}

void Cells::complete(const std::vector<std::optional<Index>>& fields, Chunk& chunk) {
  Columns& columns = chunk.columns;
  for (std::size_t c = 0; c < fields.size(); ++c) {
    if (!fields[c]) columns.dense[c].assign(columns.rows, schema_.columns[c].role == Role::weight ? 1 : kNaN);
  }
  if (!columns.sparse.ends.empty()) {
    for (const auto& [number, c] : column_of_number_) columns.dense[c].assign(columns.rows, 0);
    spread_pairs(chunk);
    for (Index c = 0; c < std::ssize(fields); ++c) {
      if (!fields[c]) from_numbers(c, false, chunk);
    }
  }
  compute_columns(*this, chunk);
  for (std::vector<double>& column : columns.dense) column.resize(columns.rows);
}

void Cells::warn(const std::string& kind, const Place& place, const std::string& message) {
  auto& kept = warnings_.try_emplace(kind, place, message).first->second;
  if (place < kept.first) kept = {place, message};
}

void Cells::merge_warnings(Cluster& cluster) {
  std::string mine;
  for (const auto& [kind, warning] : warnings_) {
    put_text(mine, kind);
    put(mine, warning.first);
    put_text(mine, warning.second);
  }
  for (const std::string& message : cluster.gather_all(mine)) {
    for (std::string_view bytes = message; !bytes.empty();) {
      const std::string kind(take_text(bytes));
      const auto place = take<Place>(bytes);
      warn(kind, place, std::string(take_text(bytes)));
    }
  }
}

Strings Cells::warnings() const {
  Strings messages;
  for (const auto& [kind, warning] : warnings_) messages.push_back(warning.second);
  return messages;
}

}  // namespace lgm
