// Between the ranks' parts of a Profile's q and the whole of it, as a run file holds it. All of it is collective.
#pragma once

#include "model/terms/moments.hpp"
#include "posterior/sparse.hpp"

#include "profile/profile.hpp"

namespace lgm {

/// This rank's part of some vectors over all the weights, which are rows, and of a stored q's curvature.
BlockVectors own_part(const ChunkedRows& rows, const Matrix& whole);
std::shared_ptr<const BlockValues> own_curvature(const Profile& profile, const SparseQ& q);

// Only the root gets the results of these three.
Matrix gather_vectors(const ChunkedRows& rows, const BlockVectors& vectors);
/// With `factorizes`, it leaves out the entries between large groupings, and has no curvature.
SparseQ gather_precision(const Profile& profile, const ProfilePoint& point, bool factorizes);
/// The part of the moments that the profile's present covariance gives.
FitMoments gather_variances(const Profile& profile, const Vector& theta);

}  // namespace lgm
