#pragma once

#include "model/terms/prior.hpp"

namespace lgm {

/// Holds c'w near zero over each connected part of a graph of weights. The penalty (c'w)^2 would be dense, so helper
/// weights take partial sums over a tree of neighbours: each is held to its few children's sum, over the norm of their
/// c, and each root is held to zero.
struct ZeroSums {
  using Edge = std::array<Index, 2>;

  /// The edges count from `first`, and the helpers from `first_helper`. With `is_one_sum` all the parts share one sum.
  ZeroSums(Index first, const Vector& coefficients, std::vector<Edge> edges, Index first_helper, bool is_one_sum);

  /// Adds each of the squares, times `stiffness`.
  void add_to(std::vector<PenaltyEntry>& all, Index penalty, double stiffness) const;

  Index helpers = 0;
  std::vector<Index> part_of;  ///< For each weight, the number of its sum.
  /// Without the helpers, the first sum has the penalty stiffness (c'w / |c|)^2 / spread.
  double spread = 0;

 private:
  std::vector<std::vector<std::pair<Index, double>>> squares_;
};

}  // namespace lgm
