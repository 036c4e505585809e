#include "train/plan.hpp"

#include "core/error.hpp"
#include "optimize/lbfgs.hpp"
#include "optimize/natural_gradient.hpp"
#include "optimize/profiled.hpp"
#include "optimize/stochastic.hpp"

#include "optimize/held_out.hpp"
#include "train/row_sets.hpp"

namespace lgm {
namespace {

constexpr Index kMostRowsForWholePasses = 4096;
constexpr Index kFewestRowsToSkipElbo = 10000;

double or_infinity(double bound) { return bound > 0 ? bound : kInfinity; }

/// The posterior that the final problem starts from, and under which theta is learned: the plain log loss, without
/// constraints. A bounded loss would drive the noise to infinity, and a point estimate the prior's scale. `collapsed`
/// can drive the noise to 0, where a bounded loss is flat.
Problem variational_problem(const Options& options) {
  const Problem last = final_problem(options);
  const Objective objective = last.loss.objective;
  return {.loss = {is_predictive(objective) || !last.loss.is_plain() ? Objective::elbo : objective},
          .eta = objective == Objective::surrogate ? 1 : last.eta,
          .tolerance = last.tolerance};
}

Stage fit_q(const Model& model, std::string name, Family family, const Problem& problem) {
  if (is_predictive(problem.loss.objective) || !model.latent().has_full_curvature(family)) {
    return {std::move(name), family, std::make_unique<Lbfgs>(problem)};
  }
  return {std::move(name), family, std::make_unique<NaturalGradient>(problem)};
}

/// Whether many hyperparameters are to be learned from so many rows that minibatches beat whole passes.
bool suits_minibatches(const Options& options, const Blocks& blocks) {
  return options.model == "gp" && !(options.holds("kernel") && options.holds("inducing")) &&
         blocks.rows > kMostRowsForWholePasses && has_validation(blocks);
}

Stage fit_theta(const Model& model, const Blocks& blocks) {
  const Options& options = model.options();
  const Problem problem = variational_problem(options);
  if (suits_minibatches(options, blocks)) {
    return {"hyperparameters", Family::full, std::make_unique<Stochastic>(problem, blocks.rows), true};
  }
  if (!model.latent().has_full_curvature(family_named(options.covariance))) {
    return {"hyperparameters", Family::diagonal, std::make_unique<Lbfgs>(problem, true), true};
  }
  return {"hyperparameters", Family::full, std::make_unique<Profiled>(problem, options.model == "gp"), true};
}

/// On large data `direct` moves theta from the start, and the validation rows say when to stop.
std::vector<Stage> direct_on_minibatches(const Options& options, const Blocks& blocks) {
  Problem warm_start = variational_problem(options);
  Problem direct = final_problem(options);
  warm_start.rows = direct.rows = RowSet::fitting;
  std::vector<Stage> plan;
  if (!options.starts_warm()) {
    plan.push_back({"warm start", Family::full, std::make_unique<Stochastic>(warm_start, blocks.rows, true), true});
  }
  plan.push_back({"direct", Family::full, std::make_unique<Stochastic>(direct, blocks.rows), true});
  return plan;
}

bool needs_warm_start(const Problem& problem) {
  return is_predictive(problem.loss.objective) || !problem.loss.is_plain();
}

Stage warm_start_of_q(const Model& model) {
  Problem problem = variational_problem(model.options());
  problem.tolerance = 1e-2;
  return fit_q(model, "warm start", family_named(model.options().covariance), problem);
}

}  // namespace

Problem final_problem(const Options& options) {
  return {.loss = {objective_named(options.objective), options.smoothing, options.loss == "brier"},
          .eta = options.eta,
          .tolerance = options.tolerance,
          .constraints = {or_infinity(options.max_mean_norm), options.min_eigenvalue,
                          or_infinity(options.max_eigenvalue), or_infinity(options.max_covariance_norm)}};
}

Stage final_fit(const Model& model) {
  const Options& options = model.options();
  return fit_q(model, options.objective, family_named(options.covariance), final_problem(options));
}

std::vector<Stage> make_plan(const Model& model, const Vector& theta, const Blocks& blocks) {
  const Options& options = model.options();
  const Family family = family_named(options.covariance);
  const Problem last = final_problem(options);
  const bool learns_theta = model.freedom(theta, Objective::elbo).any();
  const bool tunes_theta = learns_theta && options.model == "gp" && is_predictive(last.loss.objective) &&
                           last.loss.is_plain() && has_validation(blocks);
  if (tunes_theta && last.loss.objective == Objective::direct && family == Family::full && !last.constraints.any() &&
      suits_minibatches(options, blocks) && blocks.rows >= kFewestRowsToSkipElbo) {
    return direct_on_minibatches(options, blocks);
  }
  std::vector<Stage> plan;
  if (learns_theta) {
    plan.push_back(fit_theta(model, blocks));
  } else if (!options.starts_warm() && needs_warm_start(last)) {
    plan.push_back(warm_start_of_q(model));
  }
  if (tunes_theta) plan.push_back({"validation", family, std::make_unique<HeldOut>(last), true});
  plan.push_back(final_fit(model));
  return plan;
}

std::vector<Stage> certifiable_plan(const Model& model, const Vector& theta, const Blocks& prior_rows) {
  std::vector<Stage> plan = make_plan(model, theta, prior_rows);
  std::erase_if(plan, [](const Stage& stage) { return !stage.learns_theta; });
  for (Stage& stage : plan) {
    stage.name += " (split rows)";
    stage.on_prior_rows = true;
  }
  if (needs_warm_start(final_problem(model.options()))) plan.push_back(warm_start_of_q(model));
  plan.push_back(final_fit(model));
  return plan;
}

bool needs_shuffle(const Model& model, const Vector& theta) {
  // The blocks of `joint` are part of the objective, and follow the files' order.
  return model.options().model == "gp" && model.options().objective != "joint" &&
         model.freedom(theta, Objective::elbo).any();
}

void require_memory(const Options& options, Index weights, bool is_full, int threads) {
  const auto size = static_cast<double>(weights);
  // In doubles for each entry of the covariance: the root's working set, L-BFGS's, and each thread's sums.
  const double doubles =
      is_full ? 16 + (is_predictive(objective_named(options.objective)) ? 30 : 0) + 5 * threads : 60 + 10 * threads;
  const double needed = doubles * sizeof(double) * size * (is_full ? size : 1);
  const char* way_out = is_full ? "Use --covariance diagonal, whose memory is linear in the weights, or --ignore the "
                                  "columns with many categories. In LIBSVM every index up to the highest is a weight."
                                : "Number the features without gaps, or leave rare ones out.";
  memory_budget().require(needed, fmt::format("a {} covariance of {} weights", is_full ? "full" : "diagonal", weights),
                          options.model == "gp" ? "Choose a smaller --inducing." : way_out);
}

}  // namespace lgm
