#pragma once

#include "core/spec.hpp"
#include "loss/points.hpp"
#include "model/ctm/document_fit.hpp"
#include "model/ctm/lda.hpp"
#include "model/ctm/prevalence.hpp"
#include "model/pass.hpp"

namespace lgm {

/// What a pass does to each document's q.
enum class Sweep {
  scatter,  ///< Gives each entry a random topic.
  lda,
  hand_over,  ///< Derives it from the state of LDA.
  merge,      ///< Merges the topics of that state.
  step,       ///< Takes one natural-gradient step, without a line search.
  solve,      ///< Fits it to convergence from a fresh start.
};

struct CorpusQuery {
  Sweep sweep;
  TopicLoss loss = TopicLoss::collapsed;
  /// Validation documents then see half their tokens, are scored on the other half, and add to no other sum.
  bool holds_out = false;
  bool wants_loss = true;
  /// The mean over the topics, for `lda` and `hand_over`. The model's shares divide it.
  double topic_pseudo_count = kTopicPseudoCount;
};

struct CorpusSums {
  Matrix counts;  ///< Tokens by topic and word.
  Vector tokens_by_topic;
  Vector means;    ///< sum m
  Matrix squares;  ///< sum (mm' + V)
  double documents = 0;
  double loss = 0;
  double divergence = 0;
  double validation_risk = kNaN;  ///< The mean loss per hidden token.
  bool stop_wanted = false;
  double loss_per_token = kNaN;  ///< The log loss of the training tokens, at each document's mean proportions.
  double coincidence = kNaN;     ///< In LDA, the mean probability that two tokens of a document have one topic.
  std::optional<PrevalenceSums> prevalence = {};
  /// If the pass was interrupted, nothing else is set, and this has what is needed to finish it.
  std::optional<Record> unfinished;
};

/// What is kept of each document. A run file has those that its run needs.
enum class DocumentArray { mean, covariance, curvature, lda_tokens };
inline Strings names_of(DocumentArray) { return {"mean", "covariance", "curvature", "lda_tokens"}; }

/// Whether there are enough documents to hold some out.
bool has_validation(const Corpus& corpus);

/// One rank's documents, each with its own q.
class Documents {
 public:
  Documents(const Corpus& corpus, const Spec& spec);

  /// Collective. Under `scatter` and `lda`, the model's topics are the counts of the pass before. Under `merge` and
  /// `hand_over`, they are the result of `merging_of`. `begun` is empty, or else what the same pass left unfinished: it
  /// changes each q in place, so it cannot be done again.
  CorpusSums pass(Cluster& cluster, const CorpusQuery& query, const TopicModel& model, int threads,
                  const Record& begun);

  /// A column for each of this rank's documents.
  [[nodiscard]] const Matrix& means() const { return means_; }
  /// How many numbers one document has.
  [[nodiscard]] Index width(DocumentArray array) const;
  /// Those of this rank's documents in [first, first + count), concatenated.
  [[nodiscard]] std::vector<double> copy_out(DocumentArray array, Index first, Index count) const;
  /// The reverse of `copy_out`. `values` covers consecutive documents from `first` on; it may span ranks.
  void copy_in(DocumentArray array, Index first, ConstSpan values);
  /// Gives the state of LDA so many topics, and starts it from the means if they are the model's own.
  void start_lda(Index topics);

 private:
  class Worker;
  [[nodiscard]] std::pair<Index, Index> local_range(Index first, Index count) const;
  [[nodiscard]] Matrix covariance(Index local) const;
  void set_covariance(Index local, const ConstMatrixRef& covariance);

  const Corpus& corpus_;
  const Spec& spec_;
  std::optional<PointBank> training_points_;
  std::optional<PointBank> inference_points_;
  std::vector<bool> is_validation_;
  // A column for each document.
  Matrix means_;
  Matrix spreads_;  ///< The triangle of a full covariance, or the curvature of a compact q.
  Matrix lda_tokens_;
};

}  // namespace lgm
