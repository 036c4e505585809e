#include "cli/new_run.hpp"

#include <filesystem>

#include "cli/leg.hpp"
#include "cli/reading_options.hpp"
#include "cli/summary.hpp"
#include "cli/train_options.hpp"
#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "model/gp/kernel_expression.hpp"

namespace lgm::cli {
namespace {

/// Empty if the run at `path` is to be continued.
Record decide(const Arguments& arguments, const LegSettings& leg, const std::function<Run()>& plan) {
  const std::string& path = leg.path.name();
  if (arguments.has("resume") && arguments.has("force"))
    refuse("--resume continues a run and --force replaces it: choose one.");
  const bool exists = std::filesystem::is_regular_file(path);
  Record decision;
  if (exists && arguments.has("resume")) return decision;
  if (leg.table == nullptr) std::ignore = arguments["data"];
  const Run run = plan();
  if (exists && !arguments.has("force")) {
    refuse("{} exists.\nContinue it with --resume, replace it with --force, or choose another --out.", path);
  }
  if (run.comparison) decision.set_group("comparison", run.comparison->save());
  return decision.set("options", run.fitted.options.to_json());
}

}  // namespace

std::vector<OptionGroup> new_run_groups() {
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
  return groups;
}

Options resolve_options(const Arguments& arguments) {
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

Status start_or_resume(Cluster& cluster, const Arguments& arguments, const LegSettings& leg, Observer& observer,
                       const std::function<Run()>& plan, const std::function<void(const Run&)>& check) {
  const auto lock = lock_run(cluster, leg.path, observer);
  const auto plan_and_warn = [&] {
    Run planned = plan();
    const std::string& init = planned.fitted.options.init;
    if (init.empty()) return planned;
    const Run earlier = read_run(init);
    std::ignore = OutputPath(leg.path.name(), earlier.inputs());
    if (const std::string doubt = doubt_about(earlier, init); !doubt.empty()) observer.on_warning(doubt);
    return planned;
  };
  const Record decision =
      Record::unpack(cluster.from_root([&] { return decide(arguments, leg, plan_and_warn).pack(); }));
  if (decision.has("options")) {
    std::optional<Comparison> comparison;
    if (decision.has("comparison")) comparison = Comparison::load(decision.group("comparison"));
    return train(cluster, Options::from_json(decision.text("options")), comparison, leg, observer);
  }
  const auto amend = [&](Run& stored) {
    check(stored);
    amend_for_resume(stored.fitted.options, arguments);
  };
  return resume(cluster, amend, leg, observer);
}

}  // namespace lgm::cli
