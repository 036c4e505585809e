#include "model/terms/chains.hpp"

#include <map>
#include <unordered_map>

#include "core/error.hpp"
#include "data/formula_columns.hpp"
#include "data/text/dates.hpp"
#include "model/terms/copies.hpp"

namespace lgm {
namespace {

std::vector<double> gaps_in_chains(const std::vector<double>& times, const std::vector<Index>& starts) {
  std::vector<double> gaps;
  gaps.reserve(times.size());
  for (std::size_t group = 1; group < starts.size(); ++group) {
    for (Index j = starts[group - 1] + 1; j < starts[group]; ++j) gaps.push_back(times[j] - times[j - 1]);
  }
  return gaps;
}

/// Gaps that are mere rounding do not count. Nor does the rounding of a timestamp, which is held in days.
double median_gap(Span gaps, double largest_time, bool is_date) {
  constexpr double kMillisecondsInDay = 864e5;
  const Index slight = std::ranges::count_if(gaps, [&](double gap) { return gap <= 1e-15 * largest_time; });
  if (slight == std::ssize(gaps)) return 0;
  const auto middle = gaps.begin() + slight + (std::ssize(gaps) - slight - 1) / 2;
  std::ranges::nth_element(gaps, middle);
  const double rounded =
      is_date ? std::round(*middle * kMillisecondsInDay) / kMillisecondsInDay : std::round(*middle * 1e6) / 1e6;
  return std::abs(rounded - *middle) < 1e-6 * *middle ? rounded : *middle;
}

}  // namespace

Chains::Chains(const TermSource& source)
    : starts(source.structure.indices("starts")),
      gap(source.structure.number("gap")),
      is_regular(source.structure.integer("is_regular") != 0),
      call_(source.call),
      column_(column_of(source.schema, call_.inputs[0])),
      is_date_(source.schema.columns[column_].domain == Domain::time),
      grouping_(call_.grouping, source.schema, source.structure),
      structure_(source.structure),
      times_(structure_.vector("times")),
      origin_(times_.minCoeff()),
      tolerance_(source.structure.number("tolerance")) {}

Record Chains::survey(const TermSource& source, const Survey& survey, double tolerance) {
  const TermCall& call = source.call;
  Record structure = Grouping::survey(call.grouping, survey);
  const Grouping grouping(call.grouping, source.schema, structure);
  const Index column = column_of(source.schema, call.inputs[0]);
  const Vector all = survey.distinct([&](const Rows& rows, Index i) { return rows.column(column)[i]; });
  const Vector keys = survey.distinct([&](const Rows& rows, Index i) {
    const Index time = std::lower_bound(all.begin(), all.end(), rows.column(column)[i]) - all.begin();
    return static_cast<double>(grouping.group_of(rows, i) * all.size() + time);
  });
  std::vector<double> times;
  std::vector<Index> starts;
  const auto lay_out = [&](double nearest) {
    times.clear();
    starts.assign(1, 0);
    times.reserve(keys.size());
    for (Index group = 0; const double key : keys) {
      for (; static_cast<Index>(key) >= (group + 1) * all.size(); ++group) starts.push_back(std::ssize(times));
      const double time = all[static_cast<Index>(key) - group * all.size()];
      if (std::ssize(times) == starts.back() || time - times.back() > nearest) times.push_back(time);
    }
    starts.resize(grouping.size() + 1, std::ssize(times));
    return gaps_in_chains(times, starts);
  };
  std::vector<double> gaps = lay_out(0);
  const double gap = median_gap(gaps, all.cwiseAbs().maxCoeff(), source.schema.columns[column].domain == Domain::time);
  if (gap == 0) refuse_option("formula", "has {}, but no group has two different times.", call.label);
  if (std::ranges::min(gaps) <= tolerance * gap) gaps = lay_out(tolerance * gap);
  const bool is_regular = std::ranges::all_of(
      gaps, [&](double each) { return each == gap || std::abs(std::remainder(each, gap)) < 1e-4 * gap; });
  structure.set_vector("times", as_vector(times)).set_indices("starts", starts).set("gap", gap);
  return structure.set("tolerance", tolerance * gap).set("is_regular", Index{is_regular ? 1 : 0});
}

Chains::Place Chains::place(const Rows& rows, Index row, const BasisState& state) const {
  const double time = rows.column(column_)[row];
  Place out{(time - origin_) / gap, -1, -1, state.has_new_groups ? -1 : grouping_.group_of(rows, row)};
  if (out.group < 0) return out;
  const auto [first, end] = std::pair(starts[out.group], starts[out.group + 1]);
  const Index next = std::upper_bound(times_.begin() + first, times_.begin() + end, time) - times_.begin();
  out.before = next > first ? next - 1 : -1;
  out.after = next < end ? next : -1;
  if (out.before >= 0 && time - times_[out.before] <= tolerance_) out.after = out.before;
  if (out.after > out.before && times_[out.after] - time <= tolerance_) out.before = out.after;
  return out;
}

void Chains::fill(const Law& law, const Rows& rows, const BasisState& state, EntriesRef out) const {
  out.weights.setZero();
  out.values.setZero();
  for (Index i = 0; i < rows.count(); ++i) {
    const Place at = place(rows, i, state);
    if (at.group < 0 && state.omits_new_groups) continue;
    const bool is_own = at.before >= 0 && at.before == at.after;
    const Law::Mean mean = is_own ? Law::Mean{{{at.before, 1}, {-1, 0}}} : law.mean(state.theta, at);
    for (Index slot = 0; const auto& [weight, multiple] : mean) {
      if (weight < 0) continue;
      out.weights(i, slot) = static_cast<std::int32_t>(weight);
      out.values(i, slot++) = multiple;
    }
    if (!is_own) out.unseen[i] += std::max(law.covariance(state.theta, at, at.position), 0.0);
  }
}

/// Given the weights, the stretches between them are independent, and so are new groups.
JointNormal Chains::unseen(const Law& law, const Rows& rows, const BasisState& state) const {
  const AlikeRows groups(rows, grouping_.columns());
  std::map<std::array<Index, 3>, std::vector<Index>> stretches;
  for (Index i = 0; i < rows.count(); ++i) {
    const Place at = place(rows, i, state);
    stretches[{groups.of_row[i], at.before, at.after}].push_back(i);
  }
  std::vector<JointNormal::Piece> pieces;
  for (const auto& [key, own] : stretches) {
    Vector positions(own.size());
    std::ranges::transform(own, positions.begin(), [&](Index i) { return place(rows, i, state).position; });
    const auto covariance = [given = law.covariance, theta = Vector(as_vector(state.theta)), positions,
                             first = place(rows, own[0], state)](Index i, Index j) {
      return given(entries(theta), {std::min(positions[i], positions[j]), first.before, first.after, first.group},
                   std::max(positions[i], positions[j]));
    };
    pieces.emplace_back(own, JointNormal::of_covariance(positions, covariance));
  }
  return JointNormal::of_pieces(rows.count(), std::move(pieces));
}

WeightLabels Chains::labels() const {
  WeightLabels all;
  all.levels.reserve(size());
  std::unordered_map<double, std::string> texts;  // The groups have mostly the same times.
  for (Index group = 0; const std::string& name : grouping_.names(label_of(call_.grouping) + "=")) {
    const std::string start = fmt::format("{}{}=", call_.grouping.empty() ? "" : name + ":", call_.inputs[0].label);
    for (Index j = starts[group]; j < starts[group + 1]; ++j) {
      std::string& text = texts[times_[j]];
      if (text.empty()) text = is_date_ ? format_time(times_[j]) : fmt::to_string(times_[j]);
      std::string& label = all.levels.emplace_back(start.size() + text.size(), ' ');
      std::ranges::copy(text, std::ranges::copy(start, label.begin()).out);
    }
    ++group;
  }
  return all;
}

std::string Chains::describe_size() const {
  if (starts.size() == 2) return fmt::format("{} times", size());
  Index longest = 0;
  for (std::size_t group = 1; group < starts.size(); ++group)
    longest = std::max(longest, starts[group] - starts[group - 1]);
  return fmt::format("{} chains of up to {} times", starts.size() - 1, longest);
}

std::string Chains::describe_gap() const {
  if (!is_date_) return fmt::format("{:.6g}", gap);
  if (gap >= 1) return fmt::format("{:.6g} day{}", gap, gap == 1 ? "" : "s");
  return gap * 24 >= 2 ? fmt::format("{:.6g} hours", gap * 24) : fmt::format("{:.6g} minutes", gap * 24 * 60);
}

Term Chains::term(const std::shared_ptr<const Chains>& chains, Prior prior, const Law& law) {
  const Index order = prior.block;
  // A training row has its own weight.
  const auto slots = [chains](const Rows& /*rows*/) { return Index{2}; };
  const auto labels = [chains, order] {
    WeightLabels all = chains->labels();
    all.levels.resize(order);
    return all;
  };
  return {.label = chains->call_.label,
          .kind = Term::Kind::random,
          .basis = {order, 1, false, std::bind_front(&Chains::fill, chains, law), slots},
          .prior = std::move(prior),
          .labels = labels,
          .groups = chains->call_.grouping.empty() ? 0 : chains->grouping_.size(),
          .unseen = std::bind_front(&Chains::unseen, chains, law)};
}

}  // namespace lgm
