#pragma once

#include "core/request.hpp"
#include "data/corpus/corpus.hpp"
#include "model/ctm/topic_model.hpp"

namespace lgm {

/// In Sheth and Khardon (2017): 2A, 2Bi and 2D; and Blei and Lafferty's bound, whose V is diagonal.
enum class TopicLoss { elbo, collapsed, direct, mean_field };
/// Words are independent given theta, so `joint` is `collapsed`.
TopicLoss topic_loss_of(Objective objective);

struct TopicSlopes {
  Vector mean;
  Matrix cov_factor;  ///< Only its lower triangle counts.
  Matrix curvature;   ///< In the mean: Gauss-Newton's under `direct`, a bound under mean field, and otherwise empty.
};

/// One thread's workspace for the loss of some words under one q. Each loss is a sum over the words.
class DocumentLoss {
 public:
  explicit DocumentLoss(const TopicModel& model) : model_(model) {}

  /// It leaves out the words that the model does not know.
  void set_words(Words words);
  [[nodiscard]] const std::vector<Index>& words() const { return words_; }
  [[nodiscard]] double tokens() const { return counts_.sum(); }

  double evaluate(TopicLoss loss, const Gaussian& q, const Matrix& points, TopicSlopes* slopes = nullptr);
  /// Summed over the words.
  Risks risks(const Gaussian& q, const Matrix& points);

  // The next two are results of the latest `evaluate`.
  [[nodiscard]] const Vector& mean_proportions() const { return mean_theta_; }
  /// For each topic and each of `words()`, how many of its tokens the topic explains.
  const Matrix& assignments();

 private:
  double collapsed(bool wants_slopes);
  double through_mean(TopicSlopes* slopes);
  double mean_field(const Gaussian& q, TopicSlopes* slopes);
  void chain_to_q(const Matrix& points, TopicSlopes& slopes);

  const TopicModel& model_;
  std::vector<Index> words_;
  Vector counts_;
  Matrix beta_;  ///< The topics' columns for `words_`.
  TopicLoss latest_ = TopicLoss::collapsed;
  Matrix theta_;  ///< A row for each point.
  Vector mean_theta_;
  Matrix ratios_;  ///< count / probability: for each word, at each point or at `mean_theta_`.
  Matrix logs_;
  Matrix pull_;  ///< Minus the loss's slope in theta, at each point.
  Matrix assignments_;
};

}  // namespace lgm
