#include "train/plan.hpp"

#include "core/error.hpp"
#include "train/row_sets.hpp"

namespace lgm {
namespace {

constexpr Index kMostRowsForWholePasses = 4096;
constexpr Index kFewestRowsToSkipElbo = 10000;
constexpr double kWarmStartTolerance = 1e-2;  // In nats, for a stage whose result is only a start.
constexpr double kModeTolerance = 0.1;        // In nats for each weight.

/// The variational problem that gives the final fit its starting q, and under which theta is learned. It has the plain
/// log loss and no constraints: a bounded loss would drive the noise to infinity, as a point estimate would the prior's
/// scale. If the final loss is bounded, `collapsed` is replaced by `elbo` too, because it can drive the noise to 0,
/// where a bounded loss is flat.
Problem variational_problem(const Spec& spec) {
  const Problem last = final_problem(spec);
  const Objective objective = last.loss.objective;
  return {.loss = {is_predictive(objective) || !last.loss.is_plain() ? Objective::elbo : objective},
          .eta = objective == Objective::surrogate ? 1 : last.eta,
          .tolerance = last.tolerance,
          .is_centred = last.is_centred};
}

Stage fit_q(const Model& model, std::string name, CovarianceForm form, const Problem& problem) {
  const bool needs_lbfgs = is_predictive(problem.loss.objective) || !model.latent().has_full_curvature(form);
  return {std::move(name), needs_lbfgs ? Method::lbfgs : Method::natural_gradient, form, problem};
}

/// Whether many hyperparameters are to be learned from so many rows that minibatches beat whole passes.
bool suits_minibatches(const Model& model, const Blocks& blocks) {
  const Spec& spec = model.spec();
  return spec.model == ModelKind::gp && !(spec.is_fixed(Fixed::kernel) && spec.is_fixed(Fixed::inducing)) &&
         blocks.rows * function_count(spec, model.schema()) > kMostRowsForWholePasses && has_validation(blocks);
}

Stage fit_theta(const Model& model, const Blocks& blocks, bool is_exact) {
  const Spec& spec = model.spec();
  Problem problem = variational_problem(spec);
  if (is_exact) return {"hyperparameters", Method::exact_evidence, CovarianceForm::full, problem, true};
  if (suits_minibatches(model, blocks)) {
    problem.rows = RowSet::fitting;
    return {"hyperparameters", Method::minibatch, CovarianceForm::full, problem, true};
  }
  if (!model.latent().has_full_curvature(spec.objective.covariance)) {
    return {"hyperparameters", Method::lbfgs, CovarianceForm::diagonal, problem, true};
  }
  return {"hyperparameters", spec.model == ModelKind::gp ? Method::profiled_until_flat : Method::profiled,
          CovarianceForm::full, problem, true};
}

/// On large data, `direct` learns theta together with q on minibatches, and stops early by the validation rows.
std::vector<Stage> direct_on_minibatches(const Spec& spec) {
  Problem warm_start = variational_problem(spec);
  Problem direct = final_problem(spec);
  warm_start.rows = direct.rows = RowSet::fitting;
  std::vector<Stage> plan;
  if (!spec.starts_warm()) {
    plan.push_back({"warm start", Method::minibatch_warm_up, CovarianceForm::full, warm_start, true});
  }
  plan.push_back({"direct", Method::minibatch, CovarianceForm::full, direct, true, false, spec.objective.learns_eta});
  return plan;
}

bool needs_warm_start(const Problem& problem) {
  return is_predictive(problem.loss.objective) || !problem.loss.is_plain();
}

Stage warm_start_of_q(const Model& model) {
  Problem problem = variational_problem(model.spec());
  problem.tolerance = kWarmStartTolerance;
  return fit_q(model, "warm start", model.spec().objective.covariance, problem);
}

}  // namespace

Problem final_problem(const Spec& spec) {
  return {.loss = {spec.objective.kind, spec.objective.smoothing, spec.objective.loss == LossKind::brier},
          .eta = spec.eta(),
          .tolerance = spec.solver.tolerance,
          .constraints = {spec.objective.max_mean_norm.value_or(kInfinity), spec.objective.min_eigenvalue.value_or(0),
                          spec.objective.max_eigenvalue.value_or(kInfinity),
                          spec.objective.max_covariance_norm.value_or(kInfinity)},
          .is_centred = spec.is_categorical() && spec.has_blocks()};
}

Stage final_fit(const Model& model, Index rows) {
  const Spec& spec = model.spec();
  Problem problem = final_problem(spec);
  // Without the curvature between its blocks, q converges slowly, so the tolerance is for each row.
  if (spec.has_blocks()) problem.tolerance *= static_cast<double>(rows);
  return fit_q(model, name_of(spec.objective.kind), spec.objective.covariance, problem);
}

std::vector<Stage> latent_plan(const Model& model, const Vector& theta, const Blocks& blocks, bool is_exact) {
  const Spec& spec = model.spec();
  const CovarianceForm form = spec.objective.covariance;
  const Problem last = final_problem(spec);
  if (spec.objective.learns_eta && !has_validation(blocks))
    refuse_option("eta", "auto holds some rows out, and {} are too few for that. Use select --by cv.", blocks.rows);
  const bool learns_theta = model.bounds(theta, Objective::elbo).has_free_entry();
  // After theta is learned variationally, a GP may adjust it further under the predictive objective.
  const bool tunes_theta = learns_theta && spec.model == ModelKind::gp && is_predictive(last.loss.objective) &&
                           last.loss.is_plain() && has_validation(blocks);
  if (tunes_theta && last.loss.objective == Objective::direct && form == CovarianceForm::full &&
      !last.constraints.any() && suits_minibatches(model, blocks) &&
      blocks.rows * function_count(spec, model.schema()) >= kFewestRowsToSkipElbo) {
    return direct_on_minibatches(spec);
  }
  std::vector<Stage> plan;
  if (spec.is_categorical() && spec.model == ModelKind::glm && form != CovarianceForm::point && !spec.starts_warm()) {
    // The steps to the mode need no expectations.
    plan.push_back(warm_start_of_q(model));
    plan.back() = {"mode", Method::natural_gradient, CovarianceForm::point, plan.back().problem};
    plan.back().problem.tolerance = kModeTolerance * static_cast<double>(model.latent().size());
  }
  if (learns_theta) {
    plan.push_back(fit_theta(model, blocks, is_exact));
  } else if (!spec.starts_warm() && needs_warm_start(last)) {
    plan.push_back(warm_start_of_q(model));
  }
  Problem on_fitting_rows = last;
  on_fitting_rows.rows = RowSet::fitting;
  on_fitting_rows.tolerance = kWarmStartTolerance / last.eta;
  if (spec.objective.learns_eta) plan.push_back({"eta", Method::eta_search, form, on_fitting_rows, false, false, true});
  if (tunes_theta) plan.push_back({"validation", Method::early_stopping, form, on_fitting_rows, true});
  plan.push_back(final_fit(model, blocks.rows));
  return plan;
}

std::vector<Stage> certifiable_plan(const Model& model, const Vector& theta, const Blocks& prior_rows, Index rows) {
  std::vector<Stage> plan = latent_plan(model, theta, prior_rows);
  std::erase_if(plan, [](const Stage& stage) { return !stage.learns_theta; });
  for (Stage& stage : plan) {
    stage.name += " (split rows)";
    stage.on_prior_rows = true;
  }
  if (needs_warm_start(final_problem(model.spec()))) plan.push_back(warm_start_of_q(model));
  plan.push_back(final_fit(model, rows));
  return plan;
}

bool needs_shuffle(const Model& model, const Vector& theta) {
  // The blocks of `joint` are part of the objective, and follow the files' order.
  return model.spec().model == ModelKind::gp && model.spec().objective.kind != Objective::joint &&
         model.bounds(theta, Objective::elbo).has_free_entry();
}

void require_memory(const Spec& spec, Index weights, bool is_full, int threads, Index blocks) {
  const auto size = static_cast<double>(weights);
  // The doubles needed per entry of the covariance: for the root's matrices, for L-BFGS, and for each thread's sums.
  const double doubles = is_full ? 16 + (is_predictive(spec.objective.kind) ? 30 : 0) + 5 * threads : 60 + 10 * threads;
  const double needed = doubles * sizeof(double) * size * (is_full ? size / static_cast<double>(blocks) : 1);
  const char* way_out = is_full ? "Use --covariance diagonal, whose memory is linear in the weights, or --ignore the "
                                  "columns with many categories. In LIBSVM every index up to the highest is a weight."
                                : "Number the features without gaps, or leave rare ones out.";
  if (spec.has_formula() || !spec.glm.random.empty())
    way_out =
        "Only --objective elbo, with a full covariance, no constraint and no gp(), has a sparse posterior. It needs "
        "its rows in memory.";
  if (spec.has_several_functions())
    way_out = "Several latent functions share one dense covariance. Use fewer columns, groups or classes.";
  memory_budget().require(needed, fmt::format("a {} covariance of {} weights", is_full ? "full" : "diagonal", weights),
                          spec.model == ModelKind::gp ? "Choose a smaller --inducing." : way_out);
}

}  // namespace lgm
