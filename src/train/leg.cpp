#include "train/leg.hpp"

#include "core/error.hpp"
#include "core/plural.hpp"
#include "train/data_identity.hpp"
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

LegResult run_leg(Cluster& cluster, Run run, bool is_new, const LegSettings& leg, Observer& observer) {
  if (!leg.checkpoint_every.empty()) run.checkpoint_every = leg.checkpoint_every;
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  run.legs.push_back({static_cast<double>(run.trajectory.size() + 1), static_cast<double>(cluster.size()),
                      static_cast<double>(leg.threads), now.count()});
  if (is_new && cluster.is_root()) run.model_files = ModelFiles(run.model.spec);

  Checkpoints checkpoints(leg, is_new, cluster.stop(), observer);
  const std::unique_ptr<TrainingData> data = open_data(cluster, run, is_new, leg, observer);
  run.rows = data->rows();
  run.fingerprint = data->fingerprint();
  if (is_new && !run.comparison) data->set_up(run.model, Split());
  const Status status = run.comparison ? run_comparison(cluster, *data, run, is_new, checkpoints, observer)
                                       : data->fit(run, {Split(), is_new, true}, checkpoints, observer);
  return {std::move(run), status == Status::stopped};
}

/// What the other ranks need of a run in order to resume it.
struct SharedRun {
  StoredModel model;
  std::optional<Comparison> comparison;
  bool goes_on = false;

  static void fields(auto& self, auto visit) {
    visit("model", self.model);
    visit("comparison", self.comparison);
    visit("goes_on", self.goes_on);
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
    return SharedRun{run.model, run.comparison, run.can_go_on() || run.is_trial()};
  });
  run.model = std::move(shared.model);
  run.comparison = std::move(shared.comparison);
  if (shared.goes_on) return run_leg(cluster, std::move(run), false, leg, observer);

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
