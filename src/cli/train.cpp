#include <filesystem>

#include "cli/leg.hpp"
#include "cli/reading_options.hpp"
#include "cli/train_options.hpp"
#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "model/gp/kernel_expression.hpp"

namespace lgm::cli {
namespace {

Options resolve_options(const Arguments& arguments) {
  std::ignore = arguments["data"];
  Options options;
  if (arguments.has("init")) {
    options = options_from_earlier(read_run(arguments["init"].text()).fitted.options, arguments);
  } else {
    options = with_arguments({}, arguments);
  }
  amend_reading(options, arguments);
  check_combinations(options, arguments);
  // A kernel that names its columns also says which are features.
  if (options.model == "gp" && options.features.empty()) options.features = KernelExpression(options.kernel).columns();
  return options;
}

/// The options of a new run, or nothing if the run at `path` is to be continued.
std::string decide(const Arguments& arguments, const std::string& path) {
  if (arguments.has("resume") && arguments.has("force"))
    refuse("--resume continues a run and --force replaces it: choose one.");
  const bool exists = std::filesystem::is_regular_file(path);
  if (exists && arguments.has("resume")) return "";
  const Options options = resolve_options(arguments);
  require_not_an_input(path, options.data);
  require_not_an_input(path, options.test);
  if (exists && !arguments.has("force")) {
    refuse("{} exists.\nContinue it with --resume, replace it with --force, or choose another --out.", path);
  }
  return options.to_json();
}

ExitStatus run_train(Cluster& cluster, const Arguments& arguments) {
  LegSettings leg;
  cluster.together([&] { leg = leg_settings(arguments, arguments["out"].text()); });
  Reporter reporter(leg, arguments.has("json"));
  const std::string options = cluster.from_root([&] { return decide(arguments, leg.path); });
  if (!options.empty()) return exit_status(train(cluster, Options::from_json(options), leg, reporter));
  const auto amend = [&](Options& stored) {
    require_same_run(stored, arguments, leg.path);
    amend_for_resume(stored, arguments);
  };
  return exit_status(resume(cluster, amend, leg, reporter));
}

}  // namespace

Command train_command() {
  std::vector<OptionGroup> groups = train_option_groups();
  OptionGroup own{
      "Run",
      {{"out", "RUN.h5", "the run file: checkpoint, model and record in one"},
       {"resume", "", "continue the run in --out if there is one, so a requeued job can repeat its command"},
       {"force", "", "replace the run in --out"},
       {"config", "FILE", "options as lines of `name = value`; the command line overrides them"}}};
  std::ranges::move(leg_options(), std::back_inserter(own.options));
  groups.insert(groups.begin() + 1, reading_group());
  groups.push_back(own);
  return {"train",
          "fit a model and write a run file",
          "--data FILE... --target COL --out RUN.h5 [options]",
          R"(  lgm train --data data/randhie/train.csv --target mdvis --likelihood negative-binomial --out visits.h5
  mpirun -n 2 lgm train --data data/flights/train.csv.gz --test data/flights/test.csv.gz --target late \
      --ignore arr_delay --model gp --likelihood logistic --objective direct --time-limit 2m --out late.h5
  lgm train --model ctm --topics 8 --data data/simulated-corpus/train.ldac.gz --out topics.h5
)",
          false,
          groups,
          run_train};
}

}  // namespace lgm::cli
