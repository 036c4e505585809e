#include "train/trials.hpp"

#include "core/error.hpp"
#include "model/terms/glm.hpp"
#include "model/terms/summary.hpp"
#include "train/data/carry_over.hpp"

namespace lgm {
namespace {

/// A fit that learns a kernel or a prior has several optima, so its result could depend on the candidate before it.
bool can_follow(const Spec& next, const Spec& before) {
  const bool learns_kernel =
      next.model == ModelKind::gp && !(next.is_fixed(Fixed::kernel) && next.is_fixed(Fixed::inducing));
  if (learns_kernel || !next.glm.random.empty() || next.glm.learn_prior_sd || next.glm.picks_prior) return false;
  return next.reads_like(before) && next.likelihood.name == before.likelihood.name &&
         next.gp.kernel == before.gp.kernel && next.gp.inducing == before.gp.inducing &&
         next.ctm.topics <= before.ctm.topics;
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

}  // namespace

void TrialObserver::on_start(const Run& run, bool is_streamed) {
  if (!std::exchange(has_started_, true)) outer_.on_start(run, is_streamed);
  const Comparison& comparison = run.comparison.value();
  const Index next = comparison.current();
  trial_ = comparison.is_decided() ? "the chosen candidate, on all the rows"
                                   : fmt::format("trial {} of {}", comparison.scored + 1, comparison.trials());
  outer_.on_note(fmt::format("{}: {}", trial_, comparison.candidates[next].label()));
}

void TrialObserver::on_warning(const std::string& message) {
  outer_.on_warning(fmt::format("{}: {}", trial_, message));
}

bool follows_previous(const Comparison& comparison, Index trial) {
  const Index candidate = trial % comparison.size();
  const Spec& spec = comparison.candidates[candidate].spec;
  return candidate > 0 && (reads_corpus(spec) || !spec.has_formula()) &&
         can_follow(spec, comparison.candidates[candidate - 1].spec);
}

void Trials::start_next() const {
  run.model_files.require_unchanged();  // The list of files is empty on the other ranks.
  Comparison& comparison = run.comparison.value();
  Spec spec = comparison.candidates[comparison.current()].spec;
  spec.solver.follows_candidate = run.is_trial() && follows_previous(comparison, comparison.scored);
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

Status Trials::fit(bool is_new, Checkpoints& checkpoints, Observer& observer) const {
  return data.fit(run, {folds.training(run.comparison.value()), is_new, !run.is_trial()}, checkpoints, observer);
}

TrialScore Trials::score() const {
  TrialOutcome outcome = cluster.from_root([&] {
    // A resume has left the entries of a sparse q in the file.
    if (Record& structure = run.model.structure; structure.has("precision"))
      structure.set_group("precision", SparseQ::held(structure.group("precision")));
    return TrialOutcome{run.model, run.evidence, run.trajectory.back().passes, run.status};
  });
  run.model = std::move(outcome.model);
  const Comparison& comparison = run.comparison.value();
  BinnedLosses bins = data.score(run.model, folds.held_out(comparison), comparison.criterion);
  if (comparison.criterion == Criterion::evidence && run.model.spec.model == ModelKind::glm) {
    const Model model(run.model.spec, run.model.schema, run.model.structure);
    outcome.evidence +=
        GlmSummary(model, run.model.point, run.model.structure, false).to_unit_information(bins.weights.sum());
  }
  // Spread the rest of the evidence bound, such as the KL term, evenly over the rows, so that the bins sum to -bound.
  if (comparison.criterion == Criterion::evidence)
    bins.losses -= (outcome.evidence + bins.losses.sum()) / bins.weights.sum() * bins.weights;
  return {std::move(bins), outcome.passes, outcome.status == Status::converged};
}

void Trials::add(const TrialScore& score) const {
  Comparison& comparison = run.comparison.value();
  comparison.add(score.bins, score.passes, score.has_converged);
  cluster.together([&] {
    if (comparison.criterion == Criterion::holdout && score.bins.weights.sum() == 0)
      refuse("{}: the held-out rows have nothing to score. Use --by cv.", run.model.spec.data.name());
    if (comparison.is_decided() && !std::isfinite(comparison.table()[comparison.chosen()].risk))
      throw std::runtime_error("no candidate has a finite risk, so none can be chosen.");
  });
}

}  // namespace lgm
