#include "services/checks.hpp"

#include "core/error.hpp"
#include "core/threads.hpp"
#include "model/terms/summary.hpp"
#include "predict/leave_one_out.hpp"
#include "predict/pareto.hpp"
#include "services/fitted_rows.hpp"
#include "spec/posterior_notes.hpp"

namespace lgm::services {
namespace {

Strings warn_unless_converged(const FittedModel& fitted) {
  if (fitted.provenance().is_trial) refuse("{}", fitted.provenance().warning);
  if (fitted.provenance().status == Status::converged) return {};
  return {"the run has not converged, and this check takes q to be at its optimum."};
}

void write_left_out(Context& context, const Model& model, const Point& point, Shard shard, const OutputPath& path) {
  const std::unique_ptr<LatentEvaluator> evaluator = begin_forecasts(model, point);
  const Observation observation = model.observation(point);
  Strings names{"observed", "log_density", "leverage"};
  if (!observation.has_several_functions()) names.insert(names.end(), {"latent_mean", "latent_sd"});
  const auto predict = [&](const Shard& held) {
    Matrix out(held.local_rows(), names.size());
    parallel_for(context.threads, held.end_block - held.first_block, [&](int /*thread*/) -> ItemTask {
      return [&, work = std::make_shared<LeaveOneOut>(model, observation, *evaluator)](Index item) {
        const Rows rows = held.block(held.first_block + item);
        work->compute(rows);
        for (Index i = 0; i < rows.count(); ++i) {
          auto row = out.row(item * held.blocks.block_rows + i);
          row.head(3) << observation.target(rows, i), -work->losses[i], work->leverages[i];
          if (observation.has_several_functions()) continue;
          const Marginals& f = work->cavities;
          const auto [mean, sd] =
              observation.warp().latent(f.mean[i] + observation.offset(rows, i), f.variance[i] + f.conditional[i]);
          row.tail(2) << mean, sd;
        }
      };
    });
    return out;
  };
  PredictionStream stream;
  stream_rows(context, std::move(shard), std::ssize(names), predict, stream);
  write_predictions(context.cluster, {path, stream.rows, names}, stream.rounds, stream.next);
}

std::optional<OutputPath> prepare_any(Context& context, const FittedModel& fitted,
                                      const std::optional<PredictionOutput>& output) {
  return output ? std::optional(prepare_rows_output(context, fitted, *output)) : std::nullopt;
}

Report leave_one_out(Context& context, const FittedModel& fitted, const Data& data,
                     const std::optional<PredictionOutput>& output) {
  const StoredModel& stored = fitted.stored();
  require_sites(stored.spec, "--loo");
  const Strings warnings = warn_unless_converged(fitted);
  const std::optional<OutputPath> path = prepare_any(context, fitted, output);
  const Model model(stored.spec, stored.schema, stored.structure);
  Shard shard = read_training_rows(fitted, context, fitted.training_data(data));
  const MeanLoss risk = leave_one_out_risk(context.cluster, model, stored.point, shard, context.threads);
  if (path) write_left_out(context, model, stored.point, std::move(shard), *path);
  return {{{"rows", fitted.provenance().rows}},
          {{"risk_loo", risk.mean, "mean log loss of each training row, if it is left out"},
           {"risk_loo_se", risk.standard_error, "its standard error"}},
          warnings};
}

Report check_posterior(Context& context, const FittedModel& fitted, const Data& data, Index draws,
                       const std::optional<PredictionOutput>& output) {
  constexpr Index kMostWeights = 2000;
  constexpr Index kMostTellingWeights = 100;
  constexpr double kHighShape = 0.7;
  constexpr double kNearlyAll = 0.95;
  require_latent_model(fitted, "--pareto-k");
  const StoredModel& stored = fitted.stored();
  const Spec& spec = stored.spec;
  const Model model(spec, stored.schema, stored.structure);
  if (model.latent().has_conditional_variance())
    refuse_option("pareto-k", "needs a GLM without gp(), whose weights determine f.");
  if (!has_posterior(spec) || spec.objective.smoothing > 0 || spec.solver.certifiable)
    refuse_option("pareto-k", "needs a q that stands for the posterior of all the rows, under the plain log loss.");
  const Index size = model.latent().size();
  const Glm* glm = as_glm(model);
  if (size > kMostWeights || (glm != nullptr && glm->lacks_factor()))
    refuse_option("pareto-k", "takes at most {} weights, with an exact factor. With so many, it would tell nothing.",
                  kMostWeights);
  Strings warnings = warn_unless_converged(fitted);
  const std::optional<OutputPath> path = prepare_any(context, fitted, output);
  const Point point = model.dense_point(stored.point);
  const Shard shard = read_training_rows(fitted, context, fitted.training_data(data));
  const Vector log_weights = log_importance_weights(context.cluster, model, point, shard, draws, context.threads);
  if (path) {
    write_predictions(context.cluster, {*path, draws, {"log_weight"}}, 1, [&](Index /*round*/) {
      return context.cluster.is_root() ? PredictedRows{log_weights} : PredictedRows();
    });
  }
  const double shape = pareto_shape(log_weights);
  const Eigen::ArrayXd weights = (log_weights.array() - log_weights.maxCoeff()).exp();
  const double share = square(weights.mean()) / weights.square().mean();
  // k does not depend on the size of the weights' differences, so it can be high where they are all but equal.
  const bool is_poor = shape > kHighShape && share < kNearlyAll;
  if (is_poor && size > kMostTellingWeights) {
    warnings.push_back(
        fmt::format("k is high, but with {} weights that tells nothing: small errors in each of them add up.", size));
  } else if (is_poor) {
    warnings.push_back(fmt::format("k is above {}, so the posterior has mass where q has almost none. {}", kHighShape,
                                   spec.objective.covariance == CovarianceForm::full
                                       ? "Look for skewed coefficients, as of rare events."
                                       : "Train with --covariance full."));
  }
  return {{{"rows", shard.blocks.rows}, {"weights", size}, {"draws", draws}},
          {{"pareto_k", shape, "tail shape of the importance weights: below 0.5 is good, and above 0.7 is poor"},
           {"effective_share", share,
            "their effective sample size, as a share of the draws; above 0.95, q is good at any k"}},
          warnings};
}

}  // namespace

Report evaluate(Context& context, const FittedModel& fitted, const Data& data, const EvaluateOptions& options) {
  if (options.kind == EvaluateOptions::Kind::leave_one_out) return leave_one_out(context, fitted, data, options.output);
  if (options.kind == EvaluateOptions::Kind::scores) return fitted.evaluate(context, data);
  return check_posterior(context, fitted, data, options.draws, options.output);
}

}  // namespace lgm::services
