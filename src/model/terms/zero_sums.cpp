#include "model/terms/zero_sums.hpp"

#include <numeric>

namespace lgm {
namespace {

/// A subtree, whose sum of c w is `multiple` times one weight, with an error of this variance.
struct PartialSum {
  Index weight;
  double multiple;
  double variance = 0;
};

/// Gives each node the number of a small cluster of nodes that are at most two edges apart. A sum over scattered
/// weights would join distant parts of the graph, and fill its factor.
std::vector<Index> cluster_neighbours(Index nodes, const std::vector<ZeroSums::Edge>& edges) {
  constexpr Index kMostChildren = 8;
  std::vector<std::vector<Index>> around(nodes);
  for (Index node = 0; node < nodes; ++node) around[node].push_back(node);
  for (const auto& [a, b] : edges) {
    around[a].push_back(b);
    around[b].push_back(a);
  }
  std::vector<Index> clusters(nodes, -1);
  Index count = 0;
  // The second sweep takes what the first has left, which would otherwise be many clusters of one.
  for (const Index fewest : {3, 2, 1}) {
    for (std::vector<Index>& near : around) {
      std::erase_if(near, [&](Index node) { return clusters[node] >= 0; });
      if (std::ssize(near) < fewest) continue;
      for (Index k = 0; k < std::ssize(near); ++k) clusters[near[k]] = count + k / kMostChildren;
      count = clusters[near.back()] + 1;
    }
  }
  return clusters;
}

}  // namespace

ZeroSums::ZeroSums(Index first, const Vector& coefficients, std::vector<Edge> edges, Index first_helper,
                   bool is_one_sum)
    : part_of(coefficients.size()) {
  std::iota(part_of.begin(), part_of.end(), 0);
  std::vector<PartialSum> sums;
  for (const double c : coefficients) sums.push_back({first + std::ssize(sums), c});
  while (!edges.empty() || (is_one_sum && sums.size() > 1)) {
    if (edges.empty()) {
      for (Index k = 1; k < std::ssize(sums); ++k) edges.push_back({k - 1, k});
    }
    const std::vector<Index> clusters = cluster_neighbours(std::ssize(sums), edges);
    std::vector<std::vector<PartialSum>> children(*std::ranges::max_element(clusters) + 1);
    for (std::size_t k = 0; k < sums.size(); ++k) children[clusters[k]].push_back(sums[k]);
    sums.clear();
    for (const std::vector<PartialSum>& own : children) {
      PartialSum& sum = sums.emplace_back(own[0]);
      if (own.size() == 1) continue;
      sum = {first_helper + helpers++, 0};
      for (const PartialSum& child : own) {
        sum.multiple = std::hypot(sum.multiple, child.multiple);
        sum.variance += child.variance + square(child.multiple);
      }
      auto& difference = squares_.emplace_back(1, std::pair(sum.weight, -1.0));
      for (const PartialSum& child : own) difference.emplace_back(child.weight, child.multiple / sum.multiple);
    }
    for (Index& part : part_of) part = clusters[part];
    for (auto& [a, b] : edges) std::tie(a, b) = std::minmax(clusters[a], clusters[b]);
    std::erase_if(edges, [](const Edge& edge) { return edge[0] == edge[1]; });
    std::ranges::sort(edges);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  }
  for (const PartialSum& root : sums) squares_.push_back({{root.weight, 1}});
  spread = 1 + sums[0].variance / square(sums[0].multiple);
}

void ZeroSums::add_to(std::vector<PenaltyEntry>& all, Index penalty, double stiffness) const {
  for (const auto& combination : squares_) add_square(all, penalty, stiffness, combination);
}

}  // namespace lgm
