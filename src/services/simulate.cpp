#include "services/simulate.hpp"

#include <fmt/ranges.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "data/csv_writer.hpp"
#include "data/table_writer.hpp"
#include "model/ctm/simulation.hpp"
#include "model/simulation.hpp"
#include "model/terms/summary.hpp"
#include "services/outputs.hpp"
#include "spec/resolve.hpp"

namespace lgm::services {
namespace {

constexpr Index kBlockValues = 1 << 19;

/// The rows [first, first + count) of the data set that the seed defines.
struct RowRange {
  Index first;
  Index count;
};

nlohmann::json matrix_as_json(const Matrix& matrix) {
  nlohmann::json rows;
  for (const auto& row : matrix.rowwise()) rows.push_back(std::vector<double>(row.begin(), row.end()));
  return rows;
}

nlohmann::ordered_json describe_truth(const Simulation& simulation) {
  const Model& model = simulation.model();
  const Spec& spec = model.spec();
  const Point& truth = simulation.truth();
  nlohmann::ordered_json json{
      {"model", name_of(spec.model)}, {"likelihood", spec.likelihood.name}, {"seed", spec.solver.seed}};
  for (const auto& [name, value] : model.hyperparameters(truth)) json["hyperparameters"][name] = value;
  if (const Glm* glm = as_glm(model)) {
    for (const CoefficientSummary& each : GlmSummary(model, truth, glm->structure(), false).coefficients(false))
      json["coefficients"][each.name] = each.mean;
    return json;
  }
  json["kernel"] = spec.gp.kernel;
  json["whitened_values"] = matrix_as_json(truth.mean.transpose())[0];
  json["inducing_inputs"] =
      matrix_as_json(model.latent().describe(model.latent_point(truth)).matrix("inducing_inputs"));
  return json;
}

/// This function and `simulate_corpus` write the data, and return the true parameters as JSON.
std::string simulate_table(Cluster& cluster, Spec spec, const Arguments& arguments, const OutputPath& out,
                           RowRange rows) {
  for (const char* name : {"words", "length"}) {
    if (arguments.has(name)) refuse_option(name, "applies only to --model ctm.");
  }
  if (likelihood_of(spec).support == Support::classes)
    refuse_option("likelihood", "{} needs a list of classes, which simulate does not take.", spec.likelihood.name);
  const Index features = arguments.read("dimensions", &Value::whole, 1, kMostColumns - 2).value_or(5);
  if (spec.glm.learn_prior_sd) arguments["prior-sd"].reject("a number, since it is the truth");
  if (!arguments.has("prior-sd")) spec.glm.prior_sd = 1 / std::sqrt(static_cast<double>(features));
  if (!arguments.has("intercept-sd")) spec.glm.intercept_sd = 1;
  const bool is_gp = spec.model == ModelKind::gp;
  spec.intercept = !is_gp;
  const Simulation simulation(spec, features);
  Strings names = simulation.names();
  if (!arguments.has("latent")) names.pop_back();
  const Index width = std::ssize(names) + (is_gp ? simulation.truth().size() : 0);
  const Blocks blocks{rows.count,
                      static_cast<Index>(std::bit_floor<std::size_t>(std::max<Index>(64, kBlockValues / width)))};
  write_table(cluster, out, names, (blocks.count() - 1) / cluster.size() + 1, [&](Index round) -> Matrix {
    const Index block = round * cluster.size() + cluster.rank();
    if (block >= blocks.count()) return {};
    return simulation.rows(rows.first + blocks.first_row(block), blocks.rows_in(block)).leftCols(std::ssize(names));
  });
  return describe_truth(simulation).dump(2);
}

std::string simulate_corpus(Cluster& cluster, const Spec& spec, const Arguments& arguments, const OutputPath& out,
                            RowRange rows) {
  for (const char* name : {"dimensions", "latent"}) {
    if (arguments.has(name)) refuse_option(name, "does not apply to a topic model.");
  }
  const Index length = arguments.read("length", &Value::whole, 1, 10'000'000).value_or(100);
  const Index words = arguments.read("words", &Value::whole, 2, 1'000'000).value_or(1000);
  const CorpusSimulation simulation(spec.ctm.topics.value_or(10), words, length, spec.solver.seed);
  const Blocks blocks{rows.count, 1 + kBlockValues / length};
  write_csv(cluster, out, {}, (blocks.count() - 1) / cluster.size() + 1, [&](Index round) {
    const Index block = round * cluster.size() + cluster.rank();
    return simulation.documents(rows.first + blocks.first_row(block), blocks.rows_in(block));
  });
  const TopicModel& truth = simulation.truth();
  return nlohmann::ordered_json{{"model", name_of(spec.model)},
                                {"seed", spec.solver.seed},
                                {"prior_mean", matrix_as_json(truth.prior_mean.transpose())[0]},
                                {"prior_covariance", matrix_as_json(truth.prior_covariance)},
                                {"topic_correlations", matrix_as_json(truth.correlations())},
                                {"topics", matrix_as_json(truth.topics)}}
      .dump();
}

}  // namespace

Simulated simulate(Context& context, const Arguments& arguments) {
  const Spec spec = resolve(arguments);
  const RowRange rows{arguments.read("first-row", &Value::whole, 0, Index{1} << 53).value_or(0),
                      arguments["rows"].whole(1)};
  const std::string& out = arguments["out"].text();
  const std::string truth = arguments.read("truth", &Value::text).value_or(out + ".truth.json");
  const Strings endings = reads_corpus(spec) ? Strings{".ldac", ".ldac.gz"} : Strings{".csv", ".csv.gz", ".h5"};
  if (std::ranges::none_of(endings, [&](const std::string& ending) { return out.ends_with(ending); }))
    arguments["out"].reject(fmt::format("a name that ends in {}", fmt::join(endings, " or ")));
  if (!truth.ends_with(".json")) arguments["truth"].reject("a name that ends in .json");
  const OutputPath rows_path = prepare_output(context, out, {});
  const OutputPath truth_path = prepare_output(context, truth, {});

  Cluster& cluster = context.cluster;
  const std::string described = reads_corpus(spec) ? simulate_corpus(cluster, spec, arguments, rows_path, rows)
                                                   : simulate_table(cluster, spec, arguments, rows_path, rows);
  cluster.together([&] {
    if (!cluster.is_root()) return;
    Replacement replacement(truth_path);
    if (!(std::ofstream(replacement.temporary()) << described << std::endl)) replacement.fail("the write failed");
    replacement.commit();
  });
  return {rows.count, out, truth};
}

std::vector<OptionGroup> simulate_options() {
  return {{"Output",
           {{"rows", "N", "how many rows, or documents"},
            {"out", "FILE", "a .csv, .csv.gz or .h5 file, or for ctm .ldac or .ldac.gz; it is replaced"},
            {"truth", "FILE", "the true parameters, as JSON (--out with .truth.json added)"},
            {"dimensions", "D", "the features x1 ... xD are independent standard normals (5)"},
            {"latent", "", "add the true latent function, as the column f"},
            {"seed", "N", "(0)"},
            {"first-row", "N", "skip N rows, for a test set with the same truth (0)"}}},
          {"Truth",
           {{"model", "NAME", "glm (default), gp or ctm"},
            {"likelihood", "NAME", "any of train's that needs no classes and no trials (gaussian)"},
            {"noise-variance", "X", "(0.5)"},
            {"dispersion", "K", "(1)"},
            {"dof", "NU", "(4)"},
            {"prior-sd", "X", "of a GLM's coefficients (1 / sqrt(D))"},
            {"intercept-sd", "X", "(1)"},
            {"kernel", "EXPR", "of a GP, as in train (matern52)"},
            {"lengthscale", "X", "(sqrt(D))"},
            {"kernel-variance", "X", "(1)"},
            {"inducing", "M", "f is the GP's mean given a draw of its values at M random inputs (256)"},
            {"topics", "K", "of a ctm; 1 and 2, 3 and 4, ... are correlated (10)"},
            {"words", "W", "in its vocabulary (1000)"},
            {"length", "N", "of each document (100)"}}}};
}

}  // namespace lgm::services
