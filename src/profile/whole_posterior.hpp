// Between the ranks' parts of a Profile's q and the whole of it, as a run file holds it. All of it is collective.
#pragma once

#include "model/terms/moments.hpp"
#include "posterior/sparse.hpp"
#include "profile/newton.hpp"

namespace lgm {

/// This rank's part of a vector over all the weights, and of a stored q's curvature.
BlockVectors own_part(const ChunkedRows& rows, const Vector& whole);
std::shared_ptr<const BlockValues> own_curvature(const Profile& profile, const SparseQ& q);

// Only the root gets the results of these three.
Matrix gather_vectors(const ChunkedRows& rows, const BlockVectors& vectors);
SparseQ gather_precision(const Profile& profile, const ProfilePoint& point);
FitMoments gather_moments(Profile& profile, Newton& optimizer);

}  // namespace lgm
