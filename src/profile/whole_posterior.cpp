#include "profile/whole_posterior.hpp"
#include "cluster/parcels.hpp"
#include "profile/level_covariance.hpp"

namespace lgm {

BlockVectors own_part(const ChunkedRows& rows, const Matrix& whole) {
  return {whole.leftCols(rows.shared), whole.middleCols(rows.first_weight, rows.own_weights())};
}

Matrix gather_vectors(const ChunkedRows& rows, const BlockVectors& vectors) {
  Matrix whole(vectors.count(), rows.cluster.is_root() ? rows.predictor.size() : 0);
  if (rows.cluster.is_root()) whole.leftCols(rows.shared) = vectors.shared;
  gather_to_root(rows.cluster, entries(vectors.local),
                 entries(whole).subspan(std::min(vectors.shared.size(), whole.size())));
  return whole;
}

FitMoments gather_variances(const Profile& profile, const Vector& theta) {
  const ChunkedRows& rows = profile.rows;
  const LinearPredictor& predictor = profile.predictor;
  const SparsePrior::Scales scales = profile.prior.scales(profile.latent_part(theta));
  const Index width = FitMoments::band_width(predictor);
  // A column for each of this rank's weights, with its part of the band and then its entry of QV.
  const Matrix blocks = level_covariances(rows, profile.precision, profile.covariance);
  BlockVectors parts = BlockVectors::zeros(rows, width + 1);
  Matrix& own = parts.local;
  rows.each_level(0, rows.own_levels(), {}, [&](Index level, auto block, Span /*sums*/) {
    const Index first = rows.first_weights[level];
    each_in_block(block, [&](Index i, Index j) {
      const double v = blocks(first * rows.band + block.at(i, j));
      if (i - j < width) own(i - j, first + i) = v;
      const double product = profile.precision.level_prior(level)[block.at(i, j)] * v;
      own(width, first + i) += product;
      if (j != i) own(width, first + j) += product;
    });
  });
  Matrix whole = gather_vectors(rows, parts);
  const Vector shrinkage = profile.prior.shrinkage(scales, profile.covariance);
  if (!rows.cluster.is_root()) return {};
  profile.precision.slots().pattern().each([&](Index row, Index column, Index at) {
    if (row - column < width) whole(row - column, row) = profile.covariance.values[at];
  });
  whole.row(width).head(rows.shared) = shrinkage;
  return FitMoments::of(predictor, whole.topRows(width), whole.row(width));
}

}  // namespace lgm
