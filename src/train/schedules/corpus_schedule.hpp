#pragma once

#include "train/distributed_corpus.hpp"
#include "train/schedule.hpp"

namespace lgm {

/// The state of a stage on a corpus, except for each document's q, which stays on the document's rank.
struct CorpusMemory {
  TopicModel model;
  Index steps = 0;
  double score = kInfinity;  ///< The last step's loss for each token, on the validation documents if there are any.
  std::optional<Matrix> lda_counts;  ///< Tokens by topic and word, during a stage of LDA. It may have spare topics.
  // These are set while an iteration is interrupted.
  std::optional<Record> unfinished;  ///< The progress of the interrupted pass; see CorpusSums.
  std::optional<Index> lda_pass;
  std::optional<Matrix> lda_extrapolated;  ///< The counts with their momentum, which that pass was using.

  double loss_per_token = kNaN;
  double topic_pseudo_count = kTopicPseudoCount;
  bool is_dissolving = false;                 ///< Whether each iteration starts by dissolving half of the spare topics.
  std::optional<Prevalence> prevalence = {};  ///< It holds that of `model` while this is stored.

  static void fields(auto& self, auto visit) {
    visit("topics", self.model.topics);
    visit("prior_mean", self.model.prior_mean);
    visit("prior_covariance", self.model.prior_covariance);
    visit("topic_shares", self.model.shares);
    visit("prevalence", self.prevalence);
    visit("loss_per_token", self.loss_per_token);
    visit("is_dissolving", self.is_dissolving);
    visit("topic_pseudo_count", self.topic_pseudo_count);
    visit("steps", self.steps);
    visit("score", self.score);
    visit("lda_counts", self.lda_counts);
    visit("unfinished", self.unfinished);
    visit("lda_pass", self.lda_pass);
    visit("lda_extrapolated", self.lda_extrapolated);
  }
};

/// The schedule of a topic model on a corpus. docs/methods/topics.md gives the reasons for its stages.
class CorpusSchedule final : public Schedule {
 public:
  CorpusSchedule(const StoredModel& stored, const Corpus& corpus, DistributedCorpus& documents);

  [[nodiscard]] std::vector<Stage> make_plan() const override;
  State start(const Stage& stage, const State& before) override;
  Progress step(const Stage& stage, State& state) override;
  Risks test_risks(const State& state) override;
  void publish(const State& state, StoredModel& model) override;
  Record describe(const Run& run) override;
  [[nodiscard]] double loss_per_token(const State& state) const override;
  /// How many topics LDA has in this state. It is 0 in any other stage.
  static Index lda_topics(const State& state);
  [[nodiscard]] bool can_pause() const override { return true; }

 private:
  Progress step_lda(Iterate& iterate, CorpusMemory& memory, bool has_spares);
  Progress step_topics(Iterate& iterate, CorpusMemory& memory, bool is_validated);
  Progress fit_documents(Iterate& iterate, CorpusMemory& memory, bool is_last);
  /// One pass. If it is interrupted, it leaves in `memory` what the next call needs to finish it.
  CorpusSums sweep(CorpusMemory& memory, const CorpusQuery& query, const TopicModel& model);
  /// The result of `merging_of` for the present state of LDA.
  Matrix merging_for(const Matrix& counts, Index wanted);
  [[nodiscard]] Matrix merged(const Matrix& counts, const Matrix& merging) const;
  /// Leaves LDA with so many topics, and returns their counts.
  Matrix dissolve_spares(const Matrix& counts, Index wanted);
  /// The state's model, with any spare topics merged. In a stage of LDA, it also derives each document's q.
  TopicModel current_model(const CorpusMemory& memory);
  /// The counts of the known words, with their pseudo-count.
  [[nodiscard]] Matrix smoothed(const Matrix& counts) const;
  void finish_step(Iterate& iterate, CorpusMemory& memory, const CorpusSums& sums) const;

  const Spec& spec_;
  StoppingRule rule_;
  TopicModel initial_;
  Eigen::RowVectorXd pseudo_counts_;
  double tokens_;
  bool holds_out_;
  TopicLoss learning_loss_;
  DistributedCorpus& documents_;
  Schema schema_;
  std::optional<PrevalenceTerms> terms_;
};

}  // namespace lgm
