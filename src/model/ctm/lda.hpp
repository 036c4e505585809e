// A topic model is initialised by LDA, fitted by collapsed variational Bayes (CVB0). CVB0 normally stores K topic
// responsibilities for each word of each document. Here they are estimated from the counts, and then subtracted.
#pragma once

#include "core/matrix.hpp"
#include "data/corpus/corpus.hpp"

namespace lgm {

/// Added to each count of a known word in each topic.
inline constexpr double kWordPseudoCount = 0.1;

/// Fractional token counts by topic and word. Each term is rounded to a grid coarse enough that even the corpus's total
/// is exact in a double, so the sums do not depend on their order. A column has a word's topics, padded for vector
/// registers.
class TopicCounts {
 public:
  TopicCounts(Index topics, Index words, Index corpus_tokens);

  void add(Index topic, Index word, double tokens) { values(topic, word) += (tokens + rounder) - rounder; }

  Matrix values;
  double rounder;
};

/// One thread's workspace.
class LdaPass {
 public:
  /// `padded` has the counts of the pass before, with their pseudo-count; `inverse_totals` is 0 in the padding.
  LdaPass(const Matrix& padded, const Vector& inverse_totals);

  /// Updates a document's tokens by topic, and adds its counts to `out`. A null `out` marks a held-out document, which
  /// is not in the counts. With `wants_loss`, returns -sum log p(word) at the proportions before.
  double update(Words words, Vector& by_topic, TopicCounts* out, bool wants_loss);
  /// -sum log p(word) at these tokens by topic.
  [[nodiscard]] double loss(Words words, const Vector& by_topic) const;

 private:
  const Matrix& counts_;
  const Vector& inverse_totals_;
  Matrix work_;
  Vector totals_;
};

/// A document's LDA state is stored as the mean of its q, so that a run stopped during LDA is a usable model.
Vector logits_of(const Vector& by_topic);
Vector tokens_by_topic(const Vector& logits, double tokens);
/// The Laplace covariance of the logits: the inverse of the prior's precision plus the multinomial's curvature.
Matrix covariance_of(const Vector& by_topic, const Matrix& prior_precision);

Index padded_size(Index topics);

}  // namespace lgm
