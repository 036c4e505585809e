#include "optimize/minibatch.hpp"

#include "optimize/natural_gradient.hpp"

namespace lgm {
namespace {

/// Batch sizes grow with the M weights, since the root's work in a step costs as much as 2 × M to 4 × M rows. The first
/// steps are long and need less accuracy, so their batches are smaller.
constexpr struct {
  Index fewest_rows = 1024;
  Index rows_per_weight = 8;
  Index rows_per_weight_in_warm_up = 2;
  Index warm_up_steps = 16;
  double start_tolerance = 0.01;  ///< The tolerance of the fit to the first batch, in nats per row.
} kBatch;

constexpr struct {
  double ramp_steps = 4;      ///< The learning rate rises to 1 over this many steps.
  double steady_steps = 200;  ///< After this many, it falls like 1 / sqrt(steps).
  double averaging = 12;      ///< Step k weighs k^12 in the mean, so about the last tenth of the steps counts.
  Index most_slowdowns = 4;
  Index final_slowdowns = 2;
} kRate;

/// Lengths in steps. A span with a divisor grows during the run: it is the steps so far / its divisor.
constexpr struct {
  Index iteration_divisor = 10;
  Index shortest_iteration = 8;
  Index longest_iteration = 32;
  Index first_review = 64;
  Index review_divisor = 5;
  /// Reviews lie one pass apart, within these limits. Much closer ones would mistake a plateau for convergence.
  Index shortest_review = 32;
  Index longest_review = 256;
  Index final_phase_divisor = 5;
} kSpans;

Index batch_rows(Index weights, Index steps) {
  const Index each = steps <= kBatch.warm_up_steps ? kBatch.rows_per_weight_in_warm_up : kBatch.rows_per_weight;
  return std::max(kBatch.fewest_rows, each * weights);
}

void move_towards(Point& mean, const Point& latest, double share) {
  mean.mean += share * (latest.mean - mean.mean);
  mean.cov_factor += share * (latest.cov_factor - mean.cov_factor);
  mean.theta += share * (latest.theta - mean.theta);
}

}  // namespace

Iterate Minibatch::fit_to_batch(const Batch& batch, Point point, ObjectiveFunction& function) const {
  Problem problem = problem_;
  problem.batch = batch;
  problem.eta *= std::min(1.0, static_cast<double>(batch.rows) / static_cast<double>(training_rows_));
  problem.tolerance = kBatch.start_tolerance * static_cast<double>(training_rows_);
  const NaturalGradient solver(problem);
  NaturalGradient::Memory memory;
  Iterate iterate = solver.initialize(std::move(point), memory, function);
  for (bool moving = iterate.at.is_finite(); moving;)
    moving = solver.advance(iterate, memory, function) == Progress::moving;
  return iterate;
}

Iterate Minibatch::initialize(Point point, Memory& memory, ObjectiveFunction& function) const {
  const Batch batch{batch_rows(point.size(), kSpans.first_review)};
  Iterate iterate{std::move(point)};
  if (is_predictive(problem_.loss.objective)) {
    iterate.at = function.evaluate({problem_.loss, Output::q_gradient, problem_.rows, batch, true}, iterate.point);
  } else {
    iterate = fit_to_batch(batch, std::move(iterate.point), function);
  }
  if (!iterate.at.is_finite()) return iterate;
  memory.latest = MinibatchState::from(std::move(iterate.point), iterate.at, problem_.eta);
  memory.best = memory.latest.point;
  memory.next_review = kSpans.first_review;
  return {memory.latest.point, {iterate.at.loss, iterate.at.rows}, iterate.regularizer};
}

void Minibatch::take_steps(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  Problem problem = problem_;
  if (memory.last_step) problem.rows = RowSet::training;
  MinibatchState& latest = memory.latest;
  const Index count =
      std::clamp(memory.steps / kSpans.iteration_divisor, kSpans.shortest_iteration, kSpans.longest_iteration);
  double loss = 0;
  for (Index k = 0; k < count; ++k) {
    const auto age = static_cast<double>(++memory.steps);
    const double rate = std::min(1.0, age / kRate.ramp_steps) / std::sqrt(1 + age / kRate.steady_steps) /
                        std::exp2(static_cast<double>(memory.slowdowns));
    const double found =
        latest.step(problem, {batch_rows(latest.point.size(), memory.steps), memory.steps}, rate, function);
    if (!std::isfinite(found)) {
      latest = {iterate.point, std::move(latest.hessian)};
      ++memory.slowdowns;
    }
    loss += std::isfinite(found) ? found : iterate.at.loss;
    move_towards(iterate.point, latest.point, (kRate.averaging + 1) / (kRate.averaging + age));
  }
  iterate.at.loss = loss / static_cast<double>(count);
  iterate.regularizer = problem_.regularizer(iterate.point);
}

bool Minibatch::review(const Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const Index steps_in_pass = training_rows_ / batch_rows(iterate.point.size(), memory.steps);
  memory.next_review = memory.steps + std::max(std::clamp(steps_in_pass, kSpans.shortest_review, kSpans.longest_review),
                                               memory.steps / kSpans.review_divisor);
  const Evaluation at = function.evaluate({problem_.loss, Output::loss, RowSet::validation}, iterate.point);
  // If the validation rows are also trained on, the score estimates the objective, so it includes the regulariser. If
  // they are held out, it estimates the risk.
  const double penalty = problem_.rows == RowSet::fitting ? 0 : iterate.regularizer / iterate.at.rows;
  const double score = at.rows > 0 ? at.loss / at.rows + penalty : kInfinity;
  if (!memory.first_score) memory.first_score = score;
  const double gain = memory.best_score - score;
  if (gain > 0) {
    memory.best = iterate.point;
    memory.best_score = score;
    memory.best_steps = memory.steps;
  }
  if (!StoppingRule{problem_.tolerance}.is_worthwhile_for_minibatches(gain, *memory.first_score - score))
    ++memory.slowdowns;
  return memory.slowdowns < kRate.most_slowdowns;
}

void Minibatch::begin_final_phase(Memory& memory) const {
  memory.latest = {memory.best, std::move(memory.latest.hessian)};
  memory.steps = memory.best_steps;
  memory.last_step = memory.best_steps + memory.best_steps / kSpans.final_phase_divisor;
  memory.slowdowns = kRate.final_slowdowns;
}

Progress Minibatch::advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  take_steps(iterate, memory, function);
  if (only_warms_up_) return memory.steps < kBatch.warm_up_steps ? Progress::moving : Progress::converged;
  if (memory.last_step) {
    if (memory.steps < *memory.last_step) return Progress::moving;
    iterate.at = function.evaluate({problem_.loss}, iterate.point);
    return iterate.at.is_finite() ? Progress::converged : Progress::stalled;
  }
  if (memory.steps < memory.next_review || review(iterate, memory, function)) return Progress::moving;

  iterate.point = memory.best;
  iterate.regularizer = problem_.regularizer(iterate.point);
  if (problem_.rows == RowSet::training) return Progress::converged;
  begin_final_phase(memory);
  return Progress::moving;
}

}  // namespace lgm
