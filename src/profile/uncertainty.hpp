// What a Profile's fit leaves uncertain. All of it is collective.
#pragma once

#include "model/terms/moments.hpp"
#include "profile/newton.hpp"

namespace lgm {

/// The moments at the optimiser's present point. Only the root gets them all.
FitMoments gather_moments(Profile& profile, Newton& optimizer);

/// What a run reports of its optimum: one Gaussian that has about the moments of any free-form levels, at a theta that
/// stands for any nodes.
struct ReportedFit {
  ProfilePoint point;
  FitMoments moments;
};
ReportedFit report_fit(Profile& profile, const Newton& fitted);

}  // namespace lgm
