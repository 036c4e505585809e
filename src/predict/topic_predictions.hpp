// A topic model on new documents. Words that it does not know are left out.
#pragma once

#include "model/ctm/documents.hpp"
#include "model/ctm/inference.hpp"
#include "predict/predictions.hpp"
#include "predict/row_losses.hpp"

namespace lgm {

/// Gives each document's tokens, and the mean and the sd of each topic's proportion.
class TopicPredictor {
 public:
  /// `model` must outlast it.
  TopicPredictor(const TopicModel& model, const Spec& spec);

  [[nodiscard]] Strings names() const;
  /// A row for each of so many local documents.
  [[nodiscard]] Matrix predict(const Corpus& corpus, Index first, Index count, int threads) const;

 private:
  const TopicModel& model_;
  Inference inference_;
  Matrix many_points_;
};

/// Collective. Means over the hidden half of the tokens, with each document's q fitted to its other half under `loss`.
/// A request to stop interrupts this.
Risks completion_risks(Cluster& cluster, const TopicModel& model, const Spec& spec, TopicLoss loss,
                       const Corpus& corpus, int threads);

/// Collective. The predictive log loss of the hidden tokens, as in `completion_risks`, under the run's own objective.
BinnedLosses binned_completion(Cluster& cluster, const TopicModel& model, const Spec& spec, const Corpus& corpus,
                               int threads);

struct TokenCounts {
  Index hidden = 0;
  Index observed = 0;
  Index left_out = 0;
};
/// Collective.
TokenCounts count_tokens(Cluster& cluster, const TopicModel& model, const Corpus& corpus);

}  // namespace lgm
