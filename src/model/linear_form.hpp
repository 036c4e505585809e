#pragma once

#include "loss/several.hpp"
#include "model/gp/residual.hpp"
#include "posterior/joint_normal.hpp"
#include "posterior/posterior.hpp"

namespace lgm {

/// The latent functions under q, as f(x) = constant + a(x)'w + e(x), where e is the sum of the residual processes.
/// Unlike a Panel, it gives their joint distribution over rows. It refers to its model, which must outlast it.
struct LinearForm {
  Index functions = 1;
  double constant = 0;  ///< Only the first function has it.
  /// One q that all the functions share. Or else one for each function, and then they all have the same design.
  std::vector<std::shared_ptr<const Posterior>> blocks;
  std::function<Design(const Rows&, Index function)> design;
  /// Each with the function that it is part of. Independent functions all have a copy of each.
  std::vector<std::pair<Index, ResidualProcess>> residuals = {};
  /// A GLM's q itself. Its block also allows for the uncertainty of theta.
  std::shared_ptr<const Posterior> at_fixed_theta = {};
  /// For a GLM: what no weight carries at these rows, jointly. Its variances are Design::unseen, unless it omits the
  /// effects of new groups and new categories.
  std::function<JointNormal(const Rows&, Index function, bool omits_new_groups)> unseen = {};

  [[nodiscard]] bool is_independent() const { return blocks.size() > 1; }
  /// One for each function, or one for all if they are independent.
  [[nodiscard]] std::vector<Design> designs(const Rows& rows) const;
  /// The distribution of the constant and a'w, for the result of `designs` or sums of its rows.
  [[nodiscard]] VectorMarginals marginals(std::span<const Design> rows, double constant_times = 1) const;
};

}  // namespace lgm
