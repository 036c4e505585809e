// A Profile under gaussian noise, where one pass gives H and the loss at every mean.
#include "profile/profile.hpp"

namespace lgm {
namespace {

/// With so many rows, a gaussian loss comes from H, which spares a pass.
constexpr Index kRowsForSufficientStatistics = 10'000;

}  // namespace

bool Profile::reads_rows_often(const Model& model, Index rows) {
  return !likelihood_of(model.spec()).is_gaussian() || model.observation_size() > 1 ||
         rows < 10 * kRowsForSufficientStatistics || rows < 10 * model.latent().size();
}

std::shared_ptr<const BlockValues> Profile::known_curvature(const ProfilePoint& point) {
  if (!at_origin_) {
    Vector theta = point.theta;
    theta[0] = 0;
    at_origin_ = pass({theta, BlockVectors::zeros(rows, 1)}, PassKind::start);
    --passes;  // A resumed run makes it again, and must count the same passes.
  }
  const double gain = std::exp(-point.theta[0]);
  const BlockValues& unit = at_origin_->curvature;
  BlockValues scaled{gain * unit.shared, unit.local, gain * unit.local_scale};
  if (point.refinements.has_ridge) scaled.shared = precision.slots().pattern().with_ridge(scaled.shared);
  return std::make_shared<BlockValues>(std::move(scaled));
}

/// Under gaussian noise the loss is quadratic in the mean, so H and one pass give it everywhere. That is worth doing if
/// H is smaller than the rows, and is safe unless the terms of the quadratic cancel.
std::optional<ProfileSums> Profile::from_sufficient_statistics(const ProfilePoint& point) {
  constexpr double kMostCancellation = 1e3;
  const SparsePattern& pattern = precision.slots().pattern();
  if (!knows_curvature() || parameters > 1 || rows.total_rows < kRowsForSufficientStatistics ||
      rows.total_rows * predictor.width() < 2 * pattern.size())
    return std::nullopt;
  // Half the weighted squares of the residuals over the noise are half the rows less the slope in the log noise.
  const double half_rows = problem.eta * at_origin_.value().rows / 2;
  const double gain = std::exp(-point.theta[0]);
  const double squares_at_origin = half_rows - at_origin_->d_parameters[0];
  BlockVectors both = BlockVectors::zeros(rows, 2);  // The slopes at the origin, and their change.
  both.add(0, gain, at_origin_->slopes);
  both.add(1, 1, times(rows, pattern, *point.curvature, point.mean));
  const Vector with_mean = inner_products(rows, both, point.mean);
  const double squares = gain * squares_at_origin + with_mean[0] + with_mean[1] / 2;
  // The levels' part of m'Hm is at most a few times the sum of the two others.
  const double of_shared = point.mean.shared.row(0).cwiseAbs().dot(
      pattern.multiply(point.curvature->shared.cwiseAbs(), point.mean.shared.cwiseAbs()).row(0));
  if (!rows.cluster.from_root([&] {
        return std::max({of_shared, with_mean[1], gain * squares_at_origin}) < kMostCancellation * squares;
      }))
    return std::nullopt;

  ProfileSums sums{.loss = at_origin_->loss - squares_at_origin + squares + half_rows * point.theta[0],
                   .rows = at_origin_->rows,
                   .d_parameters = Vector::Constant(1, half_rows - squares),
                   .parameter_curvature = Matrix::Constant(1, 1, squares),
                   .slopes = BlockVectors::zeros(rows, 2)};
  for (Index k = 0; k < 2; ++k) sums.slopes.add(0, 1, both, k);
  sums.slopes.add(1, -1, sums.slopes);
  return sums;
}

ProfileSums Profile::gaussian_sums(const ProfilePoint& point) {
  std::optional<ProfileSums> known = from_sufficient_statistics(point);
  return known ? std::move(*known) : pass(point, PassKind::gaussian);
}

}  // namespace lgm
