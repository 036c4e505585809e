#include "train/data/folds.hpp"

#include <algorithm>
#include <map>
#include "core/error.hpp"

namespace lgm {
namespace {

/// Each group, from the largest down, goes to the part that has the fewest rows so far.
void deal_groups(std::map<double, Index>& counts, Index parts, const Random& random) {
  std::vector<std::tuple<Index, std::uint64_t, double>> order;
  order.reserve(counts.size());
  for (const auto& [value, count] : counts) order.emplace_back(-count, random.bits(order.size()), value);
  std::ranges::sort(order);
  std::vector<Index> sizes(parts);
  for (const auto& [minus_count, bits, value] : order) {
    const auto smallest = std::ranges::min_element(sizes);
    *smallest -= minus_count;
    counts[value] = smallest - sizes.begin();
  }
}

/// The parts are as equal as ties allow, and none is empty.
void deal_times(std::map<double, Index>& counts, Index parts, Index rows) {
  Index part = parts;
  Index earlier = 0;
  Index times_left = std::ssize(counts);
  for (auto& [time, count] : counts) {
    if (part > 0 && (earlier * parts >= (parts - part) * rows || times_left == part)) --part;
    earlier += std::exchange(count, part);
    --times_left;
  }
}

}  // namespace

Folds::Folds(TrainingData& data, const Run& run) : seed_(run.model.spec.solver.seed) {
  const Comparison& comparison = run.comparison.value();
  if (comparison.fold_column.empty() || comparison.is_decided()) return;
  const std::vector<double> values =
      data.fold_values(run.model.spec, comparison.fold_column, comparison.folds_in_order);
  std::map<double, Index> by_value;  // It holds each value's count, and then its part.
  for (const double value : values) ++by_value[value];
  const Index parts = comparison.folds + (comparison.folds_in_order ? 1 : 0);
  if (std::ssize(by_value) < parts)
    refuse("column '{}' has {} different values, and {} folds need {}. Give fewer --folds.", comparison.fold_column,
           by_value.size(), comparison.folds, parts);
  if (comparison.folds_in_order) {
    deal_times(by_value, parts, std::ssize(values));
  } else {
    deal_groups(by_value, parts, Random(seed_, Purpose::folds));
  }
  for (const double value : values) parts_.push_back(static_cast<std::uint8_t>(by_value[value]));
}

template <class Test>
Split Folds::rows_whose_part(Test passes) const {
  std::vector<Index> rows;
  for (Index i = 0; i < std::ssize(parts_); ++i) {
    if (passes(parts_[i])) rows.push_back(i);
  }
  return Split(std::move(rows));
}

Split Folds::held_out(const Comparison& comparison) const {
  if (!comparison.holds_out()) return {};
  const Index fold = comparison.scored / comparison.size();
  if (parts_.empty()) return {Random(seed_, Purpose::folds), comparison.folds, fold};
  return rows_whose_part([&](Index part) { return part == fold; });
}

Split Folds::training(const Comparison& comparison) const {
  if (comparison.is_decided() || !comparison.holds_out()) return {};
  if (parts_.empty()) return held_out(comparison).others();
  const Index fold = comparison.scored / comparison.size();
  return rows_whose_part([&](Index part) { return comparison.folds_in_order ? part > fold : part != fold; });
}

}  // namespace lgm
