#include "train/leg.hpp"

#include <filesystem>
#include "core/blas_kernels.hpp"
#include "core/error.hpp"
#include "core/plural.hpp"
#include "hdf5/record_file.hpp"
#include "train/data/data_identity.hpp"
#include "train/select.hpp"

namespace lgm {
namespace {

/// Reads the run's data. On a resume, it refuses data that differs from what the run was trained on.
std::unique_ptr<TrainingData> open_data(Cluster& cluster, Run& run, bool is_new, const LegSettings& leg,
                                        Observer& observer) {
  Spec& spec = run.model.spec;
  if (is_in_memory(leg.view)) {
    spec.data.files.clear();
  } else {
    require_data_files(spec, leg.run_name());
  }
  const Ledger::Entry entry(cluster.ledger(), Activity::input, true);
  std::unique_ptr<TrainingData> data =
      (reads_corpus(spec) ? open_corpus : open_table)(cluster, run.model, is_new, leg, observer);
  if (!is_new)
    require_same_data(cluster, {run.fingerprint, run.rows}, {data->fingerprint(), data->rows()}, spec.data.name(),
                      leg.run_name());
  return data;
}

/// Passes on the warnings about a run's data and set-up, and keeps them in the run. A resume only repeats them.
class InputObserver final : public Observer {
 public:
  InputObserver(Observer& outer, Run& run, bool is_new) : outer_(outer), run_(run), is_new_(is_new) {}

  void on_warning(const std::string& message) override {
    if (is_new_) run_.add_input_warning(message);
    outer_.on_warning(message);
  }

 private:
  Observer& outer_;
  Run& run_;
  bool is_new_;
};

/// Records this leg's kernels, and warns if they are slow, or round otherwise than those of the leg before.
void check_blas_kernels(Run& run, Observer& observer) {
  if (const std::string slow = slow_blas_warning(); !slow.empty()) observer.on_warning(slow);
  const std::string before = std::exchange(run.blas_kernels, blas_kernels());
  if (before.empty() || before == run.blas_kernels) return;
  observer.on_warning(
      fmt::format("the run has used OpenBLAS's {} kernels, and goes on with {}, so its last digits may differ from an "
                  "unbroken run's. The CPU, the BLAS or OPENBLAS_CORETYPE has changed.",
                  before, run.blas_kernels.empty() ? "another BLAS" : run.blas_kernels));
}

LegResult read_and_fit(Cluster& cluster, Run run, bool is_new, const LegSettings& leg, Observer& observer) {
  const InterruptibleScope scope(cluster.stop(), kPatienceInPreparation);
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  run.legs.push_back({static_cast<double>(run.trajectory.size() + 1), static_cast<double>(cluster.size()),
                      static_cast<double>(leg.threads), now.count()});
  if (is_new && cluster.is_root()) run.model_files = ModelFiles(run.model.spec);
  if (cluster.is_root()) check_blas_kernels(run, observer);

  Checkpoints checkpoints(leg, is_new, cluster.stop(), observer);
  InputObserver of_inputs(observer, run, is_new);
  const std::unique_ptr<TrainingData> data = open_data(cluster, run, is_new, leg, of_inputs);
  run.rows = data->rows();
  run.fingerprint = data->fingerprint();
  if (is_new && !run.comparison) data->set_up(run.model, Split());
  const Status status = run.comparison
                            ? run_comparison(cluster, *data, run, is_new, leg, checkpoints, observer, of_inputs)
                            : data->fit(run, {Split(), is_new, true}, checkpoints, observer);
  return {std::move(run), status == Status::stopped};
}

/// For a stop outside the training loop: it leaves a run file if there is none yet, and returns what to tell the user.
std::string save_request(Run request, const LegSettings& leg) {
  if (!leg.file || is_in_memory(leg.view)) return "stopped before the fit began.";
  if (std::filesystem::exists(leg.run_name()))
    return fmt::format("stopped outside a fit, so {} is as its last checkpoint left it.", leg.run_name());
  request.model.spec.make_inputs_absolute();
  hdf5::write_record({*leg.file}, describe_request(request));
  return fmt::format("stopped before the fit began, so {0} holds only the options. To go on: lgm resume {0}",
                     leg.run_name());
}

LegResult run_leg(Cluster& cluster, Run run, bool is_new, LegSettings leg, Observer& observer) {
  if (!leg.checkpoint_every.empty()) run.checkpoint_every = leg.checkpoint_every;
  if (leg.file) leg.file->restrict_to_readers_of(run.inputs());
  Run request;
  std::tie(request.model.spec, request.checkpoint_every, request.comparison) =
      std::tie(run.model.spec, run.checkpoint_every, run.comparison);
  try {
    return read_and_fit(cluster, std::move(run), is_new, leg, observer);
  } catch (Interrupted& interruption) {
    cluster.agree_on(interruption);
    interruption.message = cluster.from_root([&] { return save_request(request, leg); });
    throw;
  }
}

/// What the other ranks need of a run in order to resume it.
struct SharedRun {
  StoredModel model;
  std::optional<Comparison> comparison;
  bool goes_on = false;
  bool is_request = false;

  static void fields(auto& self, auto visit) {
    visit("model", self.model);
    visit("comparison", self.comparison);
    visit("goes_on", self.goes_on);
    visit("is_request", self.is_request);
  }
};

}  // namespace

LegResult start_run(Cluster& cluster, Run run, const LegSettings& leg, Observer& observer) {
  return run_leg(cluster, std::move(run), true, leg, observer);
}

LegResult resume_run(Cluster& cluster, const std::function<void(Run&)>& amend, const LegSettings& leg,
                     Observer& observer) {
  Run run;
  SharedRun shared = cluster.from_root([&] {
    run = read_run(leg.run_name(), ReadFor::resume);
    const Strings& test = run.model.spec.data.test;
    const bool had_test = !test.empty();
    amend(run);
    if (!had_test && !test.empty()) refuse("{} was started without --test, and cannot gain one.", leg.run_name());
    return SharedRun{run.model, run.comparison, run.can_go_on() || run.is_trial(), run.is_request()};
  });
  run.model = std::move(shared.model);
  run.comparison = std::move(shared.comparison);
  if (shared.goes_on) return run_leg(cluster, std::move(run), shared.is_request, leg, observer);

  // Reporting an ended run as the result for other data would pass off the old model as a new one.
  if (leg.names_data || is_in_memory(leg.view))
    keep_test_data(cluster, run, open_data(cluster, run, false, leg, observer)->test_fingerprint(run.model));
  if (cluster.is_root()) {
    observer.on_warning(run.has_ended() ? "the run has ended already, so nothing was done."
                                        : fmt::format("the run has had {}. Give a larger --max-iterations to go on.",
                                                      count_of(run.trajectory.size(), "iteration")));
  }
  return {std::move(run)};
}

}  // namespace lgm
