#pragma once

#include "model/ctm/topic_model.hpp"

namespace lgm {

/// Documents from one draw of a topic model. A document depends only on the seed and its number.
class CorpusSimulation {
 public:
  /// Each topic is Dirichlet(0.1). Each logit has variance 2, and topics 1 and 2, 3 and 4, ... have correlation 0.7.
  CorpusSimulation(Index topics, Index words, Index length, std::uint64_t seed);

  [[nodiscard]] const TopicModel& truth() const { return truth_; }
  /// As lines of LDA-C.
  [[nodiscard]] std::string documents(Index first, Index count) const;

 private:
  Index length_;
  std::uint64_t seed_;
  TopicModel truth_;
  Gaussian prior_;
  Matrix cumulative_;  ///< A column for each topic.
};

}  // namespace lgm
