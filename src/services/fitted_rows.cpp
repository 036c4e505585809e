#include "services/fitted_rows.hpp"

#include "core/error.hpp"
#include "data/exchange.hpp"
#include "data/files.hpp"
#include "data/formats/memory_table.hpp"
#include "model/model.hpp"
#include "train/data/data_identity.hpp"

namespace lgm::services {
namespace {

/// How many blocks a rank predicts in one round: few enough for little memory, and enough for its threads.
Index blocks_in_round(const Shard& shard, Index columns, int ranks, int threads) {
  constexpr Index kMostValues = 1 << 19;
  const Index rows = std::min(shard.stream.window_rows, kMostValues / columns);
  return std::min<Index>(std::max<Index>(rows / shard.blocks.block_rows, threads), shard.blocks.count() / ranks + 1);
}

}  // namespace

Loaded read_for(const FittedModel& model, Context& context, const Data& data, const Schema& schema, Use use,
                Reuse reuse, const std::optional<std::string>& id) {
  for (const auto& [name, is_given] :
       {std::pair("metadata", !data.metadata.empty()), {"text", data.text.has_value()}, {"lines", data.is_in_lines}}) {
    if (is_given) refuse_option(name, "applies only to a topic model.");
  }
  if (reuse == Reuse::once) require_effect(data.reading, data.files);
  model.require_fitted();
  const DataSpec& trained = model.stored().spec.data;
  const std::unique_ptr<Source> table = open_memory_table(data.view, context.cluster.rank());
  Input input{.paths = table ? names_of_tables(context.cluster) : data.files,
              .reading = data.reading,
              .missing = data.missing.value_or(trained.missing),
              .memory = data.memory.value_or(0),
              .reuse = reuse,
              .table = table.get(),
              .id = id};
  if (input.reading.na_values.empty()) input.reading.na_values = trained.reading.na_values;
  return lgm::load(context.cluster, input, schema, use);
}

Shard read_training_rows(const FittedModel& model, Context& context, const Data& data, Reuse reuse) {
  const Schema& schema = model.stored().schema;
  const Provenance& run = model.provenance();
  Shard shard = read_for(model, context, data, schema, Use::scoring, reuse).shard;
  require_same_data(context.cluster, {run.fingerprint, run.rows},
                    {fingerprint(context.cluster, shard, schema.width()), shard.blocks.rows},
                    DataSpec{data.files}.name(), run.path);
  return shard;
}

void stream_rows(Context& context, Shard whole, Index width, const std::function<Matrix(Shard)>& predict,
                 PredictionStream& stream) {
  const auto shard = std::make_shared<Shard>(std::move(whole));
  const int ranks = context.cluster.size();
  const Index each = blocks_in_round(*shard, width, ranks, context.threads);
  stream.rows = shard->blocks.rows;
  if (shard->is_streamed()) stream.rounds = (shard->blocks.count() + each * ranks - 1) / (each * ranks);
  stream.next = [=, rank = context.cluster.rank()](Index round) {
    if (!shard->is_streamed()) return PredictedRows{predict(std::move(*shard))};
    const Blocks& blocks = shard->blocks;
    const Index first = (round * ranks + rank) * each;
    if (first >= blocks.count()) return PredictedRows();
    Shard window{blocks, first, std::min(first + each, blocks.count())};
    window.held = shard->stream.fetch(window.first_row(), window.local_rows());
    Strings ids = std::move(window.held.ids);
    return PredictedRows{predict(std::move(window)), std::move(ids)};
  };
}

void require_latent_model(const FittedModel& model, const std::string& what) {
  if (reads_corpus(model.stored().spec)) refuse("{} does not apply to a topic model.", what);
}

}  // namespace lgm::services
