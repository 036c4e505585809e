#include "train/train.hpp"

#include "core/error.hpp"
#include "data/files.hpp"
#include "data/load.hpp"
#include "data/text/fields.hpp"
#include "train/select.hpp"
#include "train/trainer.hpp"

namespace lgm {
namespace {

/// Reads the run's data. Unless the run is new, it refuses any other than the run has had.
std::unique_ptr<Subject> open_data(Cluster& cluster, Run& run, bool is_new, const LegSettings& leg,
                                   Observer& observer) {
  Options& options = run.fitted.options;
  cluster.together([&] {
    if (leg.table == nullptr) return require_data_files(options, leg.path.name());
    if (options.model == "ctm") refuse("a topic model is not trained on a table. Use the program for those.");
    options.data = names_of_tables(cluster);
  });
  if (cluster.is_root() && options.model == "ctm") {
    for (const std::string& warning : warn_of_repeats(options.data)) observer.on_warning(warning);
  }

  const Ledger::Entry entry(cluster.ledger(), Activity::input, true);
  std::unique_ptr<Subject> subject = options.model == "ctm" ? open_corpus(cluster, run.fitted, is_new, leg)
                                                            : open_table(cluster, run.fitted, is_new, leg, observer);
  if (!is_new) require_same_data(cluster, run, leg.path.name(), subject->fingerprint(), subject->rows());
  if (leg.table != nullptr) options.data.clear();
  return subject;
}

Status carry_out(Cluster& cluster, Run& run, bool is_new, const LegSettings& leg, Observer& observer) {
  if (!leg.checkpoint_every.empty()) run.checkpoint_every = leg.checkpoint_every;
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  run.legs.push_back({static_cast<double>(run.trajectory.size() + 1), static_cast<double>(cluster.size()),
                      static_cast<double>(leg.threads), now.count()});
  if (is_new && cluster.is_root()) run.model_files = ModelFiles(run.fitted.options);

  Checkpoints checkpoints(leg.path, is_new, cluster.stop(), observer);
  const std::unique_ptr<Subject> subject = open_data(cluster, run, is_new, leg, observer);
  run.rows = subject->rows();
  run.fingerprint = subject->fingerprint();
  if (run.comparison) return run_comparison(cluster, *subject, run, is_new, checkpoints, observer);
  if (is_new) subject->start(run.fitted, Split());
  return subject->fit(run, {Split(), is_new, true}, checkpoints, observer);
}

/// For a run that cannot go on. Reporting it as the result for other data would pass off the old model as a new one.
void report_ended(Cluster& cluster, Run& run, const LegSettings& leg, Observer& observer) {
  if (leg.names_data || leg.table != nullptr)
    keep_test_data(cluster, run, open_data(cluster, run, false, leg, observer)->test_fingerprint(run.fitted));
  if (!cluster.is_root()) return;
  observer.on_warning(run.has_ended()
                          ? "the run has ended already, so nothing was done."
                          : fmt::format("the run has had {} iterations. Give a larger --max-iterations to go on.",
                                        run.trajectory.size()));
  observer.on_finish(run);
}

}  // namespace

Status train(Cluster& cluster, Options options, std::optional<Comparison> comparison, const LegSettings& leg,
             Observer& observer) {
  Run run{.fitted = {std::move(options)}, .comparison = std::move(comparison)};
  return carry_out(cluster, run, true, leg, observer);
}

Status resume(Cluster& cluster, const std::function<void(Run&)>& amend, const LegSettings& leg, Observer& observer) {
  Run run;
  const Record shared = Record::unpack(cluster.from_root([&] {
    run = read_run(leg.path.name());
    const Options& options = run.fitted.options;
    const bool had_test = !options.test.empty();
    amend(run);
    if (!had_test && !options.test.empty())
      refuse("{} was started without --test, and cannot gain one.", leg.path.name());
    Record record;
    if (run.comparison) record.set_group("comparison", run.comparison->save());
    return record.set("fitted", run.fitted.pack()).set("goes_on", Index{run.can_go_on() || run.is_trial()}).pack();
  }));
  run.fitted = Fitted::unpack(shared.text("fitted"));
  if (shared.has("comparison")) run.comparison = Comparison::load(shared.group("comparison"));
  if (shared.integer("goes_on") != 0) return carry_out(cluster, run, false, leg, observer);
  report_ended(cluster, run, leg, observer);
  return Status::converged;
}

std::optional<double> parse_duration(const std::string& text) {
  constexpr std::array<double, 4> kSeconds{1, 60, 3600, 86400};
  const std::size_t unit = text.empty() ? std::string::npos : std::string_view("smhd").find(text.back());
  const auto count = unit == std::string::npos ? std::nullopt : parse_number(text.substr(0, text.size() - 1));
  if (!count || *count < 0) return std::nullopt;
  return *count * kSeconds.at(unit);
}

}  // namespace lgm
