// The commands that fit a model: train, select and resume.
#include "services/train.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "presentation/summary.hpp"

namespace lgm::cli {
namespace {

ExitStatus show_result(const services::Context& context, const Arguments& arguments, const std::string& path,
                       const LegResult& result) {
  const ExitStatus status = result.is_stopped ? kResumable : kFinished;
  if (!context.cluster.is_root()) return status;
  end_progress();
  const Run& run = result.run;
  const presentation::Summary summary(run);
  for (const std::string& warning : summary.warnings()) print_warning(warning);
  if (!run.has_ended()) {
    const char* content = run.trajectory.empty() ? "holds only the starting point" : "is usable as it is";
    if (run.is_trial()) content = "holds a trial, and nothing is chosen yet";
    print_message(fmt::format("{0} {1}. To go on: lgm resume {0}{2}", path, content,
                              run.status == Status::max_iterations ? " --max-iterations N" : ""));
  }
  constexpr Index kCoefficientsAfterTraining = 50;
  try {
    arguments.has("json") ? print_json(summary.as_json())
                          : fmt::print("{}", summary.as_text(kCoefficientsAfterTraining));
  } catch (const std::system_error&) {
    if (!result.is_stopped) throw;  // A stopped run must still exit with kResumable, so that it is requeued.
  }
  return status;
}

ExitStatus run_train(services::Context& context, const Arguments& arguments) {
  const std::string& path = arguments["out"].text();
  return show_result(context, arguments, path, services::train(context, arguments, path));
}

ExitStatus run_select(services::Context& context, const Arguments& arguments) {
  const std::string& path = arguments["out"].text();
  return show_result(context, arguments, path, services::select(context, arguments, path));
}

ExitStatus run_resume(services::Context& context, const Arguments& arguments) {
  const std::string& path = arguments["run"].text();
  return show_result(context, arguments, path, services::resume(context, arguments, path));
}

std::vector<OptionGroup> with_output_options(std::vector<OptionGroup> groups, bool is_new_run) {
  std::vector<Option>& last = groups.back().options;
  if (is_new_run) {
    last.insert(last.begin(),
                {{"out", "RUN.h5", "the run file: checkpoint, model and record in one"},
                 {"config", "FILE", "options as lines of `name = value`; the command line overrides them"}});
  }
  last.push_back({"quiet", "", "print no progress; warnings, errors and the summary remain"});
  last.push_back(kJsonOption);
  return groups;
}

}  // namespace

Command train_command() {
  return {.name = "train",
          .summary = "fit a model and write a run file",
          .usage = "--data FILE... --target COL --out RUN.h5 [options]",
          .examples =
              R"(  lgm train --data data/randhie/train.csv --target mdvis --likelihood negative-binomial --out visits.h5
  mpirun -n 2 lgm train --data data/flights/train.csv.gz --test data/flights/test.csv.gz --target late \
      --ignore arr_delay --model gp --likelihood logistic --objective direct --time-limit 2m --out late.h5
  lgm train --model ctm --topics 8 --data data/simulated-corpus/train.ldac.gz --out topics.h5
)",
          .most_runs = 0,
          .options = with_output_options(services::train_options(), true),
          .run = run_train,
          .stops_on_signals = true};
}

Command select_command() {
  return {
      .name = "select",
      .summary = "compare candidates, then fit the best on all the rows",
      .usage = "--data FILE... --target COL --out RUN.h5 [train's options, with lists]",
      .examples = R"(  lgm select --data data/randhie/train.csv --target mdvis --likelihood poisson,negative-binomial \
      --prior-sd 0.03,0.1,1 --by cv --out visits.h5
  mpirun -n 2 lgm select --model ctm --topics 4,8,16 --data data/simulated-corpus/train.ldac.gz --out topics.h5
)",
      .most_runs = 0,
      .options = with_output_options(services::select_options(), true),
      .run = run_select,
      .stops_on_signals = true};
}

Command resume_command() {
  return {.name = "resume",
          .summary = "continue a run on any number of ranks, to the result that it would have had",
          .usage = "RUN.h5 [options]",
          .examples = "  mpirun -n 8 lgm resume run.h5 --time-limit 4h\n  lgm resume run.h5 --max-iterations 500\n",
          .most_runs = 1,
          .options = with_output_options(services::resume_options(), false),
          .run = run_resume,
          .stops_on_signals = true};
}

}  // namespace lgm::cli
