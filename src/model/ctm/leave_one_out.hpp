#pragma once

#include "model/ctm/topic_model.hpp"

namespace lgm {

/// The topics were counted from the very tokens that a pass assigns, so each token draws itself back to the topics that
/// it had. As in CVB0, this takes a token's own part out of the counts by which it is assigned.
class LeaveOneOut {
 public:
  LeaveOneOut(const TopicModel& model, Index corpus_tokens);

  /// Changes one document's tokens of a word by topic, and keeps their sum. With the counts n, a token's
  /// responsibilities r become proportional to r (n - r) / n, where n - r is at least the pseudo-count.
  void leave_out(Index word, std::span<float> by_topic) const;

 private:
  MatrixOf<float> inverse_counts_;
};

}  // namespace lgm
