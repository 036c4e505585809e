// Between the ranks' parts of a Profile's q and the whole of it, as a run file holds it. All of it is collective.
#pragma once

#include "model/terms/moments.hpp"
#include "profile/profile.hpp"

namespace lgm {

/// This rank's part of some vectors over all the weights, which are rows.
BlockVectors own_part(const ChunkedRows& rows, const Matrix& whole);

// Only the root gets the results of these two.
Matrix gather_vectors(const ChunkedRows& rows, const BlockVectors& vectors);
/// The part of the moments that the profile's present covariance gives.
FitMoments gather_variances(const Profile& profile, const Vector& theta);

}  // namespace lgm
