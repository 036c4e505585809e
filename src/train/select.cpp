#include "train/select.hpp"

#include "core/error.hpp"
#include "model/ctm/topic_model.hpp"
#include "model/terms/glm.hpp"
#include "model/terms/summary.hpp"
#include "train/data/carry_over.hpp"
#include "train/data/folds.hpp"

namespace lgm {
namespace {

/// Forwards a trial's progress to another observer, and labels its warnings with the trial's number.
class TrialObserver final : public Observer {
 public:
  explicit TrialObserver(Observer& outer) : outer_(outer) {}

  void on_start(const Run& run, bool is_streamed) override {
    if (!std::exchange(has_started_, true)) outer_.on_start(run, is_streamed);
    const Comparison& comparison = run.comparison.value();
    const Index next = comparison.current();
    trial_ = comparison.is_decided() ? "the chosen candidate, on all the rows"
                                     : fmt::format("trial {} of {}", comparison.scored + 1, comparison.trials());
    outer_.on_note(fmt::format("{}: {}", trial_, comparison.candidates[next].label()));
  }
  void on_iteration(const Iteration& iteration, const std::string& stage, const Outlook& outlook) override {
    outer_.on_iteration(iteration, stage, outlook);
  }
  void on_note(const std::string& message) override { outer_.on_note(message); }
  void on_warning(const std::string& message) override { outer_.on_warning(fmt::format("{}: {}", trial_, message)); }

 private:
  Observer& outer_;
  bool has_started_ = false;
  std::string trial_;
};

/// A fit that learns a kernel or a prior has several optima, so its result could depend on the candidate before it.
bool can_follow(const Spec& next, const Spec& before) {
  const bool learns_kernel =
      next.model == ModelKind::gp && !(next.is_fixed(Fixed::kernel) && next.is_fixed(Fixed::inducing));
  if (learns_kernel || !next.glm.random.empty() || next.glm.learn_prior_sd || next.glm.picks_prior) return false;
  return next.reads_like(before) && next.likelihood.name == before.likelihood.name &&
         next.gp.kernel == before.gp.kernel && next.gp.inducing == before.gp.inducing &&
         next.ctm.topics <= before.ctm.topics;
}

/// Resets `run` for the next fit. A trial starts from the previous trial's result if that had the same rows and a
/// compatible model.
void start_next(TrainingData& data, const Folds& folds, Run& run) {
  run.model_files.require_unchanged();  // The list of files is empty on the other ranks.
  Comparison& comparison = run.comparison.value();
  const Index next = comparison.current();
  Spec spec = comparison.candidates[next].spec;
  spec.solver.follows_candidate = run.is_trial() && next > 0 && (reads_corpus(spec) || !spec.has_formula()) &&
                                  can_follow(spec, comparison.candidates[next - 1].spec);
  if (!run.is_trial() && reads_corpus(spec)) {  // A fresh start might not find the optimum that won.
    spec.solver.follows_candidate = true;
    run.model.structure = std::exchange(comparison.leading_topics, {});
  }
  spec.take_inputs(run.model.spec);
  if (spec.solver.follows_candidate) run.model = carried_over(std::move(run.model), spec);
  run.model.spec = std::move(spec);
  run = {.model = std::move(run.model),
         .input_warnings = run.input_warnings,
         .rows = run.rows,
         .fingerprint = run.fingerprint,
         .test_fingerprint = run.test_fingerprint,
         .model_files = run.model_files,
         .checkpoint_every = run.checkpoint_every,
         .blas_kernels = run.blas_kernels,
         .legs = run.legs,
         .comparison = std::move(run.comparison)};
  for (Leg& leg : run.legs) leg.first_iteration = 1;
  data.set_up(run.model, folds.training(run.comparison.value()));
  // A candidate with other columns has other fingerprints.
  if (std::exchange(run.fingerprint, data.fingerprint()) != data.fingerprint()) run.test_fingerprint.reset();
}

/// What the other ranks need in order to score a trial.
struct TrialOutcome {
  StoredModel model;
  double evidence = kNaN;
  double passes = 0;
  Status status = Status::running;

  static void fields(auto& self, auto visit) {
    visit("model", self.model);
    visit("evidence", self.evidence);
    visit("passes", self.passes);
    visit("status", self.status);
  }
};

void score_trial(Cluster& cluster, TrainingData& data, const Folds& folds, Run& run) {
  TrialOutcome outcome = cluster.from_root([&] {
    return TrialOutcome{run.model, run.evidence, run.trajectory.back().passes, run.status};
  });
  run.model = std::move(outcome.model);
  Comparison& comparison = run.comparison.value();
  BinnedLosses bins = data.score(run.model, folds.held_out(comparison), comparison.criterion);
  if (comparison.criterion == Criterion::evidence && run.model.spec.model == ModelKind::glm) {
    const Model model(run.model.spec, run.model.schema, run.model.structure);
    outcome.evidence +=
        GlmSummary(model, run.model.point, run.model.structure, false).to_unit_information(bins.weights.sum());
  }
  // Spread the rest of the evidence bound, such as the KL term, evenly over the rows, so that the bins sum to -bound.
  if (comparison.criterion == Criterion::evidence)
    bins.losses -= (outcome.evidence + bins.losses.sum()) / bins.weights.sum() * bins.weights;
  comparison.add(bins, outcome.passes, outcome.status == Status::converged);
  const std::vector<CandidateRisk> table = comparison.table();
  cluster.together([&] {
    if (comparison.criterion == Criterion::holdout && bins.weights.sum() == 0)
      refuse("{}: the held-out rows have nothing to score. Use --by cv.", run.model.spec.data.name());
    if (comparison.is_decided() && !std::isfinite(table[comparison.chosen()].risk))
      throw std::runtime_error("no candidate has a finite risk, so none can be chosen.");
  });
  if (reads_corpus(run.model.spec) && !table.empty() && comparison.chosen() == std::ssize(table) - 1)
    TopicModel::load(run.model.structure).save(comparison.leading_topics);
}

}  // namespace

Status run_comparison(Cluster& cluster, TrainingData& data, Run& run, bool is_new, Checkpoints& checkpoints,
                      Observer& observer) {
  cluster.together([&] {
    const Index folds = run.comparison.value().folds;
    if (data.divisible_rows() >= std::max<Index>(folds, 4)) return;
    refuse("{} has {} {}(s), but select needs at least {}.", run.model.spec.data.name(), data.divisible_rows(),
           reads_corpus(run.model.spec) ? "document" : "row", std::max<Index>(folds, 4));
  });
  if (run.is_trial()) run.model_files.require_unchanged();
  const Folds folds(data, run);
  TrialObserver of_trials(observer);
  const auto fit = [&] {
    return data.fit(run, {folds.training(run.comparison.value()), is_new, !run.is_trial()}, checkpoints, of_trials);
  };
  bool needs_fit = is_new || cluster.from_root([&] { return run.can_go_on(); });
  if (is_new) start_next(data, folds, run);
  while (run.is_trial()) {
    if (needs_fit && fit() == Status::stopped) return Status::stopped;
    score_trial(cluster, data, folds, run);
    start_next(data, folds, run);
    needs_fit = is_new = true;
  }
  return fit();
}

}  // namespace lgm
