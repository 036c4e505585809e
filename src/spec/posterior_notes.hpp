#pragma once

#include "core/spec.hpp"

namespace lgm {

/// Explains why q gives no credible intervals. It is empty if q is a posterior.
std::string why_no_intervals(const Spec& spec);
inline bool has_posterior(const Spec& spec) { return why_no_intervals(spec).empty(); }
/// The reason from `why_no_intervals`, or else a milder caveat about q's covariance, or empty.
std::string note_on_spread(const Spec& spec);

}  // namespace lgm
