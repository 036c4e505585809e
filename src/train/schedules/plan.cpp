#include "train/schedules/plan.hpp"

#include "core/error.hpp"
#include "model/terms/default_prior.hpp"
#include "model/terms/glm.hpp"
#include "train/data/row_sets.hpp"

namespace lgm {
namespace {

constexpr Index kMostRowsForWholePasses = 4096;
constexpr Index kFewestRowsToSkipElbo = 10000;
constexpr double kWarmStartTolerance = 1e-2;  // In nats, for a stage whose result is only a start.
constexpr double kModeTolerance = 0.1;        // In nats for each weight.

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
  const Glm* glm = as_glm(model);
  if (glm == nullptr) return {"hyperparameters", Method::profiled, CovarianceForm::full, problem, true};
  // A diagonal q understates the variances, so theta is learned under a full one if that is affordable.

  if (!glm->has_full_curvature(spec.objective.covariance) && glm->predictor().fixed_size() > kMostFixedForFull)
    return {"hyperparameters", Method::lbfgs, CovarianceForm::diagonal, problem, true};
  return {"hyperparameters", Method::newton, CovarianceForm::full, problem, true};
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

Problem variational_problem(const Spec& spec) {
  const Problem last = final_problem(spec);
  const Objective objective = last.loss.objective;
  return {.loss = {is_predictive(objective) || !last.loss.is_plain() ? Objective::elbo : objective},
          .eta = objective == Objective::surrogate ? 1 : last.eta,
          .tolerance = last.tolerance,
          .is_centred = last.is_centred};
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
  if (as_glm(model) != nullptr && as_glm(model)->ends_in_profile())
    return {{name_of(spec.objective.kind), Method::newton, form, last}};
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

}  // namespace lgm
