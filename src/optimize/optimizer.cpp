#include "optimize/optimizer.hpp"

#include "core/linalg.hpp"

namespace lgm {
namespace {

double covariance_norm(const Point& point) {
  return point.family == Family::full ? point.covariance().norm() : point.variances().norm();
}

}  // namespace

Point Constraints::project(Point point) const {
  if (point.mean.norm() > max_mean_norm) point.mean *= max_mean_norm / point.mean.norm();
  if (bound_eigenvalues() && point.family == Family::full) {
    const Spectrum spectrum = symmetric_spectrum(point.covariance());
    point.root =
        spectrum.vectors * spectrum.values.cwiseMax(min_eigenvalue).cwiseMin(max_eigenvalue).cwiseSqrt().asDiagonal();
  } else if (bound_eigenvalues()) {
    point.root = point.root.cwiseAbs().cwiseMax(std::sqrt(min_eigenvalue)).cwiseMin(std::sqrt(max_eigenvalue));
  }
  if (max_covariance_norm < kInfinity)
    point.root *= std::sqrt(std::min(1.0, max_covariance_norm / covariance_norm(point)));
  return point;
}

double Problem::regularizer(const Point& point) const {
  if (loss.objective != Objective::surrogate) return point.divergence() / eta;
  return (point.mean.squaredNorm() + square(covariance_norm(point))) / (2 * eta);
}

Record State::save() const {
  Record record;
  record.set_group("point", point.save()).set_group("at", at.save()).set_group("memory", memory);
  record.set("regularizer", regularizer).set("remaining", remaining);
  return record;
}

State State::load(const Record& record) {
  return {Point::load(record.group("point")), Evaluation::load(record.group("at")), record.number("regularizer"),
          record.number("remaining"), record.group("memory")};
}

Progress without_progress(const State& state, double tolerance) {
  return state.remaining < std::max(tolerance, 100 * state.noise()) ? Progress::converged : Progress::stalled;
}

Progress judge_step(State& state, double objective_before, double tolerance) {
  constexpr Index kMostIdleSteps = 12;
  if (state.remaining < std::max(tolerance, state.at.rounding)) return Progress::converged;
  Record& memory = state.memory;
  const bool is_new_low = !memory.has("least_remaining") || state.remaining < 0.9 * memory.number("least_remaining");
  if (is_new_low) memory.set("least_remaining", state.remaining);
  const bool gained = is_new_low || state.objective() < objective_before - state.noise();
  memory.set("idle_steps", gained ? 0 : memory.integer("idle_steps") + 1);
  return memory.integer("idle_steps") < kMostIdleSteps ? Progress::moving : without_progress(state, tolerance);
}

}  // namespace lgm
