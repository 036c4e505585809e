// A document's q with a covariance that has one number for each topic. docs/methods/topics.md has the step.
#pragma once

#include "core/linalg.hpp"
#include "model/ctm/document_fit.hpp"

namespace lgm {

/// Its precision is Sigma^-1 + diag(a) - aa' / sum(a), without the last topic's row and column. That is the form of a
/// multinomial's curvature, as if the document had a_k tokens that are known to be of topic k.
struct CompactQ {
  Vector mean;
  Vector curvature;  ///< a
};

/// The lower Cholesky factor of that precision.
Matrix compact_precision_factor(const Vector& curvature, const Matrix& prior_precision);

/// What all threads share: the topics in single precision, and the points.
class CompactModel {
 public:
  CompactModel(const TopicModel& model, Index points, std::uint64_t seed);

  /// A row for each point. Each column is a shuffle of the normal's quantiles, chosen by the key and the logit.
  void points_for(std::uint64_t key, MatrixOf<float>& out) const;

  MatrixOf<float> topics;
  std::vector<bool> is_known;

 private:
  MatrixOf<float> shuffles_;
};

/// One thread's workspace for the collapsed loss under a compact q. The words' part is in single precision.
class CompactFit {
 public:
  /// Both must outlast it. It follows the prior mean of `full`.
  CompactFit(const CompactModel& model, const DocumentFit& full) : model_(model), full_(full) {}

  /// It leaves out the words that the model does not know. `key` chooses the points.
  void set_words(Words words, std::uint64_t key);
  [[nodiscard]] const std::vector<Index>& words() const { return words_; }
  [[nodiscard]] double tokens() const { return tokens_; }

  /// Returns the loss.
  double evaluate(const CompactQ& q);
  /// The optimum for the words, to about `tolerance` nats.
  CompactQ solve(double tolerance);

  // The rest are results of the latest `evaluate`.
  [[nodiscard]] CompactQ stepped(const CompactQ& q, double length) const;
  [[nodiscard]] double divergence(const CompactQ& q) const;
  [[nodiscard]] Gaussian as_gaussian(const CompactQ& q) const { return {q.mean, root_.transpose()}; }
  [[nodiscard]] const Matrix& covariance() const { return covariance_; }  ///< Only its lower triangle is set.
  [[nodiscard]] const Vector& mean_proportions() const { return mean_theta_; }
  /// As in DocumentLoss.
  [[nodiscard]] const MatrixOf<float>& assignments() const { return assignments_; }

 private:
  void draw_proportions(const CompactQ& q);

  const CompactModel& model_;
  const DocumentFit& full_;
  std::vector<Index> words_;
  double tokens_ = 0;
  VectorOf<float> counts_;
  MatrixOf<float> beta_;
  MatrixOf<float> points_;
  Matrix root_;  ///< Lower triangular, with V = R'R.
  Matrix covariance_;
  MatrixOf<float> theta_;
  MatrixOf<float> inverses_;  ///< 1 / probability, for each point and word.
  MatrixOf<float> assignments_;
  MatrixOf<float> squares_;
  Vector mean_theta_;
  Vector gradient_;   ///< The loss's, in all K logits.
  Vector curvature_;  ///< The diagonal of its expected Hessian.
};

}  // namespace lgm
