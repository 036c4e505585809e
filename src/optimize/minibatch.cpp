#include "optimize/minibatch.hpp"

#include "core/tiles.hpp"
#include "optimize/batch_size.hpp"
#include "optimize/natural_gradient.hpp"

namespace lgm {
namespace {

constexpr double kStartTolerance = 0.01;  // Of the fit to the first batch, in nats per row.

constexpr struct {
  double ramp_steps = 4;  ///< The learning rate rises to 1 over this many steps.
  /// A stage whose steps are counted starts near its optimum, so the rise takes this share of them.
  double counted_ramp = 1.0 / 6;
  double steady_steps = 200;  ///< After this many, it falls like 1 / sqrt(steps).
  double averaging = 20;      ///< Step k weighs k^20 in the mean, so about the last twentieth of the steps counts.
  Index most_slowdowns = 3;
  Index final_slowdowns = 2;
} kRate;

/// Lengths in steps.
constexpr struct {
  Index iteration = 8;
  Index warm_up = 16;
  Index first_review = 64;
  Index shortest = 32;  ///< Closer reviews would mistake a plateau for convergence.
  Index divisor = 5;    ///< Reviews, checks of the precision and the final phase each span the steps so far over this.
} kSpans;

constexpr struct {
  double factor = 4;
  double least = 1;
  double first = 4;
  double most = 64;
  /// Eta grows while the validation rows gain more than the first share of what the fitting rows gain, and falls when
  /// they gain less than the second.
  double kept_share_to_grow = 0.6;
  double kept_share_to_fall = 0.2;
  Index most_scored_rows = 20'000;
} kEta;

Index span_after(Index steps) { return std::max(kSpans.shortest, steps / kSpans.divisor); }

/// Each latent function adds to a step's cost. So the steps of many must gain this many times more, on fewer rows.
double thrift_of(const Point& point) { return std::sqrt(static_cast<double>(point.blocks())); }

/// A stage whose steps are counted has small batches, and quietens its steps by the rate alone.
Index most_batch_rows(const Point& point, Index all_rows, bool has_counted_steps) {
  const Index first = first_batch_rows(point.block_size());
  const auto share = static_cast<Index>(static_cast<double>(all_rows) / thrift_of(point));
  return std::min(all_rows, has_counted_steps ? 2 * first : std::max(4 * first, share));
}

/// A model that is sure of most rows can be very wrong on one. That row's loss would hide the gain on all the others.
double bayes_risk(RowSet rows, Batch batch, const Point& point, bool is_rough, ObjectiveFunction& function) {
  const Evaluation at = function.evaluate({.loss = {.objective = Objective::direct, .is_tempered = true},
                                           .rows = rows,
                                           .batch = batch,
                                           .is_rough = is_rough},
                                          point);
  return at.rows > 0 ? at.loss / at.rows : kInfinity;
}

void move_towards(Point& mean, const Point& latest, double share) {
  mean.mean += share * (latest.mean - mean.mean);
  assign_in_tiles(mean.cov_factor, mean.cov_factor + share * (latest.cov_factor - mean.cov_factor));
  mean.theta += share * (latest.theta - mean.theta);
}

}  // namespace

Iterate Minibatch::fit_to_batch(const Batch& batch, Point point, ObjectiveFunction& function) const {
  Problem problem = problem_;
  problem.batch = batch;
  problem.eta *= std::min(1.0, static_cast<double>(batch.rows) / static_cast<double>(training_rows_));
  problem.tolerance = kStartTolerance * static_cast<double>(training_rows_);
  return NaturalGradient(problem).solve(std::move(point), function);
}

Iterate Minibatch::initialize(Point point, Memory& memory, ObjectiveFunction& function) const {
  const Batch batch{2 * first_batch_rows(point.block_size())};
  if (score_before_) {
    memory.best = point;
    memory.least_scores = Vector::Constant(1, *score_before_);
  }
  Iterate iterate{std::move(point)};
  if (is_predictive(problem_.loss.objective) || score_before_) {  // A model that has grown knows more than one batch.
    iterate.at = function.evaluate({problem_.loss, Output::q_gradient, problem_.rows, batch, true}, iterate.point);
    iterate.regularizer = problem_.regularizer(iterate.point);
  } else {
    iterate = fit_to_batch(batch, std::move(iterate.point), function);
  }
  if (!iterate.at.is_finite()) return iterate;
  memory.latest = MinibatchState::from(std::move(iterate.point), iterate.at, problem_.eta);
  if (!score_before_) memory.best = memory.latest.point;
  memory.next_review = kSpans.first_review;
  if (learns_eta_) memory.eta = kEta.first;
  return {memory.latest.point, {iterate.at.loss, iterate.at.rows}, iterate.regularizer};
}

Problem Minibatch::present_problem(const Memory& memory) const {
  Problem problem = problem_;
  problem.eta = memory.eta.value_or(problem.eta);
  if (memory.last_step) problem.rows = RowSet::training;
  return problem;
}

void Minibatch::take_steps(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const Problem problem = present_problem(memory);
  MinibatchState& latest = memory.latest;
  const Index first_rows = first_batch_rows(latest.point.block_size());
  memory.batch_rows = std::max(memory.batch_rows, first_rows);
  if (memory.steps >= memory.next_precision_check) {
    const Batch probe{first_rows / 2, memory.steps};
    memory.is_rough = function.bears_single(
        {problem.loss, Output::all_gradients, problem.rows, probe, false, 1 / problem.eta}, latest.point);
    memory.next_precision_check = memory.steps + span_after(memory.steps);
  }
  const double ramp = std::max(kRate.ramp_steps, kRate.counted_ramp * static_cast<double>(most_steps_));
  double loss = 0;
  for (Index k = 0; k < kSpans.iteration; ++k) {
    const auto age = static_cast<double>(++memory.steps);
    const double rate = std::min(1.0, age / ramp) / std::sqrt(1 + age / kRate.steady_steps) /
                        std::exp2(static_cast<double>(memory.slowdowns));
    const double found = latest.step(problem, {memory.batch_rows, memory.steps}, memory.is_rough, rate, function);
    if (!std::isfinite(found)) {
      latest = {iterate.point, std::move(latest.hessian)};
      ++memory.slowdowns;
      ++memory.failures;
    }
    loss += std::isfinite(found) ? found : iterate.at.loss;
    move_towards(iterate.point, latest.point, (kRate.averaging + 1) / (kRate.averaging + age));
  }
  iterate.at.loss = loss / static_cast<double>(kSpans.iteration);
  iterate.regularizer = problem.regularizer(iterate.point);
  iterate.eta = memory.eta;
}

double Minibatch::recent_gain(const Memory& memory) const {
  const Vector& scores = memory.least_scores.value();
  const Index last = scores.size() - 1;
  const Index back = span_after(memory.steps * kSpans.divisor / (kSpans.divisor + 1)) / kSpans.iteration;
  if (back > last) return kInfinity;
  const StoppingRule rule{problem_.tolerance * thrift_of(memory.latest.point)};
  return (scores[last - back] - scores[last]) / rule.least_gain_of_minibatches(scores[0] - scores[last]);
}

void Minibatch::review(const Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const bool is_flat = !(recent_gain(memory) > 1);
  if (is_flat) ++memory.slowdowns;
  memory.next_review = memory.steps + std::max(kSpans.shortest, is_flat ? 0 : span_after(memory.steps));
  if (!memory.eta) return;
  const double fit = bayes_risk(RowSet::fitting, {std::min(training_rows_ / 2, kEta.most_scored_rows)}, iterate.point,
                                memory.is_rough, function);
  if (memory.reviewed_score && memory.reviewed_fit) {
    const double gain = *memory.reviewed_score - iterate.validation_loss;
    const double fit_gain = *memory.reviewed_fit - fit;
    if (gain > std::max(0.0, kEta.kept_share_to_grow * fit_gain)) *memory.eta *= kEta.factor;
    if (gain < kEta.kept_share_to_fall * fit_gain && fit_gain > 0) *memory.eta /= kEta.factor;
    memory.eta = std::clamp(*memory.eta, kEta.least, kEta.most);
  }
  memory.reviewed_score = iterate.validation_loss;
  memory.reviewed_fit = fit;
}

/// It assumes that the gain between reviews falls like 1 / steps, and that the batch grows like sqrt(steps).
double Minibatch::passes_left(const Memory& memory) const {
  constexpr double kMostGrowth = 3;
  const auto steps = static_cast<double>(memory.steps);
  const auto spans = static_cast<double>(kRate.most_slowdowns - memory.slowdowns);
  const Index known_end = memory.last_step.value_or(most_steps_);
  const double end = known_end > 0 ? static_cast<double>(known_end)
                                   : steps * std::fmin(std::max(recent_gain(memory), 1.0), kMostGrowth) +
                                         spans * static_cast<double>(kSpans.shortest);
  const double share = static_cast<double>(memory.batch_rows) / static_cast<double>(training_rows_);
  return std::max(0.0, end - steps) * std::min(1.0, known_end > 0 ? share : share * std::sqrt((1 + end / steps) / 2));
}

Progress Minibatch::advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  take_steps(iterate, memory, function);
  if (only_warms_up_) return memory.steps < kSpans.warm_up ? Progress::moving : Progress::converged;
  if (memory.last_step) {
    iterate.passes_left = passes_left(memory);
    if (memory.steps < *memory.last_step) return Progress::moving;
    iterate.at = function.evaluate({problem_.loss}, iterate.point);
    return iterate.at.is_finite() ? Progress::converged : Progress::stalled;
  }

  iterate.validation_loss = bayes_risk(RowSet::validation, {}, iterate.point, memory.is_rough, function);
  const Vector before = memory.least_scores.value_or(Vector());
  const double least = before.size() > 0 ? before[before.size() - 1] : kInfinity;
  if (iterate.validation_loss <= least) {
    memory.best = iterate.point;
    memory.best_steps = memory.steps;
    memory.best_eta = memory.eta;
  }
  memory.least_scores = joined(before, Vector::Constant(1, std::min(least, iterate.validation_loss)));
  memory.batch_rows = grown_batch_rows(memory.batch_rows, iterate.point.block_size(),
                                       most_batch_rows(iterate.point, training_rows_, most_steps_ > 0), memory.steps,
                                       *memory.least_scores);
  if (memory.steps >= memory.next_review) review(iterate, memory, function);
  if (most_steps_ > 0) memory.slowdowns = std::max(memory.slowdowns, kRate.most_slowdowns * memory.steps / most_steps_);
  iterate.passes_left = passes_left(memory);
  if (memory.slowdowns < kRate.most_slowdowns) return Progress::moving;

  iterate.point = memory.best;
  iterate.validation_loss = memory.least_scores->minCoeff();
  iterate.eta = memory.eta = memory.best_eta;
  iterate.regularizer = present_problem(memory).regularizer(iterate.point);
  if (memory.failures >= kRate.most_slowdowns) return Progress::stalled;
  if (!is_predictive(problem_.loss.objective)) return Progress::converged;
  memory.latest = {memory.best, std::move(memory.latest.hessian)};
  memory.steps = memory.best_steps;
  memory.last_step = memory.best_steps + memory.best_steps / kSpans.divisor;
  memory.slowdowns = kRate.final_slowdowns;
  return Progress::moving;
}

}  // namespace lgm
