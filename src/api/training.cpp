#include "api/call.hpp"
#include "core/error.hpp"
#include "services/train.hpp"

namespace lgm {
namespace {

/// What the root tells the other ranks of a finished leg.
struct LegReport {
  Outcome outcome;
  std::optional<Comparison> comparison;

  static void fields(auto& self, auto visit) {
    visit("status", self.outcome.status);
    visit("iterations", self.outcome.iterations);
    visit("objective", self.outcome.objective);
    visit("warnings", self.outcome.warnings);
    visit("comparison", self.comparison);
  }
};

/// It lists the candidates that have had all their trials.
std::vector<CandidateScore> scores_of(const Comparison& comparison) {
  std::vector<CandidateScore> scores;
  for (const CandidateRisk& row : comparison.table()) {
    const auto& values = comparison.candidates[scores.size()].values;
    const bool is_chosen = comparison.is_decided() && comparison.chosen() == std::ssize(scores);
    scores.push_back({{values.begin(), values.end()}, row.risk, row.standard_error, is_chosen});
  }
  return scores;
}

template <class Service>
FitResult run_service(MPI_Comm ranks, const DataSet& data, const Settings& settings, const FitControl& control,
                      const std::vector<OptionGroup>& options, Service service) {
  const auto contents = std::make_shared<Predictor::Contents>();
  LegReport report;
  api::call(ranks, [&](services::Context& context, api::Collector& collector) {
    const Arguments arguments = api::arguments_of(settings, options);
    context.threads = services::threads_of(arguments);
    reserve_blas_workspace(context.threads);
    collector.report = control.on_iteration;
    Run run = service(context, arguments, control.run_file, api::view_of(data)).run;
    // Only the run file has the entries of a sparse q.
    if (context.cluster.is_root() && control.run_file && run.model.structure.has("precision"))
      run.model.structure = read_run(*control.run_file).model.structure;
    contents->model = services::FittedModel::share(context.cluster, run, control.run_file.value_or("the fit"));
    report = context.cluster.from_root([&] {
      Strings& warnings = collector.warnings;
      for (std::string& warning : warnings) std::ranges::replace(warning, '\n', ' ');
      std::ranges::copy_if(run.warnings(), std::back_inserter(warnings),
                           [&](const std::string& each) { return !contains(warnings, each); });
      std::ranges::move(contents->model->summarize(false).warnings, std::back_inserter(warnings));
      return LegReport{
          {name_of(run.status), std::ssize(run.trajectory), run.loss + run.regularizer, api::in_own_words(warnings)},
          run.comparison};
    });
  });
  return {report.outcome, Predictor(contents),
          report.comparison ? scores_of(*report.comparison) : std::vector<CandidateScore>()};
}

}  // namespace

inline namespace v1 {

FitResult fit(MPI_Comm ranks, const DataSet& data, const Settings& settings, const FitControl& control) {
  return run_service(ranks, data, settings, control, services::train_options(), services::train);
}

FitResult select(MPI_Comm ranks, const DataSet& data, const Settings& settings, const FitControl& control) {
  return run_service(ranks, data, settings, control, services::select_options(), services::select);
}

Outcome resume(MPI_Comm ranks, const Table& rows, const std::string& run_file, const Settings& settings) {
  const auto service = [&](services::Context& context, const Arguments& arguments, const auto& /*file*/,
                           const DataView& view) { return services::resume(context, arguments, run_file, view); };
  return run_service(ranks, rows, settings, {run_file}, services::resume_options(), service).outcome;
}

}  // namespace v1
}  // namespace lgm
