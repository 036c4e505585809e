#include "posterior/front_plan.hpp"

#include <cmath>

#include "core/tiles.hpp"

namespace lgm {
namespace {

/// Each front gets a stretch of the real line from 0 to `ranks`, which its children divide by their costs.
FrontPlan proportional_plan(const FrontTree& tree, int ranks) {
  constexpr double kImbalance = 0.02;  // A rank takes on so much of its neighbour's share, to spare a shared front.
  FrontPlan plan{std::vector<RankGroup>(tree.count() + 1), std::vector<std::vector<std::int32_t>>(ranks)};
  std::vector<std::pair<double, double>> stretches(tree.count() + 1, {0, ranks});
  plan.groups.back() = {0, ranks};
  for (Index number = tree.count(); number >= 0; --number) {
    const bool is_divided = number == tree.count() || plan.groups[number].size > 1;
    const RankGroup own = plan.groups[number];
    double total = 0;
    for (const Index child : tree.children(number)) total += tree.subtree_cost(child);
    auto [from, end] = stretches[number];
    const double for_each_flop = (end - from) / total;
    for (const std::int32_t child : tree.children(number)) {
      plan.groups[child] = own;
      if (!is_divided) continue;
      const double to = from + for_each_flop * tree.subtree_cost(child);
      const double slack = std::min(kImbalance, (to - from) / 2);
      const int first = std::clamp(static_cast<int>(from + slack), own.first, own.first + own.size - 1);
      const int last = std::clamp(static_cast<int>(to - slack), first, own.first + own.size - 1);
      plan.groups[child] = {first, last - first + 1};
      stretches[child] = {std::exchange(from, to), to};
      if (first == last) plan.roots[first].push_back(child);
    }
  }
  plan.groups.pop_back();
  std::vector<std::size_t> heights(tree.count() + 1);
  for (std::int32_t number = 0; number < tree.count(); ++number) {
    if (plan.groups[number].size == 1) continue;
    if (heights[number] == plan.rounds.size()) plan.rounds.emplace_back();
    plan.rounds[heights[number]].push_back(number);
    heights[tree.parent(number)] = std::max(heights[tree.parent(number)], heights[number] + 1);
  }
  return plan;
}

/// About how long a factorisation takes, in flops.
double duration_of(const FrontPlan& plan, const FrontTree& tree) {
  constexpr double kForEachRound = 2e6;
  constexpr double kForEachNumberSent = 100;
  double longest = 0;
  for (const std::vector<std::int32_t>& roots : plan.roots) {
    double own = 0;
    for (const Index root : roots) own += tree.subtree_cost(root);
    longest = std::max(longest, own);
  }
  for (const std::vector<std::int32_t>& round : plan.rounds) {
    double slowest = 0;
    for (const Index number : round) {
      const Front at = tree.front(number);
      const Index tiles = at.below() / tile_width(at.below()) + 1;
      const auto sharers = static_cast<double>(std::min<Index>(plan.groups[number].size, tiles));
      double sent = static_cast<double>(at.width * at.height() * plan.groups[number].size) / sharers;
      for (const Index child : tree.children(number))
        sent += square(static_cast<double>(tree.front(child).below())) / (2 * sharers);
      slowest = std::max(slowest, std::pow(at.width, 3) / 3 + at.cost() / sharers + kForEachNumberSent * sent);
    }
    longest += kForEachRound + slowest;
  }
  return longest;
}

}  // namespace

FrontPlan FrontPlan::of(const FrontTree& tree, int ranks) {
  FrontPlan best = proportional_plan(tree, ranks);
  for (int fewer = ranks / 2; fewer > 0; fewer /= 2) {
    FrontPlan other = proportional_plan(tree, fewer);
    if (duration_of(other, tree) <= duration_of(best, tree)) best = std::move(other);
  }
  return best;
}

}  // namespace lgm
