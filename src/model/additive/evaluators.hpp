// An additive predictor at one q. A dense q serves any pass. A sparse one serves only those without a gradient, since
// src/sparse trains it.
#pragma once

#include "core/linalg.hpp"
#include "model/additive/predictor.hpp"
#include "model/additive/sparse_q.hpp"
#include "model/latent.hpp"

namespace lgm {

/// Which part of the predictor to evaluate, as AdditivePredictor::entries takes it.
struct PredictorPart {
  Groups groups = Groups::fitted;
  std::optional<std::string> only;
};

/// The prior as dense matrices, for whitening: w = T u, where Q = LL' and T = L^-T.
struct DensePrior {
  /// It is nothing if Q is not positive definite.
  static std::optional<DensePrior> at(const AdditivePredictor& predictor, const Vector& theta);

  /// T or T' times some columns.
  [[nodiscard]] Matrix unwhitened(const Matrix& columns, Op op) const;

  Matrix lower;
  Matrix unwhitening;
  bool is_diagonal = true;
};

std::unique_ptr<LatentEvaluator> evaluate_dense(const AdditivePredictor& predictor, const Query& query,
                                                const Point& point, PredictorPart part);
std::unique_ptr<LatentEvaluator> evaluate_sparse(const AdditivePredictor& predictor, const Point& point,
                                                 std::shared_ptr<const SparseCovariance> covariance,
                                                 PredictorPart part);

}  // namespace lgm
