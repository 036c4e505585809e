#include "cli/leg.hpp"
#include "cli/new_run.hpp"
#include "cli/train_options.hpp"
#include "core/error.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_train(Cluster& cluster, const Arguments& arguments) {
  return report_leg(cluster, arguments, arguments["out"].text(), train_leg);
}

}  // namespace

Status train_leg(Cluster& cluster, const Arguments& arguments, const LegSettings& leg, Observer& observer) {
  const auto check = [&](const Run& stored) {
    if (stored.comparison) refuse("{0} is a run of select. Continue it with `lgm resume {0}`.", leg.path.name());
    require_same_run(stored.fitted.options, arguments, leg.path.name());
  };
  return start_or_resume(
      cluster, arguments, leg, observer, [&] { return Run{.fitted = {resolve_options(arguments)}}; }, check);
}

Command train_command() {
  return {"train",
          "fit a model and write a run file",
          "--data FILE... --target COL --out RUN.h5 [options]",
          R"(  lgm train --data data/randhie/train.csv --target mdvis --likelihood negative-binomial --out visits.h5
  mpirun -n 2 lgm train --data data/flights/train.csv.gz --test data/flights/test.csv.gz --target late \
      --ignore arr_delay --model gp --likelihood logistic --objective direct --time-limit 2m --out late.h5
  lgm train --model ctm --topics 8 --data data/simulated-corpus/train.ldac.gz --out topics.h5
)",
          false,
          new_run_groups(),
          run_train,
          true};
}

}  // namespace lgm::cli
