#include "data/level_merge.hpp"

#include <algorithm>

#include "core/bytes.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

void put_level(std::string& bytes, const Level& level) {
  put_text(bytes, level.name);
  put(bytes, level.rows);
  put(bytes, level.first);
}

void take_levels(std::string_view bytes, std::vector<Level>& levels) {
  while (!bytes.empty()) levels.push_back({std::string(take_text(bytes)), take<Index>(bytes), take<Place>(bytes)});
}

std::vector<Level> sorted_and_merged(std::vector<Level> levels) {
  std::vector<std::pair<LevelKey, Level*>> keys;
  keys.reserve(levels.size());
  for (Level& level : levels) keys.emplace_back(LevelKey(level.name), &level);
  // A merge sort, since the list is often a few sorted ones.
  std::ranges::stable_sort(keys, [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<Level> merged;
  merged.reserve(levels.size());
  for (const auto& [key, level] : keys) {
    if (merged.empty() || merged.back().name != level->name) {
      merged.push_back(std::move(*level));
    } else {
      merged.back().rows += level->rows;
      merged.back().first = std::min(merged.back().first, level->first);
    }
  }
  return merged;
}

/// Names at even steps through each rank's sorted list, in order. Even steps through those cut the union into ranges
/// that receive about equally much (Shi and Schaeffer 1992).
std::vector<Level> landmarks_of(Cluster& cluster, const std::vector<Level>& sorted) {
  constexpr Index kFromEachRank = 32;
  std::vector<Level> own;
  // Each rank starts at another point of a step, or ranks with like lists would all give the same names.
  for (Index k = 0; k < kFromEachRank && !sorted.empty(); ++k)
    own.push_back(
        sorted[std::ssize(sorted) * (k * cluster.size() + cluster.rank()) / (kFromEachRank * cluster.size())]);
  return sorted_and_merged(gather_levels(cluster, std::move(own)));
}

}  // namespace

std::vector<Level> merge_levels(Cluster& cluster, std::vector<Level> own) {
  own = sorted_and_merged(std::move(own));
  if (cluster.size() == 1) return own;
  const std::vector<Level> landmarks = landmarks_of(cluster, own);
  std::string bytes;
  std::vector<Index> sizes(cluster.size());
  auto next = own.begin();
  for (int rank = 0; rank < cluster.size(); ++rank) {
    const std::size_t landmark = landmarks.size() * (rank + 1) / cluster.size();
    const auto end = landmark < landmarks.size()
                         ? std::ranges::lower_bound(own, landmarks[landmark].name, level_precedes, &Level::name)
                         : own.end();
    sizes[rank] = -std::ssize(bytes);
    for (; next < end; ++next) put_level(bytes, *next);
    sizes[rank] += std::ssize(bytes);
  }
  const std::vector<char> received =
      cluster.exchange(cluster.plan_exchange(sizes), std::vector(bytes.begin(), bytes.end()));
  own.clear();
  take_levels({received.data(), received.size()}, own);
  return sorted_and_merged(std::move(own));
}

std::vector<Level> gather_levels(Cluster& cluster, std::vector<Level> range) {
  if (cluster.size() == 1) return range;
  std::string bytes;
  for (const Level& level : range) put_level(bytes, level);
  Index total = std::ssize(range);
  cluster.sum(std::span(&total, 1));
  std::vector<Level> all;
  all.reserve(total);
  for (const std::string& message : cluster.gather_all(bytes)) take_levels(message, all);
  return all;
}

}  // namespace lgm
