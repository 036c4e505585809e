// A fitted GLM or GP.
#include <fmt/ranges.h>

#include <mutex>
#include "core/error.hpp"
#include "core/plural.hpp"
#include "core/threads.hpp"
#include "data/exchange.hpp"
#include "data/files.hpp"
#include "data/formula_columns.hpp"
#include "data/load.hpp"
#include "risk/certify.hpp"
#include "services/fitted_model.hpp"
#include "services/fitted_rows.hpp"
#include "spec/posterior_notes.hpp"

namespace lgm::services {
namespace {

std::vector<Figure> in_other_terms(const LikelihoodKind& kind, const std::vector<Hyperparameter>& all) {
  const auto& [name, exponent, meaning] = kind.other_term;
  if (name == nullptr || all.empty() || all[0].name != kind.parameters[0].name) return {};
  return {{name, std::pow(all[0].value, exponent), meaning}};
}

std::string describe_classes(const Column& target) {
  if (!target.has_classes()) return "";
  if (target.domain == Domain::label) return fmt::format(", whose positive class is '{}'", target.levels[1]);
  return fmt::format(", with the classes {}", fmt::join(target.levels, target.domain == Domain::ranks ? " < " : ", "));
}

class FittedLatentModel final : public FittedModel {
 public:
  FittedLatentModel(StoredModel stored, Provenance provenance)
      : FittedModel(std::move(stored), std::move(provenance)),
        model_(stored_.spec, stored_.schema, stored_.structure) {}

  [[nodiscard]] std::string describe() const override {
    return fmt::format("{}, {} likelihood, objective {}", model_.latent().name(), stored_.spec.likelihood.name,
                       name_of(stored_.spec.objective.kind));
  }

  [[nodiscard]] std::string describe_data(bool is_streamed) const override {
    const Column& target = stored_.schema.target();
    return fmt::format("{}{}; target {}{}\n{}", count_of(provenance_.rows, "row"),
                       is_streamed ? ", streamed from disk" : "", target.name, describe_classes(target),
                       describe_features(stored_.schema, "feature"));
  }

  [[nodiscard]] ModelSummary summarize(bool levels) const override {
    const Spec& spec = stored_.spec;
    ModelSummary summary{.likelihood = spec.likelihood.name,
                         .warnings = model_.warnings(stored_.point),
                         .hyperparameters = model_.hyperparameters(estimated_point(stored_.point, stored_.structure))};
    if (model_.latent().has_conditional_variance() && spec.objective.kind != Objective::elbo) {
      summary.evidence_condition = fmt::format(", if the {} are independent given the inducing values",
                                               spec.objective.kind == Objective::joint ? "blocks" : "rows");
    }
    summary.in_other_terms = in_other_terms(likelihood_of(spec), summary.hyperparameters);
    if (const Glm* glm = as_glm(model_)) {
      const GlmSummary terms(model_, stored_.point, stored_.structure, has_posterior(spec));
      summary.warnings = terms.warnings();
      summary.coefficients = terms.coefficients(levels);
      summary.covariance = terms.covariance(summary.coefficients);
      summary.components = terms.components();
      summary.smooths = terms.smooths();
      summary.descriptions = terms.descriptions();
      summary.aliased = terms.aliased();
      summary.posterior = glm->form();
      if (likelihood_of(spec).is_gaussian() && !glm->has_conditional_variance())
        summary.to_restricted_likelihood = terms.to_restricted_likelihood();
    }
    return summary;
  }

  /// Files are read twice: first to check and count the rows, and then a round at a time.
  PredictionStream predict(Context& context, const Data& data, const PredictOptions& options) const override {
    require_levels(options.quantiles);
    const bool is_mixed = options.precision == Precision::mixed;
    if (is_mixed && stored_.spec.model != ModelKind::gp)
      refuse_option("precision", "mixed applies only to the predictions of a GP.");
    if (as_glm(model_) == nullptr && (options.groups || options.by_term))
      refuse_option(options.groups ? "groups" : "terms", "applies only to a GLM.");
    const Groups groups = options.groups.value_or(Groups::fitted);
    Schema schema = groups == Groups::fitted ? stored_.schema : without_groups(stored_.schema, stored_.spec);
    for (Column& column : schema.columns)
      column.tells_new_levels =
          as_glm(model_) != nullptr && column.role == Role::feature && (options.draws > 0 || options.covariance);
    Loaded loaded = read_for(*this, context, data, schema, Use::predicting, Reuse::once, options.id);
    // Short rounds let a caller stop between them.
    if (context.cluster.size() == 1) loaded.shard = std::move(loaded.shard).as_stream(Index{4096} * context.threads);
    const auto joint =
        joint_predictor(context, schema, loaded.shard,
                        {options.draws, options.seed.value_or(stored_.spec.solver.seed), options.covariance, groups,
                         std::min(loaded.shard.blocks.rows, loaded.shard.blocks.block_rows * context.threads)});
    const auto predictor = predictor_for(schema, {options.quantiles, loaded.has_target, is_mixed, groups,
                                                  options.by_term, options.survival_times, options.interval, joint});
    PredictionStream stream{.names = predictor->names(), .warnings = std::move(loaded.warnings)};
    if (joint) stream.matrices = joint->matrices();
    if ((joint || options.interval) && !has_posterior(stored_.spec))
      stream.warnings.emplace_back("this run's q is not a posterior, so only the spread of the target has a meaning.");
    stream_rows(
        context, std::move(loaded.shard), predictor->width(),
        [predictor, threads = context.threads](Shard rows) { return predictor->predict(std::move(rows), threads); },
        stream);
    return stream;
  }

  Report evaluate(Context& context, const Data& data) const override {
    Schema schema = stored_.schema;
    schema.skips_weightless_rows();
    const Loaded loaded = read_for(*this, context, data, schema, Use::scoring, Reuse::once);
    const Scores scores = score(context.cluster, model_, stored_.point, loaded.shard, context.threads);
    return {{{"rows", loaded.shard.blocks.rows}}, scores.figures(), loaded.warnings};
  }

 private:
  /// The bounds need the prior's whitening, which only a dense q has.
  Certification certify_on(Context& context, const Data& data, const CertifyOptions& options) const override {
    constexpr Index kMostWeights = 10'000;
    const Shard shard = read_training_rows(*this, context, data);
    const Glm* glm = as_glm(model_);
    if (glm != nullptr && glm->is_sparse() && (glm->size() > kMostWeights || glm->lacks_factor()))
      return uncertifiable(fmt::format("it needs an exact posterior of at most {} weights.", kMostWeights));
    return certify_rows(context.cluster, model_, model_.dense_point(stored_.point), shard, options);
  }

  /// The latest few are kept, since preparing one takes far longer than predicting a few rows.
  std::shared_ptr<const RowPredictor> predictor_for(const Schema& schema, const RowPredictor::Wanted& wanted) const {
    constexpr std::size_t kMostKept = 4;
    if (wanted.joint) return std::make_shared<RowPredictor>(model_, stored_.point, schema, wanted);
    const std::scoped_lock lock(preparing_);
    for (const auto& [its_wanted, predictor] : latest_) {
      if (its_wanted == wanted) return predictor;
    }
    if (latest_.size() == kMostKept) latest_.erase(latest_.begin());
    return latest_.emplace_back(wanted, std::make_shared<RowPredictor>(model_, stored_.point, schema, wanted)).second;
  }

  /// Null if nothing joint is wanted.
  std::shared_ptr<const JointPredictor> joint_predictor(Context& context, const Schema& schema, const Shard& shard,
                                                        const JointPredictor::Wanted& wanted) const {
    const Index rows = shard.blocks.rows;
    if (wanted.draws == 0 && !wanted.covariance) return nullptr;
    if (rows == 0 || !shard.is_streamed())
      refuse_option(wanted.covariance ? "latent-covariance" : "draws", "needs some rows.");
    if (wanted.covariance && rows > JointPredictor::kMostCovarianceRows)
      refuse_option("latent-covariance", "takes at most {} rows, and these are {}. Use --draws.",
                    JointPredictor::kMostCovarianceRows, rows);
    Columns anchors;
    if (wanted.draws > 0 && model_.latent().has_conditional_variance()) {
      const Columns sample = sample_rows(context.cluster, shard, schema.width(), JointPredictor::kMostAnchors);
      const Record shared = context.cluster.from_root([&] {
        return Record().set_matrix("rows", Matrix::NullaryExpr(sample.rows, schema.width(),
                                                               [&](Index i, Index c) { return sample.dense[c][i]; }));
      });
      anchors.rows = shared.matrix("rows").rows();
      for (const auto& column : shared.matrix("rows").colwise())
        anchors.dense.emplace_back(column.begin(), column.end());
    }
    const SharedThreads threads(context.threads);
    return std::make_shared<JointPredictor>(model_, stored_.point, schema, wanted, std::move(anchors), shard);
  }

  Model model_;
  mutable std::mutex preparing_;
  mutable std::vector<std::pair<RowPredictor::Wanted, std::shared_ptr<const RowPredictor>>> latest_;
};

}  // namespace

std::string describe_features(const Schema& schema, const std::string& noun) {
  constexpr std::size_t kMostFeaturesListed = 30;
  Strings parts;
  for (const Index c : schema.features()) {
    const Column& column = schema.columns[c];
    parts.push_back(column.name);
    if (column.domain == Domain::time) parts.back() += " (a time, in days)";
    if (column.has_levels())
      parts.back() += fmt::format(" ({} {})", column.levels.size(), column.random ? "groups" : "categories");
  }
  const Numbered& numbered = schema.numbered;
  const Index count = std::ssize(parts) + numbered.sparse_count();
  if (parts.size() > kMostFeaturesListed) {
    parts.resize(kMostFeaturesListed);
    parts.emplace_back("...");
  }
  if (numbered.is_sparse)
    parts.push_back(fmt::format("x{} to x{} (sparse, and not standardised)", numbered.first, numbered.end - 1));
  if (count == 0) return fmt::format("no {}s", noun);
  return fmt::format("{}: {}", count_of(count, noun), fmt::join(parts, ", "));
}

std::unique_ptr<FittedModel> make_fitted_latent_model(StoredModel stored, Provenance provenance) {
  return std::make_unique<FittedLatentModel>(std::move(stored), std::move(provenance));
}

}  // namespace lgm::services
