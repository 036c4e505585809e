#include "data/levels.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "core/bytes.hpp"
#include "core/plural.hpp"
#include "core/random.hpp"
#include "core/spec.hpp"
#include "data/text/fields.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

Strings choose_labels(const Column& column, std::vector<Level> found, const std::string& positive,
                      const Strings& paths) {
  if (found.size() > 2) {
    std::ranges::stable_sort(found, std::greater(), &Level::rows);
    const bool is_a_slip = found[2].rows == 1 || 100 * found[2].rows < found[1].rows;
    const Level& odd = *std::ranges::min_element(found.begin() + 2, found.end(), {}, &Level::first);
    refuse(
        "{}: column '{}' is {}, but {} needs two labels, and the commonest are {} and {}.\n"
        "{} For successes out of trials, use --trials or cbind().",
        odd.first.describe(paths), column.name, quoted_field(odd.name), column.required_by, quoted_field(found[0].name),
        quoted_field(found[1].name),
        is_a_slip ? "Correct the row."
                  : fmt::format("It has {} classes: give --likelihood categorical, or ordinal if they have an order.",
                                found.size()));
  }
  Strings labels;
  for (const Level& level : found) labels.push_back(level.name);
  if (labels == Strings{"0"} || labels == Strings{"1"}) labels = {"0", "1"};
  if (labels.size() < 2) {
    refuse("{}: column '{}' is {} in every row, but {} needs two labels.", found[0].first.describe(paths), column.name,
           quoted_field(labels[0]), column.required_by);
  }
  const std::string wanted = spelling_in(column, positive);
  if (!wanted.empty() && !contains(labels, wanted)) {
    refuse_option("positive", "is {}, but column '{}' holds {} and {}.", quoted_field(positive), column.name,
                  quoted_field(labels[0]), quoted_field(labels[1]));
  }
  if (labels[0] == wanted) std::swap(labels[0], labels[1]);
  return labels;
}

/// `order` is --classes. Ranks keep every class of that or of the column's own order, even one that no row has.
Strings choose_classes(const Column& column, const std::vector<Level>& found, const Strings& order,
                       const Strings& paths) {
  constexpr std::size_t kMostClasses = 100;
  const auto where = [&](const Level& level) {
    return fmt::format("{}: column '{}' is {}", level.first.describe(paths), column.name, quoted_field(level.name));
  };
  if (found.size() < 2)
    refuse("{} in every row, but {} needs at least two classes.", where(found[0]), column.required_by);
  if (found.size() > kMostClasses) {
    refuse(
        "{}, one of {} values, but {} takes at most {} classes.\nFor numbers, give --likelihood gaussian or "
        "negative-binomial.",
        where(found[0]), found.size(), column.required_by, kMostClasses);
  }
  Strings names;
  for (const Level& level : found) names.push_back(level.name);
  const auto is_ranked = [&](const std::string& name) { return contains(column.levels.all(), name); };
  const bool has_ranks = column.domain == Domain::ranks;
  if (order.empty()) {
    if (has_ranks && column.levels.size() <= kMostClasses && std::ranges::all_of(names, is_ranked)) {
      Strings ranks;
      std::ranges::copy_if(column.levels, std::back_inserter(ranks),
                           [&](const std::string& name) { return !contains(ranks, name); });
      return ranks;
    }
    const auto text = std::ranges::find_if(found, [](const Level& level) { return !parse_number(level.name); });
    if (!has_ranks || text == found.end() || std::ranges::all_of(names, is_ranked)) return names;
    refuse(
        "{}, and text has no order of its own.\nList {} from the lowest to the highest in --classes, or give "
        "--likelihood categorical.",
        where(*text), fmt::join(names, ", "));
  }
  if (order.size() > kMostClasses)
    refuse_option("classes", "has {} classes, but {} takes at most {}.", order.size(), column.required_by,
                  kMostClasses);
  Strings classes;
  for (const std::string& given : order) {
    const std::string name = spelling_in(column, given);
    if (contains(classes, name)) refuse_option("classes", "has {} twice.", quoted_field(given));
    if (!has_ranks && !contains(names, name))
      refuse_option("classes", "has {}, but no row does. Column '{}' holds {}.", quoted_field(given), column.name,
                    fmt::join(names, ", "));
    classes.push_back(name);
  }
  for (const Level& level : found) {
    if (!contains(classes, level.name)) refuse("{}, which is not in --classes.", where(level));
  }
  return classes;
}

void refuse_identifier(const Column& column, const std::vector<Level>& found, const Strings& paths) {
  constexpr Index kFewestThatTell = 10;
  Index rows = 0;
  for (const Level& level : found) rows += level.rows;
  if (std::ssize(found) < kFewestThatTell || std::ssize(found) * 100 <= rows * 95) return;
  refuse(
      "{0}: column '{1}' is text that differs in {3} row, such as {2}, so it looks like an identifier.\n"
      "Leave it out with --ignore {1}, or keep it with --categorical {1}.",
      found[0].first.describe(paths), column.name, quoted_field(found[0].name),
      std::ssize(found) == rows ? "every" : "nearly every");
}

/// Numbers with one or two other values are probably a numeric column with its own marks for a missing value.
void refuse_missing_marks(const Column& column, const std::vector<Level>& found, const Strings& paths) {
  constexpr Index kFewestThatTell = 10;
  std::vector<const Level*> others;
  for (const Level& level : found) {
    if (!looks_numeric(level.name) && level.name != kImputedLevel) others.push_back(&level);
  }
  if (others.empty() || others.size() > 2) return;
  const Index numbers = std::ssize(found) - std::ssize(others);
  const bool is_punctuation = std::ranges::all_of(others, [](const Level* level) {
    return std::ranges::all_of(level->name, [](unsigned char c) { return std::ispunct(c) != 0; });
  });
  if (numbers < (is_punctuation ? 2 : kFewestThatTell)) return;
  refuse(
      "{0}: column '{1}' is {2}, and in other rows one of {3} numbers, each of which would be a category.\n"
      "If {2} stands for a missing value, name it in --na-values. If they are categories, give --categorical {1}.",
      others[0]->first.describe(paths), column.name, quoted_field(others[0]->name), numbers);
}

/// Two spellings of one name are a slip unless the user has declared the categories. `remedy` is empty if so.
Strings check_twins(const Column& column, const std::vector<Level>& found, const Strings& paths,
                    const std::string& remedy) {
  if (std::ranges::all_of(found, [](const Level& level) { return NameIndex::whole_number(level.name) >= 0; }))
    return {};
  std::unordered_map<std::string, const Level*> seen;
  for (const Level& level : found) {
    const auto [twin, is_new] = seen.emplace(loose_name(level.name), &level);
    if (is_new) continue;
    const Level* rare = &level;
    const Level* common = twin->second;
    if (common->rows < rare->rows) std::swap(rare, common);
    const std::string message =
        fmt::format("{}: column '{}' is {}, which looks like {} but counts as another category.",
                    rare->first.describe(paths), column.name, quoted_field(rare->name), quoted_field(common->name));
    if (!remedy.empty()) refuse("{}\nSpell them alike, or keep them apart with {}.", message, remedy);
    return {message};
  }
  return {};
}

/// The place of a name among the column's levels, which `known` indexes. Different programs spell one truth value as
/// TRUE, True or 1, and one class as Yes or yes.
std::int32_t place_of(const Column& column, const std::string& name) {
  const LevelNames& known = column.levels;
  if (const std::int32_t place = known.place_of(name); place != NameIndex::kAbsent) return place;
  if (const std::int32_t place = known.place_of(spelling_in(column, name)); place != NameIndex::kAbsent) return place;
  if (!column.has_classes() && column.levels.size() > 3) return NameIndex::kAbsent;
  const auto number = parse_number(name);
  for (const std::string& label : column.levels) {
    if (!column.has_classes() && !parse_boolean(name) && !parse_boolean(label)) continue;
    if (number ? number == parse_number(label) : loose_name(name) == loose_name(label)) return known.place_of(label);
  }
  return NameIndex::kAbsent;
}

/// Whether two of the names spell one whole number.
bool repeats_a_number(const Strings& names) {
  std::set<std::string> seen;
  return !std::ranges::all_of(
      names, [&](const std::string& name) { return seen.insert(level_name(name).value_or(name)).second; });
}

/// Decides whether the column is text. If it is not, the spellings of each whole number become one level.
void settle_spellings(Column& column, std::vector<Level>& found) {
  const auto is_plain = [](const std::string& name) { return level_name(name) == name; };
  const auto has_other_spelling = [&](const std::string& name) {
    return std::ranges::any_of(name, [](char c) { return c == '.' || c == '+'; }) && !is_plain(name);
  };
  const bool has_text = !std::ranges::all_of(found, is_numeric_level, &Level::name);
  if (std::ranges::none_of(found, has_other_spelling, &Level::name) &&
      std::ranges::none_of(column.levels, has_other_spelling)) {
    column.is_text = has_text && column.graph.empty();
    return;
  }
  Strings names;
  for (const Level& level : found) names.push_back(level.name);
  column.is_text = column.graph.empty() &&
                   (has_text || (column.is_text && repeats_a_number(names)) || repeats_a_number(column.levels));
  if (column.is_text) return;
  column.levels = spellings_in(column, column.levels);
  std::map<std::string, Level, decltype(&level_precedes)> merged(level_precedes);
  for (const Level& level : found) {
    const std::string name = spelling_in(column, level.name);
    Level& kept = merged.try_emplace(name, Level{name, 0, level.first}).first->second;
    kept.rows += level.rows;
    kept.first = std::min(kept.first, level.first);
  }
  found.clear();
  for (auto& [name, level] : merged) found.push_back(std::move(level));
}

/// An id that is written as 4.611686018427388e+18 has been a double, and has lost its last digits.
void refuse_rounded_ids(const Column& column, const std::vector<Level>& found, const Strings& paths) {
  for (const Level& level : found) {
    if (level.name.find('.') == std::string::npos || !may_be_rounded(parse_number(level.name).value_or(0))) continue;
    refuse("{}: {}", level.first.describe(paths), describe_rounded_id(column, level.name));
  }
}

/// The cuts around a rank that training never saw are held fixed, so further training cannot learn its probability.
Strings check_unused_ranks(const Column& column, const std::vector<Level>& found, const Strings& paths,
                           bool allows_unseen) {
  Strings warnings;
  for (const Level& level : found) {
    if (!contains(column.unused_levels, column.levels[place_of(column, level.name)])) continue;
    const std::string what =
        fmt::format("{}: column '{}' is {}", level.first.describe(paths), column.name, quoted_field(level.name));
    if (!allows_unseen) refuse("{}, which no row of the earlier run had.\nLeave out --fix, to update the run.", what);
    warnings.push_back(fmt::format("{}, which training never saw, so its probability is near 0 ({}).", what,
                                   count_of(level.rows, "row")));
  }
  return warnings;
}

}  // namespace

std::string describe_rounded_id(const Column& column, const std::string& number) {
  return fmt::format(
      "column '{}' is {}, which is too large a number to name a category, since it may have been rounded.\nKeep such "
      "ids as text or as integers from the start.",
      column.name, number);
}

bool is_numeric_level(const std::string& name) { return parse_number(name) || name == kImputedLevel; }

std::string spelling_in(const Column& column, std::string_view text) {
  return (column.is_text ? normal_name(text) : level_name(text)).value_or(std::string(text));
}

Strings spellings_in(const Column& column, Strings names) {
  for (std::string& name : names) name = spelling_in(column, name);
  return names;
}

double LevelFinder::add(std::string_view spelling, const std::string& name) {
  const bool is_new = codes_.insert(name, std::ssize(names_));
  const std::int32_t code = codes_.find(name);
  if (is_new) {
    names_.push_back(name);
    rows_.push_back(0);
    firsts_.emplace_back();
  }
  if (codes_.insert(spelling, code) || is_new) bytes_ += spelling.size();
  return code;
}

bool LevelFinder::is_overfull() const { return names_.size() > kMostLevels || bytes_ > 64 * kMostLevels; }

std::vector<Level> LevelFinder::counted() const {
  std::vector<Level> levels;
  levels.reserve(names_.size());
  for (std::size_t k = 0; k < names_.size(); ++k) {
    if (rows_[k] > 0) levels.push_back({names_[k], rows_[k], firsts_[k]});
  }
  return levels;
}

void LevelFinder::recode(const Column& column, Span codes) {
  for (std::size_t k = final_by_code_.size(); k < names_.size(); ++k) {
    const std::int32_t found = place_of(column, names_[k]);
    std::uint64_t hash = 0;
    if (found == NameIndex::kAbsent && column.tells_new_levels) {
      for (const unsigned char c : spelling_in(column, names_[k])) hash = split_mix(hash + c);
    }
    final_by_code_.push_back(found == NameIndex::kAbsent ? static_cast<double>(column.levels.size() + (hash >> 14))
                                                         : found);
  }
  for (double& code : codes) {
    if (!std::isnan(code)) code = final_by_code_[static_cast<Index>(code)];
  }
}

Strings choose_levels(Column& column, std::vector<Level> found, const DataSpec& spec, const Strings& paths) {
  settle_spellings(column, found);
  if (!column.is_text) refuse_rounded_ids(column, found, paths);
  if (!column.levels.empty() && column.graph.empty()) {
    // As an unsigned number, the place of a level that is not listed comes last.
    std::ranges::stable_sort(
        found, {}, [&](const Level& level) { return static_cast<std::uint32_t>(column.levels.place_of(level.name)); });
  }
  if (column.domain == Domain::label) {
    column.levels = choose_labels(column, found, spec.positive, paths);
    return {};
  }
  if (column.has_classes()) {
    const bool is_listed = !spec.classes.empty() || !column.levels.empty();
    column.levels = choose_classes(column, found, spec.classes, paths);
    column.unused_levels = column.levels;
    for (const Level& level : found) std::erase(column.unused_levels, level.name);
    Strings warnings = check_twins(column, found, paths, is_listed ? "" : "--classes");
    if (!column.unused_levels.empty())
      warnings.push_back(fmt::format("column '{}' has classes that no row has, and that get a probability near 0: {}.",
                                     column.name, fmt::join(column.unused_levels, ", ")));
    return warnings;
  }
  if (!column.graph.empty()) {
    for (const Level& level : found) {
      if (column.levels.place_of(level.name) != NameIndex::kAbsent) continue;
      refuse("{}: column '{}' is {}, which is not in {}{}.\n{}", level.first.describe(paths), column.name,
             quoted_field(level.name), column.edges.empty() ? "" : "the graph ", column.graph,
             column.edges.empty() ? "List it there, even if it has no known relative."
                                  : "Pair an area that has no neighbour with itself.");
    }
    return {};
  }
  if (column.required_by.empty()) {
    refuse_missing_marks(column, found, paths);
    refuse_identifier(column, found, paths);
  }
  Strings names;
  names.reserve(found.size());
  for (const Level& level : found) names.push_back(level.name);
  column.levels = std::move(names);
  return check_twins(column, found, paths, column.required_by.empty() ? "--categorical " + column.name : "");
}

Strings check_levels(const Column& column, const std::vector<Level>& found, const Strings& paths, bool allows_unseen) {
  const Level* first = nullptr;
  Index rows = 0;
  for (const Level& level : found) {
    if (place_of(column, level.name) != NameIndex::kAbsent) continue;
    rows += level.rows;
    if (first == nullptr || level.first < first->first) first = &level;
  }
  if (first == nullptr && column.has_classes()) return check_unused_ranks(column, found, paths, allows_unseen);
  if (first == nullptr || (column.is_optional && column.random)) return {};
  const std::string what =
      fmt::format("{}: column '{}' is {}", first->first.describe(paths), column.name, quoted_field(first->name));
  if (column.domain == Domain::label) {
    refuse("{}, but the model's labels are {} and {}.", what, quoted_field(column.levels[0]),
           quoted_field(column.levels[1]));
  }
  if (column.has_classes()) refuse("{}, but the model's classes are {}.", what, fmt::join(column.levels, ", "));
  if (column.role == Role::source) return {};
  if (!allows_unseen)
    refuse("{}, for which the earlier run has no coefficient.\nLeave out --fix, to update the run.", what);
  return {fmt::format("{}, which training never saw. {} ({}).", what,
                      column.is_grouping()
                          ? "The effect of such a group is left at its prior"
                          : "Its effect is taken to be like those of the others or, in a GP, left at the prior",
                      count_of(rows, "row"))};
}

}  // namespace lgm
