#include "profile/sandwich.hpp"

#include "core/linalg.hpp"
#include "profile/whole_posterior.hpp"

namespace lgm {
namespace {

/// For each weight, the highest and minus the lowest cluster of its rows, as two columns.
Matrix clusters_of_weights(const Profile& profile, ConstSpan theta, Index column) {
  Matrix ends = Matrix::Constant(profile.predictor.size(), 2, -kInfinity);
  profile.rows.each_chunk([&](Index first, Index end) {
    profile.rows.each_batch(first, end, theta,
                            [&](const Rows& rows, const ChunkedRows::Batch& batch, Index /*first_row*/) {
                              for (Index i = 0; i < rows.count(); ++i) {
                                const Eigen::RowVector2d own(rows.column(column)[i], -rows.column(column)[i]);
                                for (const Index weight : batch.design.weights_of(i))
                                  ends.row(weight) = ends.row(weight).cwiseMax(own);
                              }
                            });
  });
  profile.rows.cluster.maximum(entries(ends));
  return ends;
}

/// Whether no weight of a term, and no pair that its prior joins, has rows in two clusters.
bool is_nested(const PlacedTerm& term, const Matrix& ends) {
  if (term.fixed || term.gp || term.basis.is_dense || term.prior.is_implicit()) return false;
  return std::ranges::all_of(term.prior.penalties(), [&](const PenaltyEntry& entry) {
    for (Index first = term.weights.first; first < term.weights.first + term.weights.size; first += term.prior.block) {
      if (ends.row(first + entry.row).cwiseMax(ends.row(first + entry.column)).sum() > 0) return false;
    }
    return true;
  });
}

/// Each cluster's sum of its rows' slopes along each of the vectors. The last `parameters` vectors also take the slopes
/// in those.
ScoreWatcher cluster_scores(const ChunkedRows& all, const BlockVectors& vectors, Index parameters, Index column,
                            Index clusters) {
  const Index count = vectors.count();
  return {clusters * count,
          [=, &all, &vectors](const Rows& rows, const Design& design, const Matrix& slopes, Span sums) {
            const WeightFunctions& functions = all.functions;
            const auto slope_of = [&](Index i, Index weight) {
              return slopes(i, functions.count > 1 ? functions.of_weight[weight] : 0);
            };
            for (Index i = 0; i < rows.count(); ++i) {
              Eigen::Map<Vector> own(sums.data() + static_cast<Index>(rows.column(column)[i]) * count, count);
              for (Index j = 0; j < design.dense.cols(); ++j)
                own += slope_of(i, j) * design.dense(i, j) * vectors.shared.col(j);
              for (const double* value = design.values_of(i); const Index j : design.weights_of(i))
                own += slope_of(i, j) * *value++ *
                       (j < all.shared ? vectors.shared.col(j) : vectors.local.col(j - all.first_weight));
              own.tail(parameters) += slopes.row(i).segment(functions.count, parameters);
            }
          }};
}

/// The covariance of the errors along `vectors`. A term that is nested in the clusters is part of their noise, and its
/// slopes cancel against its prior's. Any other term's prior adds what it leaves uncertain.
Matrix meat_of(Profile& profile, const ProfileIterate& fitted, BlockVectors vectors, Index parameters, Index clusters) {
  const ChunkedRows& rows = profile.rows;
  const Index column = profile.model.schema().find_clusters().value();
  const ConstSpan theta = profile.latent_part(fitted.point.theta);
  const Matrix ends = clusters_of_weights(profile, theta, column);
  for (const PlacedTerm& term : profile.predictor.terms()) {
    if (!is_nested(term, ends)) continue;
    if (term.weights.first >= rows.shared) vectors.local.setZero();
    if (term.weights.first < rows.shared) vectors.shared.middleCols(term.weights.first, term.weights.size).setZero();
  }
  const SparsePrior::Scales scales = profile.prior.scales(theta);
  BlockVectors products = BlockVectors::zeros(rows, vectors.count());
  for (Index k = 0; k < vectors.count(); ++k)
    profile.prior.add_product(scales, {vectors.shared.row(k), vectors.local.row(k)}, 1, products, k);

  // The factors for a small sample are Stata's, and those of R's vcovCL.
  const auto groups = static_cast<double>(clusters);
  double factor = groups / (groups - 1);
  if (profile.is_gaussian() && profile.predictor.terms().size() == 1)
    factor *= (fitted.rows - 1) / std::max(fitted.rows - static_cast<double>(profile.predictor.size()), 1.0);
  const Vector scores = profile.watched(fitted.point, cluster_scores(rows, vectors, parameters, column, clusters));
  return factor * outer_square(Matrix(scores.reshaped(vectors.count(), clusters))) +
         inner_products(rows, vectors, products);
}

}  // namespace

void make_robust(Profile& profile, const ProfileIterate& fitted, const ProfileIterate& reported, FitMoments& moments) {
  constexpr double kRounding = 1e-12;
  const ChunkedRows& rows = profile.rows;
  const Schema& schema = profile.model.schema();
  const Index clusters = std::ssize(schema.columns[schema.find_clusters().value()].levels);
  const Index fixed = profile.predictor.fixed_size();
  const Index parameters = likelihood_of(profile.model.spec()).is_coupled ? profile.parameters : 0;

  // The fixed effects' rows of V, and then the slopes of the mean in the parameters.
  BlockVectors vectors = BlockVectors::zeros(rows, fixed + parameters);
  vectors.shared.topLeftCorner(fixed, fixed).setIdentity();
  profile.restore(reported.point);
  vectors = profile.precision.solve(vectors);
  for (Index k = 0; k < parameters; ++k) vectors.add(fixed + k, -1, reported.responses, 1 + k);
  Matrix joint = meat_of(profile, fitted, vectors, parameters, clusters);
  const Matrix whole = parameters > 0 ? gather_vectors(rows, vectors) : Matrix();
  if (!rows.cluster.is_root()) return;

  Matrix response;
  if (parameters > 0) {
    Matrix bread = Matrix::Identity(joint.rows(), joint.rows());
    bread.bottomRightCorner(parameters, parameters) = moments.theta_covariance.topLeftCorner(parameters, parameters);
    joint = congruence(bread, joint);
    moments.theta_covariance.topRows(parameters).setZero();
    moments.theta_covariance.leftCols(parameters).setZero();
    moments.theta_covariance.topLeftCorner(parameters, parameters) = joint.bottomRightCorner(parameters, parameters);
    // What the parameters' errors explain of the fixed effects' moves into the response, so that the rest is
    // independent.
    const Spectrum own = symmetric_spectrum(joint.bottomRightCorner(parameters, parameters));
    const Matrix regression = product(
        own.with_values((own.values.array() > kRounding * own.values.maxCoeff()).select(own.values.cwiseInverse(), 0)),
        joint.bottomLeftCorner(parameters, fixed));
    joint.topLeftCorner(fixed, fixed) -= product(joint.topRightCorner(fixed, parameters), regression);
    response = whole.bottomRows(parameters) +
               product(product(regression, invert(whole.topLeftCorner(fixed, fixed))), whole.topRows(fixed));
  }
  moments.set_spread(response, {}, profile.parameters);
  moments.clustered = {clusters, joint.topLeftCorner(fixed, fixed)};
  moments.set_fixed_covariance(profile.predictor, moments.clustered->of_weights);
  moments.fixed_dof.setConstant(static_cast<double>(clusters - 1));
}

}  // namespace lgm
