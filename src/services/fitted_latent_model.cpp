// A fitted GLM or GP.
#include <fmt/ranges.h>

#include "core/error.hpp"
#include "data/exchange.hpp"
#include "data/files.hpp"
#include "data/formats/memory_table.hpp"
#include "data/load.hpp"
#include "risk/certify.hpp"
#include "services/fitted_model.hpp"
#include "train/trainer.hpp"

namespace lgm::services {
namespace {

/// How many blocks a rank predicts in one round: few enough for little memory, and enough for its threads.
Index blocks_in_round(const Shard& shard, Index columns, int ranks, int threads) {
  constexpr Index kMostValues = 1 << 19;
  const Index rows = std::min(shard.stream.window_rows, kMostValues / columns);
  return std::min<Index>(std::max<Index>(rows / shard.blocks.block_rows, threads), shard.blocks.count() / ranks + 1);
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
    return fmt::format("{} rows{}; target {}{}\n{}", provenance_.rows, is_streamed ? ", streamed from disk" : "",
                       target.name,
                       target.levels.empty() ? "" : fmt::format(", whose positive class is '{}'", target.levels[1]),
                       describe_features(stored_.schema, "feature"));
  }

  [[nodiscard]] ModelSummary summarize() const override {
    constexpr double kNormal975 = 1.959963984540054;
    const Spec& spec = stored_.spec;
    ModelSummary summary{.likelihood = spec.likelihood.name,
                         .warnings = model_.latent().warnings(model_.latent_point(stored_.point)),
                         .hyperparameters = model_.hyperparameters(stored_.point)};
    if (model_.latent().has_conditional_variance() && spec.objective.kind != Objective::elbo) {
      summary.evidence_condition = fmt::format(", if the {} are independent given the inducing values",
                                               spec.objective.kind == Objective::joint ? "blocks" : "rows");
    }
    const double reach = why_no_intervals(spec).empty() ? kNormal975 : kNaN;
    const Coefficients found = model_.coefficients(stored_.point).value_or(Coefficients());
    for (Index j = 0; j < found.mean.size(); ++j) {
      const double mean = found.mean[j];
      summary.coefficients.push_back(
          {found.names[j], mean, found.sd[j], mean - reach * found.sd[j], mean + reach * found.sd[j]});
    }
    return summary;
  }

  /// Files are read twice: first to check and count the rows, and then a round at a time.
  PredictionStream predict(Context& context, const Data& data, const PredictOptions& options) const override {
    require_levels(options.quantiles);
    const bool is_mixed = options.precision == Precision::mixed;
    if (is_mixed && stored_.spec.model != ModelKind::gp)
      refuse_option("precision", "mixed applies only to the predictions of a GP.");
    Loaded loaded = read(context, data, Use::predicting, Reuse::once, options.id);
    const auto predictor =
        std::make_shared<RowPredictor>(model_, stored_.point, options.quantiles, loaded.has_target, is_mixed);
    const auto shard = std::make_shared<Shard>(std::move(loaded.shard));
    PredictionStream stream{
        .names = predictor->names(), .rows = shard->blocks.rows, .warnings = std::move(loaded.warnings)};
    const int ranks = context.cluster.size();
    const Index each = blocks_in_round(*shard, std::ssize(stream.names), ranks, context.threads);
    if (shard->is_streamed()) stream.rounds = (shard->blocks.count() + each * ranks - 1) / (each * ranks);
    stream.next = [=, rank = context.cluster.rank(), threads = context.threads](Index round) {
      if (!shard->is_streamed()) return PredictedRows{predictor->predict(std::move(*shard), threads)};
      const Blocks& blocks = shard->blocks;
      const Index first = (round * ranks + rank) * each;
      if (first >= blocks.count()) return PredictedRows();
      Shard window{blocks, first, std::min(first + each, blocks.count())};
      window.held = shard->stream.fetch(window.first_row(), window.local_rows());
      Strings ids = std::move(window.held.ids);
      return PredictedRows{predictor->predict(std::move(window), threads), std::move(ids)};
    };
    return stream;
  }

  Report evaluate(Context& context, const Data& data) const override {
    const Loaded loaded = read(context, data, Use::scoring, Reuse::once);
    const Scores scores = score(context.cluster, model_, stored_.point, loaded.shard, context.threads);
    return {{{"rows", loaded.shard.blocks.rows}}, scores.figures(), loaded.warnings};
  }

 private:
  Certification certify_on(Context& context, const Data& data, const CertifyOptions& options) const override {
    const Shard shard = read(context, data, Use::scoring, Reuse::seldom).shard;
    require_same_data(context.cluster, {provenance_.fingerprint, provenance_.rows},
                      {fingerprint(context.cluster, shard, stored_.schema.width()), shard.blocks.rows},
                      DataSpec{data.files}.name(), provenance_.path);
    return certify_rows(context.cluster, model_, stored_.point, shard, options);
  }

  Loaded read(Context& context, const Data& data, Use use, Reuse reuse,
              const std::optional<std::string>& id = {}) const {
    if (reuse == Reuse::once) require_effect(data.reading, data.files);
    const DataSpec& trained = stored_.spec.data;
    const std::unique_ptr<Source> table = open_memory_table(data.view, context.cluster.rank());
    Input input{.paths = table ? names_of_tables(context.cluster) : data.files,
                .reading = data.reading,
                .missing = data.missing.value_or(trained.missing),
                .memory = data.memory.value_or(0),
                .reuse = reuse,
                .table = table.get(),
                .id = id};
    if (input.reading.na_values.empty()) input.reading.na_values = trained.reading.na_values;
    return lgm::load(context.cluster, input, stored_.schema, use);
  }

  Model model_;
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
      parts.back() += fmt::format(" ({} {})", column.levels.size(), column.random ? "random intercepts" : "categories");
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
  return fmt::format("{} {}{}: {}", count, noun, count == 1 ? "" : "s", fmt::join(parts, ", "));
}

std::unique_ptr<FittedModel> make_fitted_latent_model(StoredModel stored, Provenance provenance) {
  return std::make_unique<FittedLatentModel>(std::move(stored), std::move(provenance));
}

}  // namespace lgm::services
