#include "data/schema.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

namespace lgm {

// NOLINTBEGIN(modernize-avoid-c-arrays): the macros' own.
NLOHMANN_JSON_SERIALIZE_ENUM(Role, {{Role::feature, "feature"},
                                    {Role::target, "target"},
                                    {Role::weight, "weight"},
                                    {Role::offset, "offset"},
                                    {Role::trials, "trials"},
                                    {Role::source, "source"},
                                    {Role::event, "event"},
                                    {Role::left_censored, "left-censored"},
                                    {Role::upper, "upper"},
                                    {Role::noise, "noise"},
                                    {Role::precision, "precision"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Domain, {{Domain::real, "real"},
                                      {Domain::non_negative, "non-negative"},
                                      {Domain::positive, "positive"},
                                      {Domain::above_minus_one, "above-minus-one"},
                                      {Domain::count, "count"},
                                      {Domain::positive_count, "positive-count"},
                                      {Domain::time, "time"},
                                      {Domain::category, "category"},
                                      {Domain::label, "label"},
                                      {Domain::classes, "classes"},
                                      {Domain::ranks, "ranks"},
                                      {Domain::share, "share"},
                                      {Domain::closed_share, "closed-share"},
                                      {Domain::indicator, "indicator"},
                                      {Domain::status, "status"}})
// NOLINTEND(modernize-avoid-c-arrays)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Column, name, role, domain, required_by, random, levels, mean, sd,
                                                centre, scale, expression, is_optional, is_closed, graph, edges, least,
                                                most, skips_zeros, is_text, has_raw_durations, allows_gaps,
                                                names_clusters, unused_levels)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Numbered, first, end, is_sparse, largest, is_transposed)

std::string Numbered::name(Index number) { return fmt::format("x{}", number); }

std::optional<Index> Numbered::number(const std::string& name) {
  Index found = -1;
  if (!name.empty()) std::from_chars(name.data() + 1, name.data() + name.size(), found);
  return found >= 0 && name == Numbered::name(found) ? std::optional(found) : std::nullopt;
}

std::optional<Index> Schema::find(Role role) const {
  const auto found = std::ranges::find(columns, role, &Column::role);
  if (found == columns.end()) return std::nullopt;
  return found - columns.begin();
}

std::optional<Index> Schema::find(const std::string& name, bool is_computed) const {
  const auto found = std::ranges::find_if(
      columns, [&](const Column& each) { return each.name == name && each.is_computed() == is_computed; });
  return found == columns.end() ? std::nullopt : std::optional(found - columns.begin());
}

std::optional<Index> Schema::find_clusters() const {
  const auto found = std::ranges::find_if(columns, &Column::names_clusters);
  return found == columns.end() ? std::nullopt : std::optional<Index>(found - columns.begin());
}

const Column& Schema::target() const { return *std::ranges::find(columns, Role::target, &Column::role); }

std::vector<Index> Schema::features() const {
  std::vector<Index> indices;
  for (Index c = 0; c < std::ssize(columns); ++c) {
    if (columns[c].role == Role::feature) indices.push_back(c);
  }
  return indices;
}

Record Schema::save() const {
  Strings names;
  std::vector<double> centres;
  std::vector<double> scales;
  for (const Column& column : columns) {
    names.push_back(column.name);
    centres.push_back(column.centre);
    scales.push_back(column.scale);
  }
  Record record;
  record.set("columns", nlohmann::json(columns).dump()).set("column", Labels{names, "column"});
  record.set("numbered", nlohmann::json(numbered).dump());
  record.set_vector("centre", as_vector(centres), "column").set_vector("scale", as_vector(scales), "column");
  return record;
}

Schema Schema::load(const Record& record) {
  return {nlohmann::json::parse(record.text("columns")).get<std::vector<Column>>(),
          nlohmann::json::parse(record.text("numbered")).get<Numbered>()};
}

}  // namespace lgm
