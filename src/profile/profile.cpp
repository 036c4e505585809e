#include "profile/profile.hpp"

#include "core/linalg.hpp"
#include "model/terms/glm.hpp"
#include "model/terms/inducing_basis.hpp"
#include "profile/level_covariance.hpp"

namespace lgm {

Profile::Profile(Cluster& cluster, const Model& of, const Problem& under, const Vector& theta, const ProfileData& data)
    : model(of),
      predictor(as_glm(of)->predictor()),
      problem(under),
      parameters(of.observation_size()),
      rows(cluster, predictor, of.schema(), latent_part(theta), data,
           of.spec().glm.posterior == PosteriorForm::solves || predictor.has_free_levels(),
           reads_rows_often(of, data.shard.blocks.rows)),
      penalties(PenaltyShare::of_terms(rows)),
      precision(rows, penalties, of.spec().glm.posterior),
      prior(rows, penalties, precision.slots().pattern()),
      theta_prior(of) {
  for (const PlacedTerm& term : predictor.fixed_terms()) {
    for (Index j = 0; j < term.weights.size; ++j) {
      if (term.fixed->wide_sd(j) == 0) continue;
      if (of.spec().has_jeffreys_prior()) jeffreys_weights.push_back(term.weights.first + j);
      if (of.spec().glm.maximizes_likelihood) held_weights.push_back(term.weights.first + j);
    }
  }
  // Beside other weights, each of them needs a vector of its own.
  constexpr Index kMostEntries = 20'000'000;
  const Index count = std::ssize(jeffreys_weights);
  if (count < predictor.size() && count * std::max(predictor.size(), rows.total_rows / 10) > kMostEntries)
    jeffreys_weights.clear();
  // Without a conditional variance, collapsed and joint are the same as elbo.
  if (!predictor.has_gp()) problem.loss.objective = Objective::elbo;
  is_gaussian_ = likelihood_of(of.spec()).is_gaussian() && problem.loss.objective == Objective::elbo;
  rows.use_slots(precision.slots());
}

double Profile::gain(const Vector& from, const Vector& to) const {
  const Spec& spec = model.spec();
  if (is_gaussian_) return std::exp(from[0] - to[0]);
  return spec.likelihood.name == "gamma" && !spec.has_several_functions() && !spec.data.is_censored() &&
                 problem.loss.objective == Objective::elbo
             ? std::exp(to[0] - from[0])
             : 1;
}

BlockVectors Profile::carried_mean(const ProfilePoint& point, const Vector& theta) const {
  BlockVectors mean = point.mean;
  for (const PlacedTerm& term : predictor.terms()) {
    if (!term.gp) continue;
    auto own = mean.shared.row(0).segment(term.weights.first, term.weights.size);
    own = term.gp->carried(term.theta.of(latent_part(point.theta)), term.theta.of(latent_part(theta)), own);
  }
  return mean;
}

ProfileSums Profile::pass(const ProfilePoint& point, PassKind kind, BlockVectors of_fixed,
                          const ScoreWatcher& watcher) {
  PassInput input{rows, precision,           covariance, kind == PassKind::start ? Refinements() : point.refinements,
                  {},   std::move(of_fixed), watcher};
  const Part of_levels = predictor.terms().back().theta;
  for (Index k = 0; input.refinements.has_free_levels && k < of_levels.size; ++k)
    input.level_slopes.push_back(prior.level_block(prior.slope(latent_part(point.theta), of_levels.first + k)));
  const Vector& prior_mean = predictor.fixed().prior_mean();
  std::optional<BlockVectors> shifted;
  if (!prior_mean.isZero(0)) shifted.emplace(point.mean).shared.leftCols(prior_mean.size()) += prior_mean.transpose();
  ProfileSums sums = sum_rows(input, model, problem, point.theta, shifted ? *shifted : point.mean, kind);
  ++passes;
  return sums;
}

/// For the fixed effects f, with V_ff = LL' and Z = L^-1 V_f., the other weights follow them by Z'L^-1. So a tilt y of
/// all the weights is the tilt L^-T Z y of the fixed effects.
ProfileSums Profile::tilted_pass(const ProfilePoint& point, PassKind kind, Vector& tilt) {
  const Index count = std::ssize(jeffreys_weights);
  // At the optimum the tilt moves each weight by under one sd. While V is far too large, it would throw the mean about.
  const auto limit = [&](double squared_move) {
    tilt /= std::sqrt(std::max(1.0, squared_move / static_cast<double>(count)));
  };
  if (count == predictor.size()) {
    ProfileSums sums = pass(point, kind);
    tilt = sums.tilt.shared.row(0);
    limit(tilt.dot(precision.solve(sums.tilt).shared.row(0)));
    return sums;
  }
  BlockVectors z = BlockVectors::zeros(rows, count);
  for (Index k = 0; k < count; ++k) z.shared(k, jeffreys_weights[k]) = 1;
  z = precision.solve(z);
  const std::optional<Matrix> lower = cholesky(z.shared(Eigen::indexing::all, jeffreys_weights));
  const Matrix inverse = lower ? invert_lower(*lower) : Matrix::Zero(count, count);
  z = {inverse.lazyProduct(z.shared), inverse.lazyProduct(z.local)};
  ProfileSums sums = pass(point, kind, z);
  tilt.setZero(predictor.fixed_size());
  const Vector move = inner_products(rows, z, sums.tilt);
  tilt(jeffreys_weights) = inner_product(inverse, move);
  limit(move.squaredNorm());
  return sums;
}

/// Jeffreys' prior moves a mean by about 1 / (2 sqrt(H)) of its sd. A reference level has no weight of its own, and
/// shows in the variances of the others. The prior has a false mode where a far row is not yet fitted, so it waits for
/// q to settle, unless a weight is running away.
bool Profile::has_weak_weights(const ProfileIterate& iterate) const {
  constexpr double kSettled = 0.003;
  const bool is_settled = iterate.remaining_in_q < kSettled + problem.tolerance + resolution(iterate.point.refinements);
  constexpr double kAmpleCurvature = 400;
  constexpr double kLargeVariance = 1;
  return std::ranges::any_of(jeffreys_weights, [&](Index j) {
    const Index at = precision.slots().pattern().starts[j + 1] - 1;
    return (is_settled && iterate.best_curvature->shared[at] < kAmpleCurvature) ||
           covariance.values[at] > kLargeVariance;
  });
}

double Profile::resolution(const Refinements& refinements) const {
  const auto levels = static_cast<double>(predictor.terms().back().prior.copies);
  return (refinements.has_free_levels ? 1e-3 + 1e-5 * levels : 0) +
         (precision.solved_starts().empty() ? 0 : 1 + 1e-5 * levels);
}

ProfileIterate Profile::matched(const ProfileIterate& fitted) {
  if (!factorize(fitted.point)) return fitted;
  Trial trial = evaluate(fitted.point, PassKind::response);
  trial.iterate.point.curvature = std::make_shared<BlockValues>(trial.sums.curvature);
  if (!factorize(trial.iterate.point)) return fitted;
  ProfileIterate found = differentiate(std::move(trial));
  return std::isfinite(found.objective()) ? found : fitted;
}

ProfileIterate Profile::at_mean(ProfilePoint point) {
  if (knows_curvature()) point.curvature = known_curvature(point);
  const Index before = passes;
  ProfileSums sums = knows_curvature() ? gaussian_sums(point) : pass(point, PassKind::start);
  passes = before + 1;
  if (!knows_curvature()) point.curvature = std::make_shared<BlockValues>(std::move(sums.curvature));
  return {.point = point,
          .loss = sums.loss,
          .rows = sums.rows,
          .slopes = {sums.slopes.shared.topRows(1), sums.slopes.local.topRows(1)},
          .best_curvature = point.curvature};
}

/// Where the groupings are independent, a weight's variance is the reciprocal of its precision.
bool Profile::nearly_factorizes(const ProfileIterate& iterate) const {
  constexpr double kMostMeanExcess = 0.02;
  constexpr double kLargeExcess = 0.25;
  constexpr double kMostShareWithLarge = 0.002;
  if (precision.forms_schur() || !std::isfinite(iterate.loss)) return false;
  const Eigen::ArrayXd excess = precision.shared_diagonal()
                                    .cwiseProduct(precision.probed().value().probed_variances())
                                    .tail(rows.shared - precision.solved_starts()[0])
                                    .array() -
                                1;
  return excess.mean() < kMostMeanExcess && (excess > kLargeExcess).cast<double>().mean() < kMostShareWithLarge;
}

void Profile::restore(const ProfilePoint& point) {
  if (inverted_.curvature == point.curvature && inverted_.theta == point.theta) return;
  if (!factorize(point)) throw std::runtime_error("the precision matrix is not positive definite.");
  covariance = precision.shared_covariance();
  inverted_ = {point.theta, {}, point.curvature};
}

bool Profile::factorize(const ProfilePoint& point) {
  inverted_ = {};
  const std::optional<double> found =
      precision.factorize(prior.values(prior.scales(latent_part(point.theta))), point.curvature);
  log_determinant_ = found.value_or(kNaN);
  return found.has_value();
}

/// A huge precision takes a weight's spread away. Its log is then a term of log det P, and is swapped for that of the
/// weight's prior, so that the two determinants of the KL are those of the other weights.
void Profile::hold_weights(const ProfilePoint& point) {
  constexpr double kHuge = 1e24;
  PriorValues values = prior.values(prior.scales(latent_part(point.theta)));
  double swap = 0;
  for (const Index j : held_weights) {
    double& own = values.shared[precision.slots().pattern().starts[j + 1] - 1];
    swap += std::log(own / kHuge);
    own = kHuge;
  }
  log_determinant_ = precision.factorize(std::move(values), point.curvature).value_or(kNaN) + swap;
}

Vector Profile::watched(const ProfilePoint& point, const ScoreWatcher& watcher) {
  restore(point);
  if (!held_weights.empty()) {
    hold_weights(point);
    covariance = precision.shared_covariance();
    inverted_ = {};
  }
  ProfilePoint plain = point;
  plain.refinements.has_jeffreys_prior = false;
  return pass(plain, PassKind::whole, {}, watcher).watched;
}

double Profile::log_likelihood(const ProfileIterate& at) const {
  const Vector& theta = at.point.theta;
  double of_priors = theta_prior.penalty(theta);
  for (const PlacedTerm& term : predictor.fixed_terms()) {
    for (Index j = 0; !held_weights.empty() && j < term.weights.size; ++j) {
      if (term.fixed->wide_sd(j) > 0)
        of_priors += square(at.point.mean.shared(0, term.weights.first + j) / term.fixed->wide_sd(j)) / 2;
    }
  }
  return of_priors - at.objective() - at.rows * model.observation({.theta = theta}).warp().log_scale();
}

/// KL = (tr(QV) + m'Qm - M - log det Q - log det V) / 2.
Profile::Trial Profile::evaluate(ProfilePoint point, PassKind kind) {
  if (!held_weights.empty()) hold_weights(point);
  covariance = precision.shared_covariance();
  inverted_ = {point.theta, {}, point.curvature};
  Trial trial;
  ProfileSums& sums = trial.sums;
  if (point.refinements.has_jeffreys_prior) {
    sums = tilted_pass(point, kind, trial.tilt);
  } else {
    sums = is_gaussian_ ? gaussian_sums(point) : pass(point, kind);
  }
  if (is_gaussian_) sums.level_covariance = level_moments(rows, level_covariances(rows, precision, covariance));
  if (point.push.size() > 0) trial.tilt = point.push;
  const SparsePrior::Scales scales = prior.scales(latent_part(point.theta));
  trial.second_moments = prior.traces(covariance, sums.level_covariance);
  const auto size = static_cast<double>(predictor.size() - std::ssize(held_weights));
  if (is_gaussian_) {
    // The rows' variances add tr(HV) / 2 to the loss, and tr(HV) = M - tr(QV). The first parameter is the log noise.
    const double half_trace = (size - SparsePrior::weigh(scales, trial.second_moments)) / 2;
    sums.loss += half_trace;
    sums.d_parameters[0] -= half_trace;
  }
  if (rows.effects > 0) trial.squares = level_squares(rows, point.mean, 0);
  const SparsePrior::ByPenalty of_mean = prior.quadratics(scales, point.mean, 0, trial.squares);
  for (std::size_t t = 0; t < of_mean.size(); ++t) trial.second_moments[t] += of_mean[t];
  const double divergence =
      (SparsePrior::weigh(scales, trial.second_moments) - size - scales.log_determinant + log_determinant_) / 2 +
      theta_prior.penalty(point.theta);
  // The held weights still take Newton's steps, which need the whole precision.
  if (!held_weights.empty() && !factorize(point)) sums.loss = kInfinity;
  // Ranks on different CPUs could round differently, and must still take the same branches.
  const Vector agreed = rows.cluster.from_root([&]() -> Vector { return Eigen::Vector2d(sums.loss, divergence); });
  trial.iterate = {.point = std::move(point),
                   .loss = std::isfinite(agreed.sum()) ? agreed[0] : kInfinity,
                   .divergence = agreed[1],
                   .rows = sums.rows};
  return trial;
}

/// The gain is tr((V dH)^2) / 4. This has only the terms of the diagonal, since the selected inverse cannot give the
/// rest.
double Profile::remaining_in_covariance(const BlockValues& present, const BlockValues& best) const {
  const double sum = rows.over_levels(1, [&](Index level, auto block, Span sums) {
    for (Index i = 0; i < block.size; ++i) {
      const Index at = rows.block_start(level) + block.at(i, i);
      const double now = present.local_scale * present.local.data()[at];
      sums[0] += square((best.local_scale * best.local.data()[at] - now) /
                        (now + precision.level_prior(level)[block.at(i, i)]));
    }
  })[0];
  const Vector changes = precision.slots().pattern().diagonal(best.shared - present.shared);
  return (sum + changes.cwiseQuotient(precision.shared_diagonal()).squaredNorm()) / 4;
}

/// With the inducing values held fixed, the gradient in k(Z, Z) is -L^-T C L^-1 / 2 for
/// C = mg' + gm' + mm' + I - V - 2 sum (d loss / d s) aa', where g is A'g. That uses VH = I - V, as at the best q.
Vector Profile::kernel_gradient(const ProfileIterate& iterate, const ProfileSums& sums) const {
  Vector gradient = sums.through_rows;
  for (Index number = 0; const PlacedTerm& term : predictor.terms()) {
    if (!term.gp) continue;
    const auto [first, size] = term.weights;
    const Vector mean = iterate.point.mean.shared.row(0).segment(first, size);
    const Vector slope = iterate.slopes.shared.row(0).segment(first, size);
    Matrix c = mean * (mean + slope).transpose() + slope * mean.transpose() - sums.conditional_squares[number++] -
               precision.slots().corner(entries(covariance.by_slot), first + size).bottomRightCorner(size, size);
    c.diagonal().array() += 1;
    gradient.segment(term.theta.first, term.theta.size) +=
        term.gp->factor_gradient(term.theta.of(latent_part(iterate.point.theta)), c);
  }
  return gradient;
}

/// This is the average information of Gilmour, Thompson and Cullis (1995). A parameter of the observation pulls on the
/// weights by r = A' dg/dphi, and one of the prior by r = dQ/dtheta m. The information is its value if the weights
/// stood still, less r_j' P^-1 r_k / 2.
ProfileIterate Profile::differentiate(Trial trial) {
  constexpr double kSolveTolerance = 1e-3;
  ProfileIterate& iterate = trial.iterate;
  ProfileSums& sums = trial.sums;
  const ProfilePoint& point = iterate.point;
  const ConstSpan theta = latent_part(point.theta);
  const Index count = point.theta.size();
  const bool is_free = point.refinements.has_free_levels;
  const Part of_levels = predictor.terms().back().theta;
  // The entries of theta for which the pass has found a pull.
  std::vector<Index> pulled(parameters + (is_free ? of_levels.size : 0));
  for (Index k = 0; k < std::ssize(pulled); ++k) pulled[k] = k + (k < parameters ? 0 : of_levels.first);
  if (is_free || likelihood_of(model.spec()).is_coupled) iterate.coupled = pulled;
  iterate.tilt = std::move(trial.tilt);
  sums.slopes.shared.row(0).head(iterate.tilt.size()) += iterate.tilt;
  const Index kept = 1 + std::ssize(iterate.coupled);
  iterate.slopes = {sums.slopes.shared.topRows(kept), sums.slopes.local.topRows(kept)};
  iterate.best_curvature = is_gaussian_ ? point.curvature : std::make_shared<BlockValues>(std::move(sums.curvature));

  // The first vector is the gradient in the mean, and the pulls follow it.
  BlockVectors pulls = BlockVectors::zeros(rows, 1 + count);
  pulls.add(0, 1, sums.slopes);
  for (Index k = 0; k < std::ssize(pulled); ++k) pulls.add(1 + pulled[k], 1, sums.slopes, 1 + k);
  sums.slopes = {};
  const SparsePrior::Scales scales = prior.scales(theta);
  std::vector<SparsePrior::Scales> slopes;
  for (Index k = 0; k < std::ssize(theta); ++k) slopes.push_back(prior.slope(theta, k));
  std::vector<SparsePrior::Product> products{{&scales, 1, 0}};
  for (Index k = 0; k < std::ssize(theta); ++k) products.push_back({&slopes[k], 1, 1 + parameters + k});
  prior.add_products(products, point.mean, pulls);
  for (const PlacedTerm& term : predictor.terms()) {
    const auto [first, size] = term.weights;
    if (term.gp)
      pulls.shared.block(1 + parameters + term.theta.first, first, term.theta.size, size) =
          term.gp->pulls(term.theta.of(theta), point.mean.shared.row(0).segment(first, size));
  }
  iterate.responses = precision.solve(pulls, kSolveTolerance);
  const Matrix through_weights = inner_products(rows, pulls, iterate.responses);
  const double in_covariance = is_gaussian_ ? 0 : remaining_in_covariance(*point.curvature, *iterate.best_curvature);

  // These second moments of free-form levels give the Hessian in their variances, which vanishes at a boundary.
  if (is_free)
    trial.squares += sums.level_covariance + sums.own_moments -
                     static_cast<double>(predictor.terms().back().prior.copies) * invert(precision.level_prior());
  const Matrix among_pulls = prior.pull_products(theta, slopes, point.mean, trial.squares);

  // The first row has what remains in q and the gradient, and the rest is the information.
  const Matrix agreed = rows.cluster.from_root([&] {
    Matrix all = -through_weights / 2;
    // A coupled entry has its exact curvature, of which the mean's response takes the whole.
    for (const Index k : iterate.coupled) {
      all.row(1 + k) = -through_weights.row(1 + k);
      all.col(1 + k) = -through_weights.col(1 + k);
    }
    auto information = all.bottomRightCorner(count, count);
    information(pulled, pulled) += sums.parameter_curvature;
    information.bottomRightCorner(count - parameters, count - parameters) += among_pulls / 2;
    all(0, 0) = std::max(through_weights(0, 0), 0.0) / 2 + in_covariance;

    all.row(0).segment(1, parameters) = sums.d_parameters;
    for (Index k = 0; k < std::ssize(theta); ++k)
      all(0, 1 + parameters + k) =
          (SparsePrior::weigh(slopes[k], trial.second_moments) - slopes[k].log_determinant) / 2;
    if (predictor.has_gp()) all.row(0).tail(count - parameters) += kernel_gradient(iterate, sums);
    for (Index k = 0; const Index entry : iterate.coupled)
      all(0, 1 + entry) += sums.idle_gradient[k++] - through_weights(0, 1 + entry);
    const ThetaPrior::Slopes of_prior = theta_prior.slopes(point.theta);
    all.row(0).tail(count) += of_prior.gradient;
    information.diagonal() += of_prior.curvature;
    return all;
  });
  iterate.remaining_in_q = agreed(0, 0);
  iterate.rounding = rows.cluster.from_root([&] {
    return std::numeric_limits<double>::epsilon() *
           precision.shared_diagonal().dot(precision.slots().pattern().diagonal(covariance.values).cwiseAbs());
  });
  iterate.has_weak_weights =
      !jeffreys_weights.empty() && rows.cluster.from_root([&] { return has_weak_weights(iterate); });
  iterate.nearly_factorizes = precision.probed() && rows.cluster.from_root([&] { return nearly_factorizes(iterate); });
  iterate.gradient = agreed.row(0).tail(count);
  const Matrix information = agreed.bottomRightCorner(count, count);
  iterate.information = (information + information.transpose()) / 2;
  if (!agreed.allFinite()) iterate.loss = kInfinity;
  return std::move(iterate);
}

}  // namespace lgm
