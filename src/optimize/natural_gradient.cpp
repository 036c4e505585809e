#include "optimize/natural_gradient.hpp"

#include "core/linalg.hpp"

namespace lgm {
namespace {

constexpr double kShortestShare = 1e-9;       // The shortest step tried, as a fraction of the full one.
constexpr double kLeastGainedShare = 0.25;    // A step that gains less of its predicted gain may have overshot.
constexpr double kCurvatureRounding = 1e-14;  // Relative to G's largest eigenvalue.
constexpr int kBisections = 200;

Matrix plus_identity(Matrix matrix, double multiple) {
  matrix.diagonal().array() += multiple;
  return matrix;
}

/// Minimises over the ball |m| <= radius the quadratic with Hessian S and unconstrained minimum `newton`. The result is
/// (S + tau I)^-1 S newton, with tau found by bisection. Simply rescaling `newton` would stall far from the optimum.
Vector minimum_in_ball(const Matrix& hessian, const Vector& newton, double radius) {
  const Spectrum spectrum = symmetric_spectrum(hessian);
  const Eigen::ArrayXd values = spectrum.values;
  const Eigen::ArrayXd pull = values * (spectrum.vectors.transpose() * newton).array();
  double low = 0;
  double high = pull.matrix().norm() / radius;
  for (int halving = 0; halving < kBisections; ++halving) {
    const double tau = (low + high) / 2;
    ((pull / (values + tau)).matrix().norm() > radius ? low : high) = tau;
  }
  return spectrum.vectors * (pull / (values + high)).matrix();
}

struct NewtonSystem {
  Matrix hessian;
  Matrix precision;             ///< The target for V's inverse.
  std::optional<Matrix> lower;  ///< The Hessian's factor.
};

NewtonSystem newton_system(const Matrix& curvature, double eta) {
  const double prior = 1 / eta;
  Matrix hessian = plus_identity(curvature, prior);
  Matrix precision = eta * hessian;
  auto lower = cholesky(hessian);
  if (!lower) {
    // The Hessian is indefinite, as it can be far from the optimum of a non-convex loss. Along directions of negative
    // curvature, V may widen only to the prior's, and the mean's step uses the curvature's absolute value. `floor` is
    // the rounding error of G.
    const Spectrum spectrum = symmetric_spectrum(curvature);
    const double floor = kCurvatureRounding * spectrum.values.cwiseAbs().maxCoeff();
    precision = plus_identity(eta * spectrum.with_values(spectrum.values.cwiseMax(floor)), 1);
    hessian = plus_identity(spectrum.with_values(spectrum.values.cwiseAbs().cwiseMax(floor)), prior);
    lower = cholesky(hessian);
  }
  return {std::move(hessian), std::move(precision), std::move(lower)};
}

/// The point a share `step` of the way to the target.
std::optional<Point> towards_target(Point point, const NaturalGradientMemory& memory, double step) {
  point.mean += step * memory.mean_step;
  if (point.form == CovarianceForm::point) return point;
  const Matrix& ratio = memory.precision_ratio.value();
  if (point.form == CovarianceForm::diagonal) {
    point.cov_factor.array() /= (1 - step + step * ratio.array()).sqrt();
    return point;
  }
  for (Index k = 0; k < point.blocks(); ++k) {
    auto lower = cholesky(plus_identity(step * block_of(ratio, k), 1 - step));
    if (!lower) return std::nullopt;
    multiply_triangular(Side::right, invert_lower(std::move(*lower)), Triangle::lower, Op::transposed,
                        block_of(point.cov_factor, k));
  }
  return point;
}

}  // namespace

void NaturalGradient::compute_direction_by_blocks(Iterate& iterate, Memory& memory) const {
  const Point& point = iterate.point;
  const Index size = point.block_size();
  const double prior = 1 / problem_.eta;
  std::vector<Matrix> factors;
  Matrix& ratio = memory.precision_ratio.emplace(size, point.size());
  iterate.remaining = 0;
  for (Index k = 0; k < point.blocks(); ++k) {
    NewtonSystem system = newton_system(block_of(iterate.at.curvature.dense(), k), problem_.eta);
    factors.push_back(system.lower ? std::move(*system.lower)
                                   : Matrix(std::sqrt(system.hessian.trace()) * Matrix::Identity(size, size)));
    block_of(ratio, k) = congruence(block_of(point.cov_factor, k), system.precision);
    iterate.remaining += plus_identity(block_of(ratio, k), -1).squaredNorm() * prior / 4;
  }
  const Vector gradient = problem_.centred(iterate.at.gradient + prior * point.mean, point.blocks());
  memory.mean_step = memory.pairs.value_or(CurvaturePairs()).direction(gradient, [&](Vector along) {
    for (Index k = 0; k < point.blocks(); ++k)
      along.segment(k * size, size) = solve_from_cholesky(factors[k], along.segment(k * size, size));
    return problem_.centred(std::move(along), point.blocks());
  });
  iterate.remaining += std::abs(gradient.dot(memory.mean_step)) / 2;
}

void NaturalGradient::compute_direction(Iterate& iterate, Memory& memory) const {
  if (iterate.point.blocks() > 1) return compute_direction_by_blocks(iterate, memory);
  const Point& point = iterate.point;
  const Constraints& set = problem_.constraints;
  const double prior = 1 / problem_.eta;
  auto [hessian, precision, lower] = newton_system(iterate.at.curvature.dense(), problem_.eta);
  const Vector gradient = iterate.at.gradient + prior * point.mean;
  Vector step = lower ? Vector(-solve_from_cholesky(*lower, gradient)) : -gradient / hessian.trace();
  if ((point.mean + step).norm() > set.max_mean_norm) {
    step = minimum_in_ball(hessian, point.mean + step, set.max_mean_norm) - point.mean;
  }
  iterate.remaining = std::abs(gradient.dot(step) + step.dot(hessian * step) / 2);
  memory.mean_step = step;
  if (point.form == CovarianceForm::point) return;

  const auto clip = [&](const Vector& values) -> Vector {
    return values.cwiseMax(1 / set.max_eigenvalue).cwiseMin(1 / set.min_eigenvalue);
  };
  Matrix ratio;  // R'PR: the target's precision, in the coordinates in which the present one is I.
  if (point.form == CovarianceForm::diagonal) {
    ratio = clip(precision.diagonal()).cwiseProduct(point.variances());
    iterate.remaining += (ratio.array() - 1).square().sum() * prior / 4;
  } else {
    if (set.bound_eigenvalues()) {
      const Spectrum spectrum = symmetric_spectrum(precision);
      precision = spectrum.with_values(clip(spectrum.values));
    }
    ratio = congruence(point.cov_factor, precision);
    iterate.remaining += plus_identity(ratio, -1).squaredNorm() * prior / 4;
  }
  memory.precision_ratio = std::move(ratio);
}

Iterate NaturalGradient::initialize(Point point, Memory& memory, ObjectiveFunction& function) const {
  Iterate iterate = Iterate::of(problem_.constraints.project(std::move(point)), problem_,
                                problem_.query(Output::q_gradient), function);
  if (iterate.at.is_finite()) compute_direction(iterate, memory);
  return iterate;
}

Iterate NaturalGradient::solve(Point point, ObjectiveFunction& function) const {
  constexpr int kMostStepsOfQ = 100;
  Memory memory;
  Iterate iterate = initialize(std::move(point), memory, function);
  for (int count = 0; count < kMostStepsOfQ && iterate.at.is_finite(); ++count) {
    if (advance(iterate, memory, function) != Progress::moving) break;
  }
  return iterate;
}

Progress NaturalGradient::advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const StoppingRule rule{problem_.tolerance};
  const double before = iterate.objective();
  for (double step = memory.step; step > kShortestShare; step /= 2) {
    std::optional<Point> point = towards_target(iterate.point, memory, step);
    if (!point) continue;
    Iterate trial = Iterate::of(std::move(*point), problem_, problem_.query(output_), function);
    if (!(trial.objective() <= before + iterate.noise())) {
      if (step * iterate.remaining < iterate.noise()) break;
      continue;
    }
    if (const Index blocks = trial.point.blocks(); blocks > 1) {
      // The gradient also changes with V, which spoils a pair unless the step gained about what it promised.
      const double share = (before - trial.objective()) / (step * iterate.remaining);
      if (!memory.pairs || step < memory.step || share < kLeastGainedShare / 2) memory.pairs.emplace();
      const Vector change = trial.point.mean - iterate.point.mean;
      if (iterate.remaining <
          10 * std::abs((iterate.at.gradient + iterate.point.mean / problem_.eta).dot(memory.mean_step)))
        memory.pairs->add(change,
                          problem_.centred(trial.at.gradient - iterate.at.gradient + change / problem_.eta, blocks));
    }
    compute_direction(trial, memory);
    // A step that increases `remaining` and gains little has overshot, even if F did not rise.
    const bool overshot = trial.remaining > iterate.remaining &&
                          before - trial.objective() < kLeastGainedShare * (step * iterate.remaining);
    memory.step = overshot ? step / 2 : std::min(1.0, 2 * step);
    iterate = std::move(trial);
    return rule.after_step(iterate, before, memory.stall);
  }
  return rule.without_step(iterate);
}

}  // namespace lgm
