#pragma once

#include "model/ctm/topic_model.hpp"

namespace lgm {

/// The topics were counted from the very tokens that a pass assigns, so each token draws itself back to the topics that
/// it had. As in CVB0, this takes a document's own part out of the counts by which its tokens are assigned.
class OwnTokens {
 public:
  OwnTokens(const TopicModel& model, Index corpus_tokens);

  /// Changes one document's tokens t of a word by topic, and keeps their sum. With the word's counts n, they become
  /// proportional to t (n - t) / n, where n - t is at least the pseudo-count, and leaves out at most four tokens.
  void leave_out(Index word, std::span<float> by_topic) const;

 private:
  MatrixOf<float> inverse_counts_;
};

}  // namespace lgm
