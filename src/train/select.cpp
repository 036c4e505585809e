#include "train/select.hpp"

#include "core/error.hpp"
#include "model/ctm/topic_model.hpp"

namespace lgm {
namespace {

/// Passes on a trial's progress under its number, and its end only if that ends the leg.
class TrialObserver final : public Observer {
 public:
  explicit TrialObserver(Observer& outer) : outer_(outer) {}

  void on_start(const Run& run, bool is_streamed) override {
    if (!std::exchange(has_started_, true)) outer_.on_start(run, is_streamed);
    const Comparison& comparison = run.comparison.value();
    const Index next = comparison.present();
    trial_ = comparison.is_decided() ? "the chosen candidate, on all the rows"
                                     : fmt::format("trial {} of {}", comparison.scored + 1, comparison.trials());
    outer_.on_note(fmt::format("{}: {}", trial_, comparison.candidates[next].label()));
  }
  void on_iteration(const Iteration& iteration, const std::string& stage, double remaining) override {
    outer_.on_iteration(iteration, stage, remaining);
  }
  void on_note(const std::string& message) override { outer_.on_note(message); }
  void on_warning(const std::string& message) override { outer_.on_warning(fmt::format("{}: {}", trial_, message)); }
  void on_finish(const Run& run) override {
    if (run.status == Status::stopped || !run.is_trial()) outer_.on_finish(run);
  }

 private:
  Observer& outer_;
  bool has_started_ = false;
  std::string trial_;
};

bool can_follow(const Options& next, const Options& before) {
  return next.likelihood == before.likelihood && next.kernel == before.kernel && next.inducing == before.inducing &&
         next.topics <= before.topics;
}

Split held_out_rows(const Run& run) {
  const Comparison& comparison = run.comparison.value();
  return {Random(run.fitted.options.seed, Purpose::folds), comparison.folds, comparison.scored / comparison.size()};
}

Split training_rows(const Run& run) {
  return run.is_trial() && run.comparison.value().criterion != "evidence" ? held_out_rows(run).others() : Split();
}

/// Makes `run` the next fit. A trial starts where the one before ended, if that had the same rows and a model that
/// suits.
void start_next(Subject& subject, Run& run) {
  run.model_files.require_unchanged();  // Only the root has any.
  Comparison& comparison = run.comparison.value();
  const Index next = comparison.present();
  Options options = comparison.candidates[next].options;
  options.follows_candidate =
      run.is_trial() && next > 0 && can_follow(options, comparison.candidates[next - 1].options);
  if (!run.is_trial() && options.model == "ctm") {  // A fresh start might not find the optimum that won.
    options.follows_candidate = true;
    run.fitted.structure = std::exchange(comparison.leading_topics, {});
  }
  options.take_inputs(run.fitted.options);
  run.fitted.options = std::move(options);
  run = {.fitted = std::move(run.fitted),
         .rows = run.rows,
         .fingerprint = run.fingerprint,
         .test_fingerprint = run.test_fingerprint,
         .model_files = run.model_files,
         .checkpoint_every = run.checkpoint_every,
         .legs = run.legs,
         .comparison = std::move(run.comparison)};
  for (Leg& leg : run.legs) leg.first_iteration = 1;
  subject.start(run.fitted, training_rows(run));
}

void score_trial(Cluster& cluster, Subject& subject, Run& run) {
  const Record outcome = Record::unpack(cluster.from_root([&] {
    Record record;
    record.set("fitted", run.fitted.pack()).set("evidence", run.evidence).set("passes", run.trajectory.back().passes);
    return record.set("status", static_cast<Index>(run.status)).pack();
  }));
  run.fitted = Fitted::unpack(outcome.text("fitted"));
  Comparison& comparison = run.comparison.value();
  const bool is_held_out = comparison.criterion != "evidence";
  BinnedLosses bins = subject.score(run.fitted, is_held_out ? held_out_rows(run) : Split(), is_held_out);
  // The rest of the bound is spread evenly over the rows.
  if (!is_held_out) bins.losses -= (outcome.number("evidence") + bins.losses.sum()) / bins.weights.sum() * bins.weights;
  comparison.add(bins, outcome.number("passes"), static_cast<Status>(outcome.integer("status")) == Status::converged);
  const std::vector<Standing> table = comparison.table();
  cluster.together([&] {
    if (comparison.criterion == "holdout" && bins.weights.sum() == 0)
      refuse("{}: the held-out rows have nothing to score. Use --by cv.", run.fitted.options.data[0]);
    if (comparison.is_decided() && !std::isfinite(table[comparison.chosen()].risk))
      throw std::runtime_error("no candidate has a finite risk, so none can be chosen.");
  });
  if (run.fitted.options.model == "ctm" && !table.empty() && comparison.chosen() == std::ssize(table) - 1)
    TopicModel::load(run.fitted.structure).save(comparison.leading_topics);
}

}  // namespace

Status run_comparison(Cluster& cluster, Subject& subject, Run& run, bool is_new, Checkpoints& checkpoints,
                      Observer& observer) {
  cluster.together([&] {
    const Index folds = run.comparison.value().folds;
    if (subject.divisible_rows() >= std::max<Index>(folds, 4)) return;
    refuse("{} has {} {}(s), but select needs at least {}.", run.fitted.options.data[0], subject.divisible_rows(),
           run.fitted.options.model == "ctm" ? "document" : "row", std::max<Index>(folds, 4));
  });
  if (run.is_trial()) run.model_files.require_unchanged();
  TrialObserver of_trials(observer);
  const auto fit = [&] {
    return subject.fit(run, {training_rows(run), is_new, !run.is_trial()}, checkpoints, of_trials);
  };
  bool needs_fit = is_new || !cluster.from_root([&] { return std::string(run.can_go_on() ? "yes" : ""); }).empty();
  if (is_new) start_next(subject, run);
  while (run.is_trial()) {
    if (needs_fit && fit() == Status::stopped) return Status::stopped;
    score_trial(cluster, subject, run);
    start_next(subject, run);
    needs_fit = is_new = true;
  }
  return fit();
}

}  // namespace lgm
