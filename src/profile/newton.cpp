#include "profile/newton.hpp"

#include "core/linalg.hpp"
#include "profile/whole_posterior.hpp"

namespace lgm {
namespace {

constexpr double kLeastStepShare = 1e-6;
constexpr double kNegligibleSlope = 1e-6;
constexpr double kLongestQuadraticStep = 0.2;  // Beyond it, the objective is far from quadratic.
constexpr double kNoCeiling = std::numeric_limits<double>::max();

/// The average information misses how a GP's conditional variance bends F, which BFGS's updates add.
void correct_by_secants(const Matrix& secants, Matrix& information) {
  for (const auto& secant : secants.colwise()) {
    const Vector step = secant.head(information.rows());
    const Vector change = secant.tail(information.rows());
    const Vector predicted = information * step;
    if (step.dot(change) > 0 && step.dot(predicted) > 0)
      information +=
          change * change.transpose() / step.dot(change) - predicted * predicted.transpose() / step.dot(predicted);
  }
}

/// The latest secants, with that of one more step.
Matrix with_secant(const std::optional<Matrix>& secants, const ProfileIterate& from, const ProfileIterate& to,
                   const ParameterBounds& bounds) {
  const Index count = bounds.scale.size();
  const Index kept = secants ? std::min(secants->cols(), count) : 0;
  Matrix out(2 * count, kept + 1);
  if (secants) out.leftCols(kept) = secants->rightCols(kept);
  out.col(kept) << to.point.theta - from.point.theta,
      (to.gradient - from.gradient).cwiseProduct(bounds.scale.cwiseSign());
  return out;
}

/// Adding |gradient| to the information keeps each entry's step below about 1. A variance that belongs at zero then
/// falls by one unit an iteration, and half its gradient is what remains to gain.
Vector damped_step(const Matrix& information, const Vector& gradient) {
  constexpr double kLeastCurvature = 1e-9;
  // Far from the optimum, the information of a likelihood's parameters need not be positive.
  const Spectrum spectrum = symmetric_spectrum(information);
  Matrix damped = information + spectrum.with_values(-2 * spectrum.values.cwiseMin(0));
  damped.diagonal().array() += gradient.array().abs() + kLeastCurvature * (1 + damped.diagonal().array().abs());
  const std::optional<Matrix> lower = cholesky(damped);
  return lower ? Vector(-solve_from_cholesky(*lower, gradient))
               : Vector(-gradient.cwiseQuotient(damped.diagonal().cwiseAbs()));
}

/// An entry stays at its bound if the gradient, or the step that the others take with it, would lead beyond. The first
/// stops drifting at the slope `least_for_noise`.
ThetaStep newton_step(const ProfileIterate& iterate, const ParameterBounds& bounds, double least_for_noise) {
  constexpr double kDriftingStep = 0.3;
  const Vector& theta = iterate.point.theta;
  ThetaStep step{Vector::Zero(theta.size()), 0, Vector::Zero(theta.size())};
  const auto holds = [&](Index k, double move) {
    const bool is_held = move < 0 ? theta[k] <= bounds.lower[k] : theta[k] >= bounds.upper[k];
    if (is_held) step.drift[k] = move < 0 ? -1 : 1;
    return is_held;
  };
  std::vector<Index> free;
  for (Index k = 0; k < theta.size(); ++k) {
    if (bounds.scale[k] != 0 && !holds(k, -iterate.gradient[k])) free.push_back(k);
  }
  Vector moves = Vector::Zero(theta.size());
  do {
    if (free.empty()) return step;
    moves(free) = damped_step(iterate.information(free, free), iterate.gradient(free));
  } while (std::erase_if(free, [&](Index k) { return holds(k, moves[k]); }) > 0);
  const Vector gradient = iterate.gradient(free);
  const Vector change = moves(free);
  step.remaining = -gradient.dot(change) / 2;
  step.change(free) = change / std::max(1.0, change.cwiseAbs().maxCoeff());
  for (Index k = 0; k < change.size(); ++k) {
    if (std::abs(change[k]) < kDriftingStep) continue;
    step.drift[free[k]] = change[k] > 0 ? 1 : -1;
    // Going nearer to the boundary would gain nothing, and would only make the precision ill-conditioned.

    if (std::abs(gradient[k]) >= (free[k] == 0 ? least_for_noise : kNegligibleSlope)) continue;
    step.change[free[k]] = 0;
    step.remaining = std::max(step.remaining + gradient[k] * change[k] / 2, 0.0);
  }
  return step;
}

}  // namespace

void Newton::accept(ProfileIterate iterate, const std::optional<Matrix>& secants) {
  if (secants) correct_by_secants(*secants, iterate.information);
  const double least_for_noise = std::max(kNegligibleSlope * (profile_.is_gaussian() ? 20 : 1), 100 * iterate.rounding);
  theta_step_ = profile_.rows.cluster.from_root([&] { return newton_step(iterate, bounds_, least_for_noise); });
  present_ = std::move(iterate);
}

/// H moves towards the one that the marginals call for, and the mean takes Newton's step under the new precision. The
/// mean always follows the change in the prior in full, so that a step in theta alone keeps q at its optimum.
Newton::Candidate Newton::try_step(const ProfileIterate& from, double q_share, const Vector& theta, double allowance) {
  constexpr double kMeanTolerance = 1e-4;
  const Ledger::Entry entry(profile_.rows.cluster.ledger(), Activity::step);
  const SparsePrior& prior = profile_.prior;
  const double gain = profile_.gain(from.point.theta, theta);
  ProfilePoint point{theta, from.point.mean, from.best_curvature, from.point.refinements, from.point.push};
  if (profile_.knows_curvature()) {
    if (theta[0] != from.point.theta[0]) point.curvature = profile_.known_curvature(point);
  } else if (gain != 1 || (q_share != 1 && from.best_curvature != from.point.curvature)) {
    point.curvature = std::make_shared<BlockValues>(
        blend(profile_.rows, gain * (1 - q_share), *from.point.curvature, gain * q_share, *from.best_curvature));
  }
  if (!profile_.factorize(point)) return std::nullopt;

  BlockVectors gradient = BlockVectors::zeros(profile_.rows, 1);
  gradient.add(0, gain + (q_share - 1), from.slopes);
  for (Index k = 0; const Index j : from.coupled) gradient.add(0, theta[j] - from.point.theta[j], from.slopes, ++k);
  prior.add_product(prior.scales(profile_.latent_part(theta)), point.mean, 1, gradient, 0);
  if (q_share != 1)
    prior.add_product(prior.scales(profile_.latent_part(from.point.theta)), point.mean, q_share - 1, gradient, 0);
  point.mean.add(0, -1, profile_.precision.solve(gradient, kMeanTolerance));

  Profile::Trial trial = profile_.evaluate(std::move(point));
  if (!(from.rise_to(trial.iterate) <= allowance)) return std::nullopt;
  ProfileIterate iterate = profile_.differentiate(std::move(trial));
  return std::isfinite(iterate.objective()) ? std::optional(std::move(iterate)) : std::nullopt;
}

Newton::Candidate Newton::first_step(ProfilePoint point) {
  // A first step may cost this much KL for each weight, since the loss at the mean has paid for none.
  constexpr double kNatsForEachWeight = 20;

  ProfileIterate first = profile_.at_mean(std::move(point));
  const double allowance = kNatsForEachWeight * static_cast<double>(profile_.predictor.size());
  for (int attempt = 0; attempt < 2 && std::isfinite(first.loss); ++attempt) {
    for (double share = 1; share > kLeastStepShare; share /= 4) {
      const bool is_last_resort = profile_.is_gaussian() || share < 0.01;
      if (Candidate found = try_step(first, share, first.point.theta, is_last_resort ? kNoCeiling : allowance))
        return found;
    }
    // Columns that are collinear to working precision leave H indefinite by its rounding.
    BlockValues ridged = *first.best_curvature;
    ridged.shared = profile_.precision.slots().pattern().with_ridge(ridged.shared);
    first.point.refinements.has_ridge = true;
    first.best_curvature = first.point.curvature = std::make_shared<BlockValues>(std::move(ridged));
  }
  return std::nullopt;
}

Newton::Candidate Newton::fit_q(Candidate at, std::optional<double> tolerance) {
  constexpr int kMostRefits = 40;
  const double enough = tolerance.value_or(profile_.predictor.has_gp() ? 1e-6 : 1e-8);
  constexpr double kLongestShare = 8;
  double share = 1;
  for (int steps = 0, slow_steps = 0; at && steps < kMostRefits; ++steps) {
    if (at->remaining_in_q < enough) return at;
    // Steps that each gain nearly twice their promise go along a slow direction, which one long step crosses.
    const bool is_long = slow_steps >= 2;
    Candidate next = try_step(*at, is_long ? kLongestShare * share : share, at->point.theta,
                              is_long ? 0 : enough + profile_.resolution(at->point.refinements));
    const double kept = next ? -at->rise_to(*next) / (share * at->remaining_in_q) : 0;
    slow_steps = !is_long && kept > 1.7 ? slow_steps + 1 : 0;
    const bool overshot = !next || (next->remaining_in_q > at->remaining_in_q && kept < 1);
    if (!is_long) share = overshot ? share / 2 : std::min(1.0, 1.25 * share);
    if (next) at = std::move(next);
  }
  return at && at->remaining_in_q < std::max(profile_.problem.tolerance, 10 * enough) ? at : std::nullopt;
}

Newton::Candidate Newton::profiled_at(const Vector& theta, std::optional<double> tolerance) {
  const ProfileIterate& from = present_.value();
  return fit_q(
      profile_.predictor.has_gp()
          ? first_step({theta, profile_.carried_mean(from.point, theta), {}, from.point.refinements, from.point.push})
          : try_step(from, 1, theta, kNoCeiling),
      tolerance);
}

void Newton::start(const BlockVectors& mean, const std::vector<Vector>& thetas) {
  Candidate best;
  for (const Vector& theta : thetas) {
    Candidate found = first_step({theta, mean});
    if (Candidate fitted = profile_.predictor.has_gp() ? fit_q(found) : std::nullopt) found = std::move(fitted);
    if (found && (!best || found->objective() < best->objective())) best = std::move(found);
  }
  if (!best)
    throw std::runtime_error(
        "the objective is not finite where the optimiser starts. Check the offset and the "
        "starting values, and do not use --no-standardize on features of an extreme size.");
  accept(std::move(*best), {});
}

void Newton::resume(ProfilePoint point, const NewtonMemory& memory) {
  point.refinements = memory.refinements.value_or(Refinements());
  if (profile_.knows_curvature()) point.curvature = profile_.known_curvature(point);
  const Index passes = profile_.passes;
  if (!profile_.factorize(point)) throw std::runtime_error("the run's precision matrix is not positive definite.");
  accept(profile_.differentiate(profile_.evaluate(std::move(point))), memory.secants);
  profile_.passes = passes;  // An unbroken run would not have made this pass.
}

std::optional<Vector> Newton::pushed_mean(const Vector& push) {
  constexpr double kTolerance = 2e-4;
  ProfilePoint point = present_.value().point;
  point.refinements = {};
  point.push = present_->tilt.size() > 0 ? present_->tilt + push : push;
  if (!profile_.factorize(point)) return std::nullopt;
  const Candidate found = fit_q(profile_.differentiate(profile_.evaluate(std::move(point))), kTolerance);
  if (!found) return std::nullopt;
  const Matrix whole = gather_vectors(profile_.rows, found->point.mean);
  return profile_.rows.cluster.from_root([&] { return Vector(whole.row(0)); });
}

bool Newton::refit(const std::vector<Index>& held, const Vector& theta, double tolerance) {
  constexpr int kMostSteps = 40;
  for (const Index k : held) bounds_.scale[k] = 0;
  Candidate found = profile_.predictor.has_gp() ? profiled_at(theta) : try_step(present_.value(), 1, theta, kNoCeiling);
  if (!found) return false;
  accept(std::move(*found), {});
  NewtonMemory memory;
  for (int steps = 0; steps < kMostSteps && figures().remaining > tolerance; ++steps) {
    if (plain_step(memory) != Progress::moving) break;
  }
  return figures().remaining < std::max(100 * tolerance, 0.05);
}

/// The average information ignores how the rows' curvature follows theta. With a few binary rows in each group, it
/// makes an sd's interval a third too short.
std::optional<Matrix> Newton::observed_information() {
  constexpr Index kMostWork = 100'000;
  constexpr double kShift = 0.05;
  constexpr double kTolerance = 1e-7;
  const Vector theta = present_.value().point.theta;
  const bool has_gp = profile_.predictor.has_gp();
  const Index work = (profile_.rows.total_rows + 10 * profile_.predictor.size()) * theta.size() *
                     (has_gp ? 1 + profile_.rows.dense / 10 : 1);
  // Free-form levels have the exact information, unless other terms have a theta.
  const bool is_known = present_->point.refinements.has_free_levels
                            ? theta.size() == profile_.parameters + profile_.predictor.terms().back().theta.size
                            : profile_.is_gaussian() && !has_gp;
  if (is_known || work * profile_.cost_of_row() > kMostWork) return std::nullopt;
  const Index passes = profile_.passes;
  std::optional<Matrix> found = Matrix::Zero(theta.size(), theta.size());
  for (Index k = 0; found && k < theta.size(); ++k) {
    if (bounds_.scale[k] == 0) continue;
    const Candidate above = profiled_at(theta + kShift * Vector::Unit(theta.size(), k), kTolerance);
    const Candidate below = profiled_at(theta - kShift * Vector::Unit(theta.size(), k), kTolerance);
    if (above && below) found->col(k) = (above->gradient - below->gradient) / (2 * kShift);
    if (!above || !below) found.reset();
  }
  profile_.passes = passes;  // How often a run is saved must not show in its trajectory.
  if (found) *found = (*found + found->transpose()).eval() / 2;
  return found;
}

Iterate Newton::figures() const {
  const ProfileIterate& now = present_.value();
  const double eta = profile_.problem.eta;
  // F is a sum of several large terms, and a sparse factor rounds more than a dense one.
  constexpr double kRounding = 1e-12;
  return {.point = {.theta = now.point.theta},
          .at = {.loss = now.loss / eta,
                 .rows = now.rows,
                 .rounding = (kRounding * 10 * static_cast<double>(profile_.predictor.size()) + now.rounding +
                              profile_.resolution(now.point.refinements)) /
                             eta},
          .regularizer = now.divergence / eta,
          .remaining = (now.remaining_in_q + theta_step_.remaining) / eta};
}

bool Newton::is_costly() const {
  constexpr double kCostlyFlops = 1e9;
  return profile_.precision.solved_starts().empty() && profile_.precision.flops() > kCostlyFlops;
}

/// With few groups, a tolerance in nats leaves a variance with only two or three digits. A gaussian model converges
/// fast enough to go on to the digits that other programs print. Any model goes on while a variance is climbing from
/// near zero.
bool Newton::is_theta_settled(const Vector& gradient_before) const {
  const double tolerance = profile_.problem.tolerance;
  const Eigen::ArrayXd change = theta_step_.change.cwiseAbs();
  const Eigen::ArrayXd slope = present_.value().gradient.cwiseAbs();
  const auto is_negligible = change * slope < 1e-4 * tolerance;
  const Spec& spec = profile_.model.spec();
  const bool is_linear =
      profile_.is_gaussian() || (spec.likelihood.name == "gaussian" && !spec.has_several_functions());
  if (is_linear && !profile_.predictor.has_gp() && !is_costly()) return (is_negligible || change < tolerance / 5).all();
  return (is_negligible || theta_step_.drift.array() == 0 || slope < gradient_before.array().abs()).all();
}

/// The average information is not the exact curvature, so plain steps shrink only by some ratio r each. Once they keep
/// their direction, one step of 1 / (1 - r) times the length goes to where they were leading (Aitken's extrapolation).
double Newton::stretch(const NewtonMemory& memory) const {
  constexpr double kLeastAlignment = 0.95;
  constexpr double kLargestRatio = 0.8;

  if (memory.plain_steps < 2 || memory.q_share < 1) return 1;
  const Eigen::ArrayXd counts = 1 - theta_step_.drift.array().abs();
  const Vector now = theta_step_.change.array() * counts;
  const Vector before = memory.plain_step.array() * counts;
  const auto inner = [&](const Vector& a, const Vector& b) { return a.dot(present_.value().information * b); };
  const double ratio = inner(now, before) / inner(before, before);
  const bool is_steady =
      std::abs(inner(now, before)) > kLeastAlignment * std::sqrt(inner(now, now) * inner(before, before));
  return is_steady && std::abs(ratio) < 1 && before.cwiseAbs().maxCoeff() < kLongestQuadraticStep
             ? 1 / (1 - std::min(ratio, kLargestRatio))
             : 1;
}

/// The nodes of free-form levels need a Gaussian that is near them, and its steps cost far less than theirs.
bool Newton::refine(NewtonMemory& memory, Progress progress) {
  constexpr double kNearForEachLevel = 2e-4;
  const ProfileIterate& now = present_.value();
  const auto levels = static_cast<double>(profile_.predictor.terms().back().prior.copies);
  ProfilePoint point = now.point;
  Refinements& wanted = point.refinements;
  wanted.has_jeffreys_prior |= now.has_weak_weights;
  wanted.has_free_levels |= profile_.predictor.has_free_levels() &&
                            (progress != Progress::moving || figures().remaining < 0.5 + kNearForEachLevel * levels);
  if (wanted == now.point.refinements || !profile_.factorize(point)) return false;
  ProfileIterate refined = profile_.differentiate(profile_.evaluate(std::move(point)));
  if (!std::isfinite(refined.objective())) return false;
  memory = {.secants = memory.secants, .refinements = refined.point.refinements};
  accept(std::move(refined), memory.secants);
  return true;
}

Progress Newton::step(NewtonMemory& memory) {
  const Progress progress = plain_step(memory);
  return refine(memory, progress) ? Progress::moving : progress;
}

Progress Newton::plain_step(NewtonMemory& memory) {
  constexpr double kLeastKeptShare = 0.25;
  constexpr Index kMostPolishing = 30;
  constexpr double kLongestChange = 1.5;
  const StoppingRule rule{profile_.problem.tolerance};
  const bool has_gp = profile_.predictor.has_gp();
  const ProfileIterate& from = present_.value();
  const Iterate before = figures();
  const double noise = before.noise() * profile_.problem.eta;
  double q_share = memory.q_share;
  double theta_share = theta_step_.remaining > 0 ? memory.theta_share : 0;
  if (theta_share == 1 && !has_gp && !memory.secants) {
    theta_share = stretch(memory);
    q_share *= theta_share;
  }
  while (q_share > kLeastStepShare) {
    const double promised = q_share * from.remaining_in_q + theta_share * theta_step_.remaining;
    const Vector change = (theta_share * theta_step_.change).cwiseMin(kLongestChange).cwiseMax(-kLongestChange);
    const Vector theta = bounds_.clip(from.point.theta + change);
    const bool moves_basis = has_gp && theta_share > 0;
    Candidate found = moves_basis ? profiled_at(theta) : try_step(from, q_share, theta, noise);
    const double gained = found ? -from.rise_to(*found) : 0;
    if (gained < -noise) found.reset();
    if (!found && theta_share > 1) {
      q_share = theta_share = 1;
      continue;
    }
    if (!found) {
      if (promised < noise) break;
      // Theta's gradient can be trusted only once q is near its optimum, so q is put right first.
      const bool is_q_behind = from.remaining_in_q > std::max(noise, theta_share * theta_step_.remaining / 10);
      if (theta_share == 0) q_share /= 2;
      if (theta_share > 0) memory.theta_share = theta_share / 2;
      theta_share = is_q_behind ? 0 : theta_share / 2;
      continue;
    }
    constexpr double kFarFromOptimum = 300;  // In nats.
    constexpr double kNearOptimum = 30;
    // Where a model fits only roughly, so does its average information, and each plain step leaves a fixed share.
    const bool learns = is_costly() && profile_.is_gaussian() && theta_share == 1 && before.remaining < kNearOptimum &&
                        change.cwiseAbs().maxCoeff() < kLongestQuadraticStep;
    std::optional<Matrix> secants = has_gp ? memory.secants : std::nullopt;
    if (moves_basis || learns) secants = with_secant(memory.secants, from, *found, bounds_);
    memory.plain_steps = q_share == 1 && theta_share == 1 ? memory.plain_steps + 1 : 0;
    memory.plain_step = theta_step_.change;
    const Vector gradient_before = from.gradient;
    accept(std::move(*found), memory.secants = secants);
    const Iterate after = figures();
    // A step that leaves more to gain than it found has overshot, even if F did not rise.
    const double resolution = profile_.resolution(present_->point.refinements) / profile_.problem.eta;
    const bool overshot = after.remaining > before.remaining &&
                          (resolution > 0 ? before.remaining < resolution || gained < kLeastKeptShare * promised
                                          : before.remaining > before.noise() &&
                                                (gained < kLeastKeptShare * promised || present_->tilt.size() > 0));
    const bool blames_q = overshot && present_->remaining_in_q > theta_step_.remaining;
    memory.q_share = blames_q ? q_share / 2 : std::min(1.0, 2 * q_share);
    if (theta_share > 0) memory.theta_share = overshot && !blames_q ? theta_share / 2 : std::min(1.0, 2 * theta_share);
    // Far from the optimum, the damping halves a step that the objective would bear in full.
    if (is_costly() && profile_.is_gaussian() && theta_share >= 1 && theta_step_.remaining > kFarFromOptimum &&
        gained > 1.2 * promised)
      memory.theta_share = 2;
    // What remains is found from the gradients, so it can be trusted far below the rounding of F.
    const Progress progress = rule.after_step(after, before.objective(), memory.stall, 0);
    if (progress == Progress::stalled && memory.polishing > 0) return Progress::converged;
    const bool polishes =
        progress == Progress::converged && !is_theta_settled(gradient_before) && ++memory.polishing <= kMostPolishing;
    return polishes ? Progress::moving : progress;
  }
  return memory.polishing > 0 ? Progress::converged : rule.without_step(before);
}

}  // namespace lgm
