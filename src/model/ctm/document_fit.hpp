// Natural gradient on one document's q. docs/methods/topics.md has the step.
#pragma once

#include "model/ctm/document_loss.hpp"

namespace lgm {

struct MeanAndCovariance {
  Vector mean;
  Matrix covariance;
};

/// Minimises loss + KL(q || prior) / eta. Each thread has its own.
class DocumentFit {
 public:
  DocumentFit(const TopicModel& model, TopicLoss loss, double eta);

  [[nodiscard]] TopicLoss loss() const { return loss_; }
  void set_prior_mean(Vector mean) { prior_.mean = std::move(mean); }
  [[nodiscard]] const Gaussian& prior() const { return prior_; }
  [[nodiscard]] double eta() const { return eta_; }
  [[nodiscard]] const Matrix& precision() const { return precision_; }
  [[nodiscard]] double divergence(const Gaussian& q) const;

  /// The q after one natural-gradient step, without checking that the objective falls. A full step has `length` 1.
  [[nodiscard]] MeanAndCovariance stepped(const Gaussian& q, const TopicSlopes& slopes, double length) const;

  /// The optimum for the words of `document`, to about `tolerance` nats. It depends on nothing else.
  [[nodiscard]] Gaussian solve(DocumentLoss& document, const Matrix& points, double tolerance) const;

 private:
  [[nodiscard]] Gaussian descend(Gaussian q, TopicLoss loss, DocumentLoss& document, const Matrix& points,
                                 double tolerance) const;

  TopicLoss loss_;
  double eta_;
  Gaussian prior_;
  Matrix precision_;
  double half_log_determinant_;
};

}  // namespace lgm
