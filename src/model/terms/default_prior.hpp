#pragma once

#include "core/spec.hpp"
#include "model/terms/survey.hpp"

namespace lgm {

/// Up to so many fixed effects, theta is learned under a full q even if the run's own is not.
inline constexpr Index kMostFixedForFull = 200;

/// Collective. Gives a GLM whose options name no prior sd its default prior:
///
/// - With many rows to a column it is wide, and under a link it has Jeffreys' density, so the estimates are glm's.
/// - With few, no fixed prior is right, and the sd is learned.
/// - The bounds of Sheth and Khardon, and the objectives that they are about, keep a standard normal.
void pick_default_prior(Spec& spec, const Survey& survey);

}  // namespace lgm
