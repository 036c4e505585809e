// A topic model is initialised by LDA, fitted by collapsed variational Bayes (CVB0). CVB0 normally stores K topic
// responsibilities for each word of each document. Here they are estimated from the counts, and then subtracted.
#pragma once

#include "core/matrix.hpp"
#include "data/corpus/corpus.hpp"

namespace lgm {

/// Added to each count of a known word in each topic.
inline constexpr double kWordPseudoCount = 0.1;
/// Added to each topic's count in a document, unless `topic_pseudo_count_for` gives more.
inline constexpr double kTopicPseudoCount = 0.3;

/// The pseudo-count for documents in which two tokens have the same topic with this probability. Too small a one would
/// make evenly mixed documents look more extreme than they are, and the later stages do not undo that.
double topic_pseudo_count_for(double coincidence, Index topics);

/// The prior mean of a document's proportions, given the tokens by topic and word. It grows faster than a topic's
/// share, so that the largest topics gather the words that every document uses, and leave the others their own words.
Vector prior_proportions_of(const Matrix& counts);
/// Only kTopicPseudoCount of the mean follows those proportions. More would let one topic outgrow its true share.
Vector topic_pseudo_counts_of(double mean, const Vector& proportions);

/// Fractional token counts by topic and word. Each term is rounded to a grid coarse enough that even the corpus's total
/// is exact in a double, so the sums do not depend on their order. A column has a word's topics, padded for vector
/// registers.
class TopicCounts {
 public:
  TopicCounts(Index topics, Index words, Index corpus_tokens);

  void add(Index topic, Index word, double tokens) { values(topic, word) += (tokens + rounder) - rounder; }
  /// Adds to all of a word's topics.
  void add(Index word, std::span<const float> tokens);

  Matrix values;
  double rounder;
};

/// The counts of the pass before, with their pseudo-count, in single precision.
struct LdaCounts {
  LdaCounts(const Matrix& counts, const Vector& of_topics);

  MatrixOf<float> padded;
  VectorOf<float> inverse_totals;       ///< Zero in the padding.
  VectorOf<float> topic_pseudo_counts;  ///< Added to each topic's tokens in a document.
};

/// One thread's workspace.
class LdaPass {
 public:
  explicit LdaPass(const LdaCounts& counts);

  /// Updates a document's tokens by topic, and adds its counts to `out`. A null `out` marks a held-out document, which
  /// is not in the counts. With `wants_loss`, returns -sum log p(word) at the proportions before. Each
  /// token counts as `weight` of one, but not in that loss.
  double update(Words words, double weight, Eigen::Ref<Vector> by_topic, TopicCounts* out, bool wants_loss);
  /// -sum log p(word) at these tokens by topic.
  [[nodiscard]] double loss(Words words, const Vector& by_topic) const;

 private:
  const LdaCounts& counts_;
  MatrixOf<float> work_;
  Vector totals_;
};

/// The mean of a document's q that its LDA state stands for.
Vector mean_logits_of(const Vector& by_topic, const Vector& pseudo_counts);
/// The state of LDA that a run file before version 4 holds as logits.
Vector tokens_by_topic(const Vector& logits, double tokens);
/// The Laplace covariance of the logits: the inverse of the prior's precision plus the multinomial's curvature.
Matrix covariance_of(const Vector& by_topic, const Matrix& prior_precision);

Index padded_size(Index topics);

}  // namespace lgm
