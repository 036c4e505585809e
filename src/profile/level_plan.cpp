#include "profile/level_plan.hpp"

#include "core/bytes.hpp"
#include "core/error.hpp"

namespace lgm {
namespace {

/// Fewer levels are faster in the dense kernels of the shared factor than in scattered sums.
constexpr Index kFewestLocalLevels = 50;

/// For each term before the last: its weights, and the most entries that it has in a row.
std::vector<std::pair<Index, Index>> sizes_and_widths(const LinearPredictor& predictor) {
  std::vector<std::pair<Index, Index>> all;
  for (const PlacedTerm& term : std::span(predictor.terms()).first(predictor.terms().size() - 1)) {
    Index width = term.basis.width;
    for (std::size_t k = 0; term.fixed && k < term.fixed->bases().size(); ++k)
      width += term.fixed->bases()[k].basis.width;
    all.emplace_back(term.weights.size, width);
  }
  return all;
}

std::optional<LevelPlan> plan_groups(Cluster& cluster, const LinearPredictor& predictor, const Shard& shard,
                                     ConstSpan theta, bool must_be_local) {
  constexpr Index kMostWeightsForFactor = 10'000;
  constexpr double kMostWorkOverRows = 20;
  const PlacedTerm& last = predictor.terms().back();
  if (last.prior.copies < (must_be_local ? 2 : kFewestLocalLevels)) return std::nullopt;
  LevelPlan plan{false, last.prior.block, {}, std::vector<Index>(last.prior.copies)};
  for (Index level = 0; level <= last.prior.copies; ++level) plan.starts.push_back(level * plan.band);
  cluster.together([&] {
    shard.each_block([&](const Rows& rows, Index /*first_row*/) {
      for (const Index level : plan.levels_of(last, theta, rows)) ++plan.counts[level];
    });
  });
  cluster.sum(plan.counts);
  for (const auto others = sizes_and_widths(predictor); const Index count : plan.counts) {
    Index neighbours = 0;
    for (const auto& [size, width] : others) neighbours += std::min(size, count * width);
    plan.work += pairs_among(static_cast<double>(neighbours));
  }
  const double row_work = work_of_rows(predictor, shard.blocks.rows);
  if (must_be_local || predictor.size() > kMostWeightsForFactor || plan.work <= kMostWorkOverRows * row_work)
    return plan;
  return std::nullopt;
}

/// Collective. The runs of weights that the prior joins, if it is a narrow band with few penalties. Each rank looks at
/// an equal part of a block.
std::optional<LevelPlan> find_chains(Cluster& cluster, const Prior& prior) {
  constexpr Index kWidestBand = 4;
  constexpr Index kMostPenalties = 2000;
  const Index first = prior.block * cluster.rank() / cluster.size();
  const Index end = prior.block * (cluster.rank() + 1) / cluster.size();
  const Part rows{first, std::min(end + kWidestBand, prior.block) - first};
  std::vector<char> is_joined(rows.size);  // To the weight before it.
  Index band = 0;
  Index penalty = 0;
  prior.each_penalty_in(rows, [&](std::span<const PenaltyEntry> some) {
    for (const PenaltyEntry& each : some) {
      band = std::max<Index>(band, each.row - each.column + 1);
      penalty = std::max<Index>(penalty, each.penalty);
      if (band > kWidestBand) return;
      for (Index j = std::max<Index>(each.column + 1, first); j <= each.row; ++j) is_joined[j - first] = 1;
    }
  });
  std::array most{static_cast<double>(band), static_cast<double>(penalty)};
  cluster.maximum(most);
  if (most[0] > kWidestBand || most[1] >= kMostPenalties) return std::nullopt;

  std::string own_starts;
  for (Index j = first; j < end; ++j) {
    if (is_joined[j - first] == 0) put(own_starts, j);
  }
  const Strings starts = cluster.gather_all(own_starts);
  LevelPlan plan{true, static_cast<Index>(most[0])};
  for (Index copy = 0; copy < prior.copies; ++copy) {
    for (std::string_view bytes : starts) {
      while (!bytes.empty()) plan.starts.push_back(copy * prior.block + take<Index>(bytes));
    }
  }
  plan.starts.push_back(prior.copies * prior.block);
  return std::ssize(plan.starts) > kFewestLocalLevels ? std::optional(plan) : std::nullopt;
}

/// Every weight of a chain gets an entry for each shared weight that any of the chain's rows has, so those must be few.
std::optional<LevelPlan> plan_chains(Cluster& cluster, const LinearPredictor& predictor, const Shard& shard,
                                     ConstSpan theta) {
  const PlacedTerm& last = predictor.terms().back();
  if (last.fixed || last.gp || last.basis.width != 1 || last.prior.is_full || last.prior.factors) return std::nullopt;
  std::optional<LevelPlan> plan = find_chains(cluster, last.prior);
  if (!plan) return plan;
  const Index levels = std::ssize(plan->starts) - 1;
  const Index others = std::ssize(predictor.terms()) - 1;
  const Index dense = predictor.dense_columns(true);
  // For each level and term: the largest weight that it meets, and minus the least.
  Matrix reach = Matrix::Constant(2 * others, levels, -kInfinity);
  plan->counts.resize(levels + 1);  // The last counts the rows that do not have one weight of a chain.
  cluster.together([&] {
    Design design;
    shard.each_block([&](const Rows& rows, Index /*first_row*/) {
      predictor.design(rows, theta, {.dense = dense}, design);
      require_weights_for(design.unseen);
      for (Index i = 0; i < rows.count(); ++i) {
        const auto weights = design.weights_of(i, 0);
        const bool has_one = weights.end() - std::ranges::lower_bound(weights, last.weights.first) == 1;
        const Index level = has_one ? std::ranges::upper_bound(plan->starts, weights.back() - last.weights.first) -
                                          plan->starts.begin() - 1
                                    : levels;
        ++plan->counts[level];
        for (Index k = 0, t = 0; has_one && k + 1 < std::ssize(weights); ++k) {
          while (weights[k] >= predictor.terms()[t + 1].weights.first) ++t;
          reach(2 * t, level) = std::max<double>(reach(2 * t, level), weights[k]);
          reach(2 * t + 1, level) = std::max<double>(reach(2 * t + 1, level), -weights[k]);
        }
      }
    });
  });
  cluster.sum(plan->counts);
  cluster.maximum(entries(reach));
  if (plan->counts.back() > 0) return std::nullopt;
  plan->counts.pop_back();
  const auto widths = sizes_and_widths(predictor);
  for (Index level = 0; level < levels; ++level) {
    auto neighbours = static_cast<double>(dense);
    for (Index t = 0; t < others; ++t)
      neighbours += std::clamp(reach(2 * t, level) + reach(2 * t + 1, level) + 1, 0.0,
                               static_cast<double>(plan->counts[level] * widths[t].second));
    plan->joined_pairs += pairs_among(neighbours);
    plan->work += static_cast<double>(plan->starts[level + 1] - plan->starts[level]) * pairs_among(neighbours);
  }
  return plan->work <= static_cast<double>(last.weights.size) * pairs_among(kMostNeighboursOfChain) ? plan
                                                                                                    : std::nullopt;
}

}  // namespace

void require_weights_for(const ConstMatrixRef& unseen) {
  if (unseen.isZero(0)) return;
  refuse_option("fix",
                "keeps the groups, times and sites of the earlier run, but these rows go beyond them.\nLeave it out, "
                "to update the run.");
}

std::optional<LevelPlan> LevelPlan::of(Cluster& cluster, const LinearPredictor& predictor, const Shard& shard,
                                       ConstSpan theta, bool must_be_local) {
  return predictor.terms().back().is_grouping() ? plan_groups(cluster, predictor, shard, theta, must_be_local)
                                                : plan_chains(cluster, predictor, shard, theta);
}

std::vector<Index> LevelPlan::levels_of(const PlacedTerm& term, ConstSpan theta, const Rows& rows) const {
  constexpr Index kRowsAtATime = 512;
  std::vector<Index> levels;
  levels.reserve(rows.count());
  for (Index first = 0; first < rows.count(); first += kRowsAtATime) {
    const RowEntries found =
        term.basis(rows.part(first, std::min(kRowsAtATime, rows.count() - first)), {term.theta.of(theta)});
    require_weights_for(found.unseen);
    for (const std::int32_t weight : found.weights.col(0))
      levels.push_back(is_chain ? std::ranges::upper_bound(starts, weight) - starts.begin() - 1
                                : weight / static_cast<std::int32_t>(band));
  }
  return levels;
}

}  // namespace lgm
