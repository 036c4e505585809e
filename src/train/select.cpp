#include "train/select.hpp"

#include "core/error.hpp"
#include "model/ctm/topic_model.hpp"
#include "train/dealt_trials.hpp"

namespace lgm {
namespace {

/// After a topic model's trial has been added.
void keep_leading_topics(Run& run) {
  Comparison& comparison = run.comparison.value();
  const Index finished = std::ssize(comparison.table());
  if (finished > 0 && comparison.chosen() == finished - 1)
    TopicModel::load(run.model.structure).save(comparison.leading_topics);
}

}  // namespace

Status run_comparison(Cluster& cluster, TrainingData& data, Run& run, bool is_new, const LegSettings& leg,
                      Checkpoints& checkpoints, Observer& observer, Observer& of_inputs) {
  cluster.together([&] {
    const Index folds = run.comparison.value().folds;
    if (data.divisible_rows() >= std::max<Index>(folds, 4)) return;
    refuse("{} has {} {}(s), but select needs at least {}.", run.model.spec.data.name(), data.divisible_rows(),
           reads_corpus(run.model.spec) ? "document" : "row", std::max<Index>(folds, 4));
  });
  if (run.is_trial()) run.model_files.require_unchanged();
  const Folds folds(data, run);
  const Trials trials{cluster, data, folds, run};
  TrialObserver of_trials(observer);
  bool needs_fit = is_new || cluster.from_root([&] { return run.can_go_on(); });
  for (bool may_deal = true;; needs_fit = is_new = true) {
    if (is_new && run.is_trial() && !follows_previous(run.comparison.value(), run.comparison.value().scored) &&
        std::exchange(may_deal, false) && deal_trials(trials, leg, {checkpoints, observer, of_inputs, of_trials}))
      return Status::stopped;
    if (is_new) trials.start_next();
    if (!run.is_trial()) return trials.fit(is_new, checkpoints, of_trials);
    if (needs_fit && trials.fit(is_new, checkpoints, of_trials) == Status::stopped) return Status::stopped;
    trials.add(trials.score());
    if (reads_corpus(run.model.spec)) keep_leading_topics(run);
  }
}

}  // namespace lgm
