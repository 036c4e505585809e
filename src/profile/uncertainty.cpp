#include "profile/uncertainty.hpp"

#include "core/linalg.hpp"
#include "model/terms/components.hpp"
#include "profile/sandwich.hpp"
#include "profile/theta_scan.hpp"
#include "profile/whole_posterior.hpp"

namespace lgm {
namespace {

/// The inverse of the information among the entries of theta that the data determine locally.
Matrix covariance_of_theta(const Matrix& information, const ParameterBounds& bounds, const Vector& drift) {
  constexpr double kLeastInformation = 1e-8;
  std::vector<Index> free;
  for (Index k = 0; k < drift.size(); ++k) {
    if (bounds.scale[k] > 0 && drift[k] == 0) free.push_back(k);
  }
  Matrix covariance = Matrix::Zero(drift.size(), drift.size());
  if (free.empty()) return covariance;
  const Spectrum spectrum = symmetric_spectrum(information(free, free));
  // Short of the optimum, a nearly flat direction may bend down. It is then no less known than if it bent up as much.
  covariance(free, free) = spectrum.with_values(spectrum.values.cwiseAbs().cwiseMax(kLeastInformation).cwiseInverse());
  return covariance;
}

/// Where the objective is flat, a long step means nothing. An entry tends to a boundary only if it has moved that way.
/// Very near the boundary its step is mere rounding, so one that has come far and has no information left counts too.
Vector drift_of_theta(const Profile& profile, const Newton& optimizer, const Matrix& information) {
  constexpr double kLeastTravel = 0.5;
  constexpr double kLongTravel = 2;
  constexpr double kNoInformation = 1e-5;
  const Vector start = profile.predictor.start();
  Vector drift = optimizer.theta_step().drift;
  for (Index j = 0, k = drift.size() - start.size(); j < start.size(); ++j, ++k) {
    const double travel = optimizer.present().value().point.theta[k] - start[j];
    if (travel * drift[k] <= kLeastTravel) drift[k] = 0;
    if (optimizer.bounds().scale[k] > 0 && std::abs(travel) > kLongTravel && information(k, k) < kNoInformation)
      drift[k] = std::copysign(1.0, travel);
  }
  return drift;
}

/// Theta's covariance and drift from the curvature at the optimiser's point. `information` gets that curvature, and
/// `matched` the point with the moments of any free-form levels.
ThetaUncertainty local_uncertainty(Profile& profile, Newton& optimizer, const ProfileIterate& matched,
                                   Matrix& information) {
  // Until the gain is small, a long step means only that the optimum is far.
  constexpr double kMostRemaining = 0.01;
  const bool is_near = optimizer.theta_step().remaining < kMostRemaining;
  information = (is_near ? optimizer.observed_information() : std::nullopt).value_or(matched.information);
  return profile.rows.cluster.from_root([&] {
    const Vector drift =
        drift_of_theta(profile, optimizer, optimizer.present().value().information) * (is_near ? 1 : 0);
    return ThetaUncertainty{covariance_of_theta(information, optimizer.bounds(), drift), drift};
  });
}

/// Satterthwaite's degrees of freedom of each c'w, where z = Vc.
Vector dof_of(const Profile& profile, const Vector& theta, const BlockVectors& z, const Vector& variances,
              const ThetaUncertainty& uncertainty) {
  const SparsePrior::Scales scales = profile.prior.scales(profile.latent_part(theta));
  std::vector<SparsePrior::Scales> slopes;
  for (Index k = profile.parameters; k < theta.size(); ++k)
    slopes.push_back(profile.prior.slope(profile.latent_part(theta), k - profile.parameters));
  Vector dof = Vector::Constant(z.count(), kInfinity);
  for (Index k = 0; theta.size() > 0 && k < z.count(); ++k) {
    const SparsePrior::ByPenalty quadratics =
        profile.prior.quadratics(scales, z, k, profile.rows.effects > 0 ? level_squares(profile.rows, z, k) : Matrix());
    const Vector of_slopes =
        Vector::NullaryExpr(std::ssize(slopes), [&](Index j) { return SparsePrior::weigh(slopes[j], quadratics); });
    dof[k] = uncertainty.dof(profile.model.spec(), variances[k], SparsePrior::weigh(scales, quadratics), of_slopes);
  }
  return dof;
}

/// The coefficients' covariance and degrees of freedom, by a solve for each.
void add_fixed_effects(const Profile& profile, const Vector& theta, FitMoments& moments) {
  const LinearPredictor& predictor = profile.predictor;
  const Index at_a_time = predictor.size() <= FitMoments::kMostForCovariance ? 256 : 8;
  const std::vector<Index> reported = predictor.reported();
  const Index count = std::ssize(reported);
  // Beyond that many, only the intercept needs more than its own weight's variance.
  const Index solved = count <= FitMoments::kMostForCovariance ? count : 1;
  moments.fixed_covariance.resize(count, solved == count ? count : 0);
  moments.fixed_sds.conservativeResize(count);
  moments.fixed_dof.setConstant(count, kInfinity);
  for (Index first = 0; first < solved; first += at_a_time) {
    heed_stop();
    BlockVectors contrasts = BlockVectors::zeros(profile.rows, std::min(at_a_time, solved - first));
    for (Index k = 0; k < contrasts.count(); ++k) {
      const Index weight = reported[first + k];
      const PlacedTerm& term = *std::ranges::find_if(
          predictor.terms(), [&](const PlacedTerm& each) { return weight < each.weights.first + each.weights.size; });
      contrasts.shared.row(k).segment(term.weights.first, term.weights.size) =
          term.fixed->contrast(weight - term.weights.first);
    }
    const BlockVectors z = profile.precision.solve(contrasts);
    const Matrix columns =
        predictor.coefficients(z.shared.leftCols(predictor.fixed_size()).transpose())(reported, Eigen::indexing::all);
    if (solved == count) moments.fixed_covariance.middleCols(first, z.count()) = columns;
    const Vector variances = columns.middleRows(first, z.count()).diagonal();
    moments.fixed_sds.segment(first, z.count()) = variances.cwiseSqrt();
    moments.fixed_dof.segment(first, z.count()) = dof_of(profile, theta, z, variances, moments);
  }
  if (solved == count) mirror_lower(moments.fixed_covariance);
}

/// The effects of a grouping with few levels have t distributions too.
void add_level_dof(const Profile& profile, const Vector& theta, FitMoments& moments) {
  constexpr Index kMostEffects = 100;
  constexpr Index kMostWeights = 2000;
  const Index size = profile.predictor.size();
  for (const PlacedTerm& term : profile.predictor.terms()) {
    if (term.kind != Term::Kind::random || term.weights.size > kMostEffects || size > kMostWeights) continue;
    const Index effects = term.to_units.rows();
    Matrix whole = Matrix::Zero(term.weights.size, size);
    for (Index j = 0; j < whole.rows(); j += effects)
      whole.block(j, term.weights.first + j, effects, effects) = term.to_units;
    const BlockVectors contrasts = own_part(profile.rows, whole);
    const BlockVectors z = profile.precision.solve(contrasts);
    if (!moments.effect_dof) moments.effect_dof = Vector::Constant(size, kInfinity);
    moments.effect_dof->segment(term.weights.first, term.weights.size) =
        dof_of(profile, theta, z, inner_products(profile.rows, contrasts, z).diagonal(), moments);
  }
}

/// `at` is the point to report for the optimiser's `fitted` one.
FitMoments moments_at(Profile& profile, const ProfileIterate& fitted, const ProfileIterate& at,
                      const ThetaUncertainty& uncertainty, const Matrix& tails = {}) {
  constexpr double kNegligibleShare = 1e-8;
  profile.restore(at.point);
  FitMoments moments = gather_variances(profile, at.point.theta);
  static_cast<ThetaUncertainty&>(moments) = uncertainty;
  moments.is_propagated = !profile.model.spec().needs_dense_posterior();
  const bool is_coupled = likelihood_of(profile.model.spec()).is_coupled;
  const Index count = moments.is_propagated ? at.point.theta.size() : (is_coupled ? profile.parameters : 0);
  const Matrix responses = gather_vectors(profile.rows, at.responses);
  if (profile.rows.cluster.is_root()) {
    moments.set_spread(-responses.middleRows(1, count), tails, profile.parameters);
    const Vector added = moments.spread.colwise().squaredNorm();
    if (count > 0 && !is_coupled && (added.array() <= kNegligibleShare * moments.variances.array()).all())
      moments.set_spread({}, tails, profile.parameters);
  }
  add_fixed_effects(profile, at.point.theta, moments);
  add_level_dof(profile, at.point.theta, moments);
  if (!profile.model.spec().glm.cluster.empty()) make_robust(profile, fitted, at, moments);
  return moments;
}

/// The fixed effects that Newton's steps towards the likelihood's maximum go on moving, since that lies at infinity.
/// The steps are taken only if Jeffreys' prior holds some weight back by much.
std::optional<Vector> find_separated(Profile& profile, const ProfileIterate& fitted) {
  constexpr double kLeastPull = 0.3;
  constexpr int kSteps = 5;
  constexpr double kLeastStep = 0.3;
  if (fitted.tilt.size() == 0) return std::nullopt;
  BlockVectors gradient = BlockVectors::zeros(profile.rows, 1);
  gradient.shared.row(0).head(fitted.tilt.size()) = fitted.tilt;
  profile.restore(fitted.point);
  BlockVectors step = profile.precision.solve(gradient);
  if (profile.rows.cluster.from_root([&] { return step.shared.row(0).dot(gradient.shared.row(0)) < kLeastPull; }))
    return std::nullopt;
  ProfilePoint point{fitted.point.theta, fitted.point.mean};
  for (int steps = 0; steps < kSteps; ++steps) {
    ProfileIterate at = profile.at_mean(point);
    if (!std::isfinite(at.loss) || !profile.factorize(at.point)) break;
    profile.prior.add_product(profile.prior.scales(profile.latent_part(point.theta)), point.mean, 1, at.slopes, 0);
    step = profile.precision.solve(at.slopes);
    point.mean.add(0, -1, step);
  }
  Vector is_separated = Vector::Zero(profile.predictor.fixed_size());
  for (const Index j : profile.jeffreys_weights) {
    const double travel = std::abs(point.mean.shared(0, j) - fitted.point.mean.shared(0, j));
    is_separated[j] = std::abs(step.shared(0, j)) > kLeastStep && travel > kSteps * kLeastStep ? 1 : 0;
  }
  return is_separated;
}

/// The likelihood levels off where a further function's zeros or overdispersion vanish, so its coefficients have a long
/// tail that q ignores. So have those of nearly separated rows. Their true covariance with the weights is the mean's
/// response to a push, with V refitted too (Giordano, Broderick and Jordan 2018). Returns S, for which S'S is what that
/// adds to V. It is empty if there is no such tail.
Matrix find_tails(Profile& profile, Newton& optimizer) {
  constexpr double kLeastSd = 0.5;
  constexpr Index kMostWork = 100'000;
  const LinearPredictor& predictor = profile.predictor;
  const Spec& spec = profile.model.spec();
  const bool is_plain =
      predictor.terms().size() == 1 && optimizer.present().value().point.refinements.has_jeffreys_prior;
  const bool can_vanish = likelihood_of(spec).is_discrete() || !spec.likelihood.formula_zero.empty();
  if (!is_plain && (parameter_functions(spec).empty() || !can_vanish)) return {};
  profile.restore(optimizer.present().value().point);
  const Vector sds =
      profile.precision.slots().pattern().diagonal(profile.covariance.values).head(predictor.fixed_size()).cwiseSqrt();
  std::vector<Index> skewed;
  for (Index j = is_plain ? 0 : predictor.fixed().size(); j < sds.size(); ++j) {
    if (sds[j] > kLeastSd) skewed.push_back(j);
  }
  const Index count = std::ssize(skewed);
  if (count == 0 || count * (profile.rows.total_rows + predictor.size()) > kMostWork) return {};

  const Matrix units = Matrix::Identity(sds.size(), predictor.size())(skewed, Eigen::indexing::all);
  const Matrix own = gather_vectors(profile.rows, profile.precision.solve(own_part(profile.rows, units)));
  Matrix added = profile.rows.cluster.from_root([&] { return Matrix(-own); });
  for (Index k = 0; k < count; ++k) {
    // Pushes that move a normal by half its sd each way also reach into the tail.
    const Vector push = Vector::Unit(sds.size(), skewed[k]) / (2 * sds[skewed[k]]);
    const std::optional<Vector> below = optimizer.pushed_mean(push);
    const std::optional<Vector> above = optimizer.pushed_mean(-push);
    if (!below || !above) return {};
    added.row(k) += sds[skewed[k]] * (*above - *below);
  }
  // Only the directions in which the variance clearly grows are free of the fits' own errors.
  const Vector scales = sds(skewed).cwiseInverse();
  const Matrix among = scales.asDiagonal() * added(Eigen::indexing::all, skewed) * scales.asDiagonal();
  const Spectrum spectrum = symmetric_spectrum((among + among.transpose()) / 2);
  const Vector roots = (spectrum.values.array() > 0.1).select(spectrum.values.cwiseAbs().cwiseSqrt().cwiseInverse(), 0);
  return product(roots.asDiagonal() * spectrum.vectors.transpose() * scales.asDiagonal(), added);
}

/// Whether to scan an entry whose standard error at the mode is `error`. A scan costs some fifty passes and factors,
/// which a larger model spends only where the mode is more misleading.
bool is_worth_scanning(const Profile& profile, Index entry, double error) {
  if (profile.theta_prior.component_of(entry)) return true;
  const auto rows = static_cast<double>(profile.rows.total_rows);
  double work = (rows + 10 * static_cast<double>(profile.predictor.size())) *
                    static_cast<double>(profile.cost_of_row()) *
                    (1 + static_cast<double>(profile.predictor.width()) / 10) +
                profile.precision.flops() / 1000;
  for (const PlacedTerm& term : profile.predictor.terms()) {
    if (term.prior.is_full && term.theta.size > 1) work += std::pow(term.prior.block, 3) / 25;
  }
  const PlacedTerm* owner = term_of_entry(profile, entry);
  if (owner == nullptr) {
    // Alone, a log noise has the variance 2 / n. Far more than that means that a term competes with it.
    const bool is_contested = profile.is_gaussian() && profile.predictor.start().size() > 0 && square(error) * rows > 5;
    if (std::isfinite(error) ? !is_contested : work > 1e5) return false;
  } else if (owner->kind != Term::Kind::random) {
    const std::vector<Component> own = owner->prior.components(entries(owner->prior.start), 1);
    if (owner->fixed || owner->gp || std::ranges::none_of(own, &Component::is_estimate)) return false;
  }
  return profile.precision.solved_starts().empty() && ((error > 0.12 && work < 1e5) || (error > 0.5 && work < 3e6));
}

/// A noise that may well be 0 has a flat profile below its mode, so the curvature there says little of how large it can
/// be. This gives it the variance 2 / n of a chi-squared with the same upper limit: n (d + e^-d - 1) = 3.84 at the
/// distance d.
void narrow_to_limit(ThetaUncertainty& found, double reach) {
  constexpr double kChiSquaredAt95 = 3.8414588;
  // Below the first, the curvature serves. Beyond the second, the summary says that the noise is not identified.
  if (found.theta_covariance(0, 0) < 0.5 || found.theta_covariance(0, 0) > 400) return;
  const double share = std::sqrt(2 * (reach + std::expm1(-reach)) / kChiSquaredAt95 / found.theta_covariance(0, 0));
  if (!(share < 1)) return;
  found.theta_covariance.row(0) *= share;
  found.theta_covariance.col(0) *= share;
}

}  // namespace

FitMoments gather_moments(Profile& profile, Newton& optimizer) {
  Matrix information;
  const ProfileIterate& present = optimizer.present().value();
  const Index passes = profile.passes;
  FitMoments moments =
      moments_at(profile, present, present, local_uncertainty(profile, optimizer, present, information));
  profile.passes = passes;  // How often a run is saved must not show in its trajectory.
  return moments;
}

/// The entries that are integrated each have the variance that their scan found, and the others follow them.
ReportedFit report_fit(Profile& profile, const Newton& fitted) {
  const Index passes = profile.passes;
  const ProfileIterate& mode = fitted.present().value();
  const auto matched = [&](const ProfileIterate& at) {
    return at.point.refinements.has_free_levels ? profile.matched(at) : at;
  };
  Newton optimizer = fitted;
  ProfileIterate reported = matched(mode);
  Matrix information;
  ThetaUncertainty found = local_uncertainty(profile, optimizer, reported, information);

  const Index count = mode.point.theta.size();
  Vector estimates = mode.point.theta;
  Vector effective = estimates;
  Vector variances = Vector::Zero(count);
  Vector unabsorbed = Vector::Zero(count);
  std::vector<Index> integrated;
  double rises = 0;
  for (Index k = 0; k < count; ++k) {
    const double error = found.theta_drift[k] != 0 ? kInfinity : std::sqrt(found.theta_covariance(k, k));
    if (fitted.bounds().scale[k] == 0 || !is_worth_scanning(profile, k, error)) continue;
    const ThetaScan scan = scan_theta(profile, fitted, k, error, found.theta_drift[k]);
    // If 0 is as good as a mode that is far from it, the entry lies on a ridge where other terms take up its variance.
    constexpr double kFarFromZero = -1.5;
    if (std::isinf(scan.estimate) && std::isfinite(error) &&
        mode.point.theta[k] - profile.predictor.start()[k - profile.parameters] > kFarFromZero)
      continue;
    if (!found.limits) found.limits = Matrix::Constant(count, 2 * count, kNaN);
    found.limits->middleCols(2 * k, 2) << scan.lower, scan.upper;
    if (!scan.is_integrated || profile.model.spec().glm.maximizes_likelihood) continue;
    integrated.push_back(k);
    rises += scan.rise;
    std::tie(estimates[k], effective[k], variances[k]) = std::tie(scan.estimate, scan.effective, scan.variance);
    // At the effective sd, the mode's uncertainty of sd^2 amounts to a variance v of the log sd, which would widen a
    // 95% t interval by about 2.4 v of itself. What the move from the mode has not supplied stays in the degrees of
    // freedom.
    constexpr double kWideningByVariance = 2.4;
    const double move = scan.effective - mode.point.theta[k];
    if (std::isfinite(error) && !profile.theta_prior.component_of(k))
      unabsorbed[k] = std::max(square(error) * std::exp(-4 * move) - move / kWideningByVariance, 0.0);
    if (std::isinf(scan.estimate))
      std::tie(estimates[k], found.theta_drift[k]) = std::pair(fitted.bounds().lower[k], -1.0);
  }
  // Each scan let the other entries give way. Terms that explain the same variance cannot all take it at once.
  constexpr double kMostRiseTogether = 1;
  const bool is_refitted =
      !integrated.empty() && optimizer.refit(integrated, effective, profile.problem.tolerance / 100);
  if (is_refitted && integrated.size() > 1 && mode.rise_to(optimizer.present().value()) > rises + kMostRiseTogether) {
    optimizer.adopt(fitted);
  } else if (is_refitted) {
    reported = matched(optimizer.present().value());
    const Matrix given = local_uncertainty(profile, optimizer, reported, information).theta_covariance;
    const Matrix following = Matrix::Identity(count, count) - product(given, information);
    found.theta_covariance = given + outer_square(following * variances.cwiseSqrt().asDiagonal());
    found.covariance_given_nodes = given + outer_square(following * unabsorbed.cwiseSqrt().asDiagonal());
    found.estimates = estimates;
  }
  if (profile.is_gaussian() && found.limits && !found.covariance_given_nodes)
    narrow_to_limit(found, (*found.limits)(0, 1) - mode.point.theta[0]);
  const Matrix tails = find_tails(profile, optimizer);
  found.is_separated = find_separated(profile, mode);
  ReportedFit out{reported.point, moments_at(profile, optimizer.present().value(), reported, found, tails)};
  profile.passes = passes;
  return out;
}

}  // namespace lgm
