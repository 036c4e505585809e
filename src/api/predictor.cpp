#include "api/call.hpp"
#include "data/load.hpp"
#include "risk/predictions.hpp"
#include "store/run.hpp"

namespace lgm {
inline namespace v1 {

struct Predictor::Contents : FittedFile {
  /// Collective.
  Loaded load_rows(Cluster& cluster, const Table& rows, Use use) const {
    const std::unique_ptr<Source> table = open_memory_table(rows, cluster.rank());
    Loaded loaded = load(cluster,
                         {.paths = names_of_tables(cluster),
                          .reading = {.na_values = fitted.options.reading.na_values},
                          .missing = fitted.options.missing,
                          .table = table.get()},
                         fitted.schema, use);
    if (!doubt.empty()) loaded.warnings.push_back(doubt);
    return loaded;
  }
};

Predictor::Predictor(MPI_Comm ranks, const std::string& run_file)
    : contents_(library_call({ranks}, [&](Cluster& cluster) {
        auto contents = std::make_shared<const Contents>(Contents{read_fitted(cluster, run_file)});
        cluster.together([&] {
          if (contents->fitted.options.model == "ctm")
            refuse("{} is a topic model. Use the program for those.", run_file);
        });
        return contents;
      })) {}

Prediction Predictor::predict(const Table& rows, const std::vector<double>& quantiles) const {
  return library_call({}, [&](Cluster& alone) {
    const auto& [options, schema, structure, point] = contents_->fitted;
    Loaded loaded = contents_->load_rows(alone, rows, Use::predicting);
    const Model model(options, schema, structure);
    const RowPredictor predictor(model, point, quantiles, loaded.has_target);
    const Predictions found{predictor.names(), predictor.predict(std::move(loaded.shard), 1)};
    Prediction result{.warnings = std::move(loaded.warnings)};
    for (Index c = 0; c < found.values.cols(); ++c) {
      result.columns[found.names[c]].assign(found.values.col(c).begin(), found.values.col(c).end());
    }
    return result;
  });
}

Assessment Predictor::evaluate(MPI_Comm ranks, const Table& rows) const {
  return library_call({ranks}, [&](Cluster& cluster) {
    const auto& [options, schema, structure, point] = contents_->fitted;
    const Loaded loaded = contents_->load_rows(cluster, rows, Use::scoring);
    Assessment result{{{"rows", static_cast<double>(loaded.shard.blocks.rows)}}, loaded.warnings};
    for (const Figure& figure : score(cluster, Model(options, schema, structure), point, loaded.shard, 1).figures()) {
      result.scores[figure.name] = figure.value;
    }
    return result;
  });
}

}  // namespace v1
}  // namespace lgm
