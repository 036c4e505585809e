#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/outputs.hpp"
#include "cli/topic_commands.hpp"
#include "cli/train_options.hpp"
#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "data/table_writer.hpp"
#include "model/simulation.hpp"
#include "store/run.hpp"

namespace lgm::cli {
namespace {

using Json = nlohmann::ordered_json;
constexpr Index kBlockValues = 1 << 19;
constexpr Index kDefaultFeatures = 5;

Options options_of(const Arguments& arguments, Index features) {
  Options defaults;
  defaults.prior_sd = 1 / std::sqrt(static_cast<double>(features));
  defaults.intercept_sd = 1;
  Options options = with_arguments(defaults, arguments);
  check_combinations(options, arguments);
  if (options.learn_prior_sd) arguments["prior-sd"].reject("a number, since it is the truth");
  if (options.model == "gp") options.intercept = false;
  return options;
}

Json describe_truth(const Simulation& simulation) {
  const Model& model = simulation.model();
  const Point& truth = simulation.truth();
  const auto listed = [](const auto& values) { return std::vector<double>(values.begin(), values.end()); };
  Json json{
      {"model", model.options().model}, {"likelihood", model.options().likelihood}, {"seed", model.options().seed}};
  for (const auto& [name, value] : model.hyperparameters(truth)) json["hyperparameters"][name] = value;
  if (const auto found = model.coefficients(truth)) {
    for (Index j = 0; j < truth.size(); ++j) json["coefficients"][found->names[j]] = found->mean[j];
    return json;
  }
  json["kernel"] = model.options().kernel;
  json["whitened_values"] = listed(truth.mean);
  const Matrix inputs = model.latent().describe(model.latent_point(truth)).matrix("inducing_inputs");
  for (const auto& point : inputs.rowwise()) json["inducing_inputs"].push_back(listed(point));
  return json;
}

std::string simulate_rows(Cluster& cluster, const Arguments& arguments, const OutputPath& out, Index first,
                          Index rows) {
  std::unique_ptr<Simulation> simulation;
  cluster.together([&] {
    const Index features =
        arguments.has("dimensions") ? arguments["dimensions"].whole(1, kMostColumns - 2) : kDefaultFeatures;
    simulation = std::make_unique<Simulation>(options_of(arguments, features), features);
  });
  Strings names = simulation->names();
  if (!arguments.has("latent")) names.pop_back();
  const Index width =
      std::ssize(names) + (simulation->model().options().model == "gp" ? simulation->truth().size() : 0);
  const Blocks blocks{rows, static_cast<Index>(std::bit_floor<std::size_t>(std::max<Index>(64, kBlockValues / width)))};
  write_table(cluster, out, names, (blocks.count() - 1) / cluster.size() + 1, [&](Index round) -> Matrix {
    const Index block = round * cluster.size() + cluster.rank();
    if (block >= blocks.count()) return {};
    return simulation->rows(first + blocks.first_row(block), blocks.rows_in(block)).leftCols(std::ssize(names));
  });
  return describe_truth(*simulation).dump(2);
}

void write_text(const OutputPath& path, const std::string& text) {
  Replacement replacement(path);
  if (!(std::ofstream(replacement.temporary()) << text << std::endl)) replacement.fail("the write failed");
  replacement.commit();
}

ExitStatus run_simulate(Cluster& cluster, const Arguments& arguments) {
  const bool is_ctm = arguments.has("model") && arguments["model"].text() == "ctm";
  std::string out;
  std::string truth;
  Index first = 0;
  Index rows = 0;
  cluster.together([&] {
    rows = arguments["rows"].whole(1);
    first = arguments.has("first-row") ? arguments["first-row"].whole(0) : 0;
    out = arguments["out"].text();
    truth = arguments.has("truth") ? arguments["truth"].text() : out + ".truth.json";
    const Strings endings = is_ctm ? Strings{".ldac", ".ldac.gz"} : Strings{".csv", ".csv.gz", ".h5"};
    if (std::ranges::none_of(endings, [&](const std::string& ending) { return out.ends_with(ending); })) {
      arguments["out"].reject(fmt::format("a name that ends in {}", fmt::join(endings, " or ")));
    }
    if (!truth.ends_with(".json")) arguments["truth"].reject("a name that ends in .json");
  });
  const OutputPath rows_path = output_path(out, arguments);
  const OutputPath truth_path = output_path(truth, arguments);
  cluster.together([&] {
    if (!cluster.is_root()) return;
    prepare_output(rows_path, arguments);
    prepare_output(truth_path, arguments);
  });
  const std::string described = (is_ctm ? simulate_corpus : simulate_rows)(cluster, arguments, rows_path, first, rows);
  cluster.together([&] {
    if (!cluster.is_root()) return;
    write_text(truth_path, described);
    if (arguments.has("json")) {
      print_json({{"rows", rows}, {"out", out}, {"truth", truth}});
    } else {
      fmt::print("wrote {} rows to {}, and the true parameters to {}\n", rows, printable(out), printable(truth));
    }
  });
  return kFinished;
}

}  // namespace

Command simulate_command() {
  return {"simulate",
          "draw a data set from a model's prior, and save the true parameters",
          "--model NAME --rows N --out FILE [options]",
          "  lgm simulate --model glm --likelihood poisson --rows 100000 --dimensions 20 --out counts.csv\n"
          "  mpirun -n 4 lgm simulate --model gp --rows 10000000 --out train.csv.gz\n"
          "  lgm simulate --model gp --rows 10000 --first-row 10000000 --out test.csv\n",
          false,
          {{"Output",
            {{"rows", "N", "how many rows, or documents"},
             {"out", "FILE", "a .csv, .csv.gz or .h5 file, or for ctm .ldac or .ldac.gz; it is replaced"},
             {"truth", "FILE", "the true parameters, as JSON (--out with .truth.json added)"},
             {"dimensions", "D", "the features x1 ... xD are independent standard normals (5)"},
             {"latent", "", "add the true latent function, as the column f"},
             {"seed", "N", "(0)"},
             {"first-row", "N", "skip N rows, for a test set with the same truth (0)"},
             kJsonOption}},
           {"Truth",
            {{"model", "NAME", "glm (default), gp or ctm"},
             {"likelihood", "NAME", "any of train's (gaussian)"},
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
             {"length", "N", "of each document (100)"}}}},
          run_simulate};
}

}  // namespace lgm::cli
