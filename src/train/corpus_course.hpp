#pragma once

#include "train/corpus_passes.hpp"
#include "train/course.hpp"

namespace lgm {

/// The stages of a topic model on a corpus; docs/topic-models.md has the reasons. A State's memory holds the model.
class CorpusCourse final : public Course {
 public:
  CorpusCourse(const Fitted& fitted, const Corpus& corpus, CorpusPasses& passes);

  [[nodiscard]] std::vector<Stage> stages() const override;
  State start(Index stage, const State& before) override;
  Progress step(Index stage, State& state) override;
  Risks test_risks(const State& state) override;
  void offer(Fitted& fitted, const State& offered) override;
  Record describe(const Run& run) override;
  [[nodiscard]] bool can_pause() const override { return true; }

 private:
  enum class Kind {
    lda,
    warm_start,  ///< Each document's q under the starting model.
    learning,    ///< The model and the documents together, while the validation documents gain.
    all_documents,
    inference,  ///< Each document's q under the run's own objective.
  };

  /// A pass that may be interrupted, and then leaves in `state` what the next call needs to finish it.
  CorpusSums sweep(State& state, const CorpusQuery& query, const TopicModel& model);
  Progress step_lda(State& state);
  Progress step_learning(State& state, Kind kind);
  /// The counts of the known words, with their pseudo-count.
  [[nodiscard]] Matrix smoothed(const Matrix& counts) const;
  /// Whether the score fell by this much for each token.
  static bool has_gained(State& state, double score, double wanted);
  void take_totals(State& state, const CorpusSums& sums, TopicModel model) const;

  const Options& options_;
  TopicModel initial_;
  Eigen::RowVectorXd pseudo_counts_;
  double tokens_;
  bool holds_out_;
  TopicLoss learning_loss_;
  CorpusPasses& passes_;
  std::vector<Kind> kinds_;
};

}  // namespace lgm
