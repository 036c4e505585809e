#include "services/train.hpp"

#include <filesystem>

#include "core/error.hpp"
#include "services/candidates.hpp"
#include "services/outputs.hpp"
#include "spec/resolve.hpp"
#include "store/run_lock.hpp"

namespace lgm::services {
namespace {

OptionGroup with_leg_options(OptionGroup group) {
  group.options.insert(group.options.end(),
                       {{"time-limit", "TIME", "stop with a checkpoint and status 75 by then, as 90s, 10m or 4h"},
                        {"checkpoint-every", "WHEN",
                         "a number of iterations, or a time (5m, or longer if writing would take over 1.5% of it)"},
                        kMemoryOption,
                        kThreadsOption});
  return group;
}

/// Parses the options that apply only to this leg, and starts the clock of --time-limit.
LegSettings leg_settings(Context& context, const Arguments& arguments, const std::optional<std::string>& run_file,
                         const DataView& view) {
  LegSettings leg{.threads = context.threads,
                  .memory = arguments.read("memory", &Value::bytes).value_or(0),
                  .view = view,
                  .names_data = arguments.has("data") || arguments.has("test"),
                  .image = context.run_image};
  if (run_file) leg.file = output_path(*run_file, arguments.paths_to_read());
  for (const char* name : {"resume", "force", "checkpoint-every"}) {
    if (!run_file && arguments.has(name)) refuse_option(name, "needs a run file.");
  }
  if (arguments.has("time-limit")) context.cluster.stop().set_deadline(arguments["time-limit"].seconds());
  if (arguments.has("checkpoint-every")) {
    const Value& value = arguments["checkpoint-every"];
    leg.checkpoint_every = parse_duration(value.text()) ? value.text() : std::to_string(value.whole(1));
  }
  return leg;
}

/// Only the root holds the lock.
std::unique_ptr<RunLock> lock_run(Context& context, const LegSettings& leg) {
  std::unique_ptr<RunLock> lock;
  context.cluster.together([&] {
    if (context.cluster.is_root() && leg.file) lock = std::make_unique<RunLock>(*leg.file);
  });
  if (lock && !lock->warning().empty()) context.observer.on_warning(lock->warning());
  return lock;
}

void require_memory_applies(const Spec& spec, const LegSettings& leg) {
  if (leg.memory > 0 && reads_corpus(spec)) refuse_option("memory", "does not apply to a topic model.");
}

/// Resumes a run whose lock is already held. `check` sees the stored run first, and may refuse it.
LegResult resume_locked(Context& context, const Arguments& arguments, const LegSettings& leg,
                        const std::function<void(const Run&)>& check) {
  const auto amend = [&](Run& run) {
    check(run);
    amend_for_resume(run.model.spec, arguments);
    require_memory_applies(run.model.spec, leg);
  };
  return resume_run(context.cluster, amend, leg, context.observer);
}

/// Resumes the run in the file if --resume asks for that, and otherwise starts the run whose spec `make_run` returns.
/// Both `make_run` and `check` run on the root alone.
LegResult start_or_resume(Context& context, const Arguments& arguments, const LegSettings& leg,
                          const std::function<NewRun()>& make_run, const std::function<void(const Run&)>& check) {
  if (arguments.has("resume") && arguments.has("force"))
    refuse_option("resume", "continues a run and --force replaces it: choose one.");
  const auto lock = lock_run(context, leg);
  const bool exists =
      context.cluster.from_root([&] { return leg.file && std::filesystem::is_regular_file(leg.run_name()); });
  if (exists && arguments.has("resume")) return resume_locked(context, arguments, leg, check);

  NewRun new_run = context.cluster.from_root([&] {
    if (!is_in_memory(leg.view) && !arguments.has("data")) refuse_option("data", "is required.");
    NewRun result = make_run();
    require_memory_applies(result.model.spec, leg);
    // A formula can name files that no option does.
    if (leg.file) std::ignore = output_path(leg.run_name(), result.model.spec.model_files());
    if (exists && !arguments.has("force"))
      refuse("{} exists.\nContinue it with --resume, replace it with --force, or choose another --out.",
             leg.run_name());
    return result;
  });
  return start_run(context.cluster, {.model = std::move(new_run.model), .comparison = std::move(new_run.comparison)},
                   leg, context.observer);
}

/// The spec of the run that --init names, if any.
std::optional<Spec> earlier_spec(const Arguments& arguments, const LegSettings& leg, Observer& observer) {
  if (!arguments.has("init")) return std::nullopt;
  const std::string& path = arguments["init"].text();
  const Run earlier = read_run(path);
  if (leg.file) std::ignore = output_path(leg.run_name(), earlier.inputs());
  if (const std::string warning = warning_about(earlier, path); !warning.empty()) observer.on_warning(warning);
  return earlier.model.spec;
}

}  // namespace

LegResult train(Context& context, const Arguments& arguments, const std::optional<std::string>& run_file,
                const DataView& view) {
  const LegSettings leg = leg_settings(context, arguments, run_file, view);
  const auto make_run = [&] { return NewRun{{resolve(arguments, earlier_spec(arguments, leg, context.observer))}}; };
  const auto check = [&](const Run& run) {
    if (run.comparison) refuse("{0} is a run of select. Continue it with `lgm resume {0}`.", leg.run_name());
    require_same_spec(run.model.spec, arguments, leg.run_name());
  };
  return start_or_resume(context, arguments, leg, make_run, check);
}

LegResult select(Context& context, const Arguments& arguments, const std::optional<std::string>& run_file,
                 const DataView& view) {
  const LegSettings leg = leg_settings(context, arguments, run_file, view);
  return start_or_resume(
      context, arguments, leg, [&] { return plan_comparison(arguments); },
      [&](const Run& run) { require_same_comparison(arguments, run, leg.run_name()); });
}

LegResult resume(Context& context, const Arguments& arguments, const std::string& run_file, const DataView& view) {
  const LegSettings leg = leg_settings(context, arguments, run_file, view);
  const auto lock = lock_run(context, leg);
  return resume_locked(context, arguments, leg, [](const Run& /*run*/) {});
}

std::vector<OptionGroup> train_options() {
  std::vector<OptionGroup> groups = spec_option_groups();
  groups.push_back(with_leg_options(
      {"Run",
       {{"resume", "", "continue the run in --out if there is one, so a requeued job can repeat its command"},
        {"force", "", "replace the run in --out"}}}));
  return groups;
}

std::vector<OptionGroup> select_options() {
  std::vector<OptionGroup> groups = train_options();
  for (OptionGroup& group : groups) {
    std::erase_if(group.options, [](const Option& option) { return option.name == "init"; });
    for (Option& option : group.options) {
      if (contains(listed_options(), option.name)) option.value_name += is_listed_by_words(option.name) ? "..." : ",..";
      if (option.name == "max-iterations") option.help = "of each fit (5000)";
    }
  }
  groups.insert(
      groups.begin(),
      {"Selection, among all combinations of the lists in --eta, --objective, --likelihood, --kernel, "
       "--inducing,\n--prior-sd, --transform, --model and --topics, and of the words after --formula and --features",
       {{"by", "WHAT",
         "holdout (default): the Bayes risk on one fold; cv: on every fold; loo: with each row left out; or evidence",
         names_of(Criterion{})},
        {"folds", "K", "the parts into which the training rows are split (5); alone, it means --by cv"},
        {"fold-by", "COL", "keep each group of this column in one fold"},
        {"fold-in-order", "COL", "score each fold by a fit to the rows that are earlier in this column"}}});
  return groups;
}

std::vector<OptionGroup> resume_options() {
  return {reading_group(), with_leg_options({"Options",
                                             {{"max-iterations", "N", "a new total, over all legs"},
                                              {"data", "FILE...", "the same training data, at a new path"},
                                              {"test", "FILE...", "the test data, at a new path"},
                                              {"metadata", "FILE...", "a corpus's table, at a new path"},
                                              {"test-metadata", "FILE...", "that of the test data"}}})};
}

}  // namespace lgm::services
