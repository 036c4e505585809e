#pragma once

#include "model/terms/moments.hpp"
#include "profile/profile.hpp"

namespace lgm {

/// Collective. Replaces what the root's `moments` say of the fixed effects, and of a coupled likelihood's parameters,
/// by the sandwich over the clusters of --cluster. The scores are those at `fitted`, and the bread is the covariance at
/// `reported`. docs/methods/glm.md has the formulas.
void make_robust(Profile& profile, const ProfileIterate& fitted, const ProfileIterate& reported, FitMoments& moments);

}  // namespace lgm
