#include "data/levels.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/bytes.hpp"
#include "core/error.hpp"
#include "core/options.hpp"
#include "data/fields.hpp"

namespace lgm {
namespace {

Strings choose_labels(const Column& column, std::vector<Level> found, const std::string& positive,
                      const Strings& paths) {
  if (found.size() > 2) {
    std::ranges::stable_sort(found, std::greater(), &Level::rows);
    const Level& odd = *std::ranges::min_element(found.begin() + 2, found.end(), {}, &Level::first);
    refuse(
        "{}: column '{}' is {}, but {} needs two labels, and the commonest are {} and {}.\n"
        "Correct the row, or choose another likelihood.",
        odd.first.describe(paths), column.name, quoted_field(odd.name), column.required_by, quoted_field(found[0].name),
        quoted_field(found[1].name));
  }
  Strings labels;
  for (const Level& level : found) labels.push_back(level.name);
  if (labels == Strings{"0"} || labels == Strings{"1"}) labels = {"0", "1"};
  if (labels.size() < 2) {
    refuse("{}: column '{}' is {} in every row, but {} needs two labels.", found[0].first.describe(paths), column.name,
           quoted_field(labels[0]), column.required_by);
  }
  const std::string wanted(level_name(positive));
  if (!wanted.empty() && !contains(labels, wanted)) {
    refuse("--positive is {}, but column '{}' holds {} and {}.", quoted_field(positive), column.name,
           quoted_field(labels[0]), quoted_field(labels[1]));
  }
  if (labels[0] == wanted) std::swap(labels[0], labels[1]);
  return labels;
}

}  // namespace

Index LevelFinder::code_of(std::string_view name, Place place) {
  auto found = codes_.find(name);
  if (found == codes_.end()) {
    found = codes_.emplace(name, std::ssize(levels_)).first;
    levels_.push_back({std::string(name), 0, place});
  }
  ++levels_[found->second].rows;
  return found->second;
}

std::vector<Level> LevelFinder::on_all_ranks(Cluster& cluster) const {
  std::string mine;
  for (const Level& level : levels_) {
    put_text(mine, level.name);
    put(mine, level.rows);
    put(mine, level.first);
  }
  LevelFinder all;
  for (const std::string& message : cluster.gather_all(mine)) {
    for (std::string_view bytes = message; !bytes.empty();) {
      const std::string_view name = take_text(bytes);
      const auto rows = take<Index>(bytes);
      const auto first = take<Place>(bytes);
      Level& level = all.levels_[all.code_of(name, first)];
      level.rows += rows - 1;
      level.first = std::min(level.first, first);
    }
  }
  std::ranges::sort(all.levels_, level_precedes, &Level::name);
  return std::move(all.levels_);
}

void LevelFinder::recode(const Strings& levels, Span codes) const {
  std::vector<double> global(levels_.size(), static_cast<double>(levels.size()));
  for (std::size_t k = 0; k < levels.size(); ++k) {
    if (const auto found = codes_.find(levels[k]); found != codes_.end())
      global[found->second] = static_cast<double>(k);
  }
  for (double& code : codes) {
    if (!std::isnan(code)) code = global[static_cast<std::size_t>(code)];
  }
}

Strings choose_levels(const Column& column, const std::vector<Level>& found, const std::string& positive,
                      const Strings& paths) {
  Strings names;
  for (const Level& level : found) {
    if (!is_utf8(level.name)) {
      refuse("{}: column '{}' is not UTF-8. Save the file as UTF-8.", level.first.describe(paths), column.name);
    }
    names.push_back(level.name);
  }
  if (column.domain == Domain::label) return choose_labels(column, found, positive, paths);
  constexpr std::size_t kFewestForIdentifier = 20;
  const bool all_differ = std::ranges::all_of(found, [](const Level& level) { return level.rows == 1; });
  if (column.required_by.empty() && found.size() >= kFewestForIdentifier && all_differ) {
    refuse(
        "{0}: column '{1}' is text that differs in every row, such as {2}, so it looks like an identifier.\n"
        "Leave it out with --ignore {1}, or keep it with --categorical {1}.",
        found[0].first.describe(paths), column.name, quoted_field(found[0].name));
  }
  return names;
}

Strings check_levels(const Column& column, const std::vector<Level>& found, const Strings& paths) {
  const std::unordered_set<std::string_view> known(column.levels.begin(), column.levels.end());
  const Level* first = nullptr;
  Index rows = 0;
  for (const Level& level : found) {
    if (known.contains(level.name)) continue;
    rows += level.rows;
    if (first == nullptr || level.first < first->first) first = &level;
  }
  if (first == nullptr) return {};
  const std::string what =
      fmt::format("{}: column '{}' is {}", first->first.describe(paths), column.name, quoted_field(first->name));
  if (column.domain == Domain::label) {
    refuse("{}, but the model's labels are {} and {}.", what, quoted_field(column.levels[0]),
           quoted_field(column.levels[1]));
  }
  return {fmt::format("{}, which training never saw. The effect of such a category is left at its prior ({} row{}).",
                      what, rows, rows == 1 ? "" : "s")};
}

}  // namespace lgm
