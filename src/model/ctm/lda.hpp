// The start of a topic model: LDA by collapsed variational Bayes (CVB0), without its memory of K numbers an entry.
// Each token's share of the counts is first estimated from the counts themselves, and then left out of them.
#pragma once

#include "core/matrix.hpp"
#include "data/corpus/corpus.hpp"

namespace lgm {

/// Added to each count of a known word in each topic.
inline constexpr double kWordPseudoCount = 0.1;

/// Sums of fractions of tokens that are exact, and so the same in any order: each term is rounded to a grid on which
/// the corpus's whole count is a double. A column has a word's topics, padded for vector registers.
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

  /// Updates a document's tokens by topic, adds them to `out` unless that is null, which also says that the counts do
  /// not hold this document. With `wants_loss`, returns -sum log p(word) at the proportions before.
  double update(Words words, Vector& by_topic, TopicCounts* out, bool wants_loss);
  /// -sum log p(word) at these tokens by topic.
  [[nodiscard]] double loss(Words words, const Vector& by_topic) const;

 private:
  const Matrix& counts_;
  const Vector& inverse_totals_;
  Matrix work_;
  Vector totals_;
};

/// A document's LDA state is kept as the mean of its q, so that it is a model at any stop.
Vector logits_of(const Vector& by_topic);
Vector tokens_by_topic(const Vector& logits, double tokens);
/// The prior's precision and the multinomial's.
Matrix covariance_of(const Vector& by_topic, const Matrix& prior_precision);

Index padded_size(Index topics);

}  // namespace lgm
