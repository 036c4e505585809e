// A topic model on new documents. Words that it does not know are left out.
#pragma once

#include "model/ctm/documents.hpp"
#include "risk/predictions.hpp"
#include "risk/row_losses.hpp"

namespace lgm {

/// For each of this rank's documents: its tokens, and the mean and the sd of each topic's proportion.
Predictions predict_topics(const TopicModel& model, const Spec& spec, const Corpus& corpus, int threads);

/// Collective. Means over the hidden half of the tokens, with each document's q fitted to its other half under `loss`.
/// It is interruptible.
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
