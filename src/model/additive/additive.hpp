#pragma once

#include "model/additive/evaluators.hpp"
#include "model/additive/moments.hpp"

namespace lgm {

/// The latent function of a formula. Its structure has the terms and, once a sparse q has been trained, that q's
/// `precision` and `moments`. A sparse point has the weights' own mean and no factor. A dense one is whitened.
class Additive final : public Latent {
 public:
  /// Of each weight under the starting q. It is narrow, since under the prior a rate exp(f) can overflow.
  static constexpr double kStartingSd = 1e-3;

  Additive(const Spec& spec, const Schema& schema, Record structure);

  /// Whether a new run is of this kind, and not a plain GLM.
  static bool suits(const Spec& spec, const Schema& schema, bool may_stream);
  /// Whether a stored model is of this kind.
  static bool is_structure(const Record& structure) { return structure.has("terms"); }
  static bool wants_sparse(const Spec& spec);
  /// It is collective. The start has only the latent function's part of theta.
  static Setup set_up(const Spec& spec, const Survey& survey, const Observation& observation);

  [[nodiscard]] const AdditivePredictor& predictor() const { return predictor_; }
  [[nodiscard]] bool is_sparse() const { return structure_.integer("is_sparse") != 0; }
  [[nodiscard]] bool is_factorized() const;
  [[nodiscard]] std::string form() const { return is_factorized() ? "factorized" : (is_sparse() ? "sparse" : "dense"); }
  /// The mean of the weights themselves.
  [[nodiscard]] Vector weights(const Point& point) const;
  [[nodiscard]] FitMoments moments(const Point& point) const;
  /// The same q as a dense one. A factorized one becomes the Gaussian that has its precision matrix.
  [[nodiscard]] Point densified(const Point& point) const;
  [[nodiscard]] std::unique_ptr<LatentEvaluator> begin(const Query& query, const Point& point,
                                                       PredictorPart part) const;

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] Index size() const override { return predictor_.size(); }
  [[nodiscard]] bool has_conditional_variance() const override { return predictor_.has_gp(); }
  [[nodiscard]] bool has_full_curvature(CovarianceForm /*form*/) const override { return true; }
  [[nodiscard]] ParameterBounds bounds(const Vector& /*theta*/) const override { return predictor_.bounds(); }
  [[nodiscard]] Index numbers_from_data(const Vector& theta) const override;
  [[nodiscard]] Point transport(Point point, const Vector& theta) const override;
  [[nodiscard]] std::unique_ptr<LatentEvaluator> begin(const Query& query, const Point& point) const override {
    return begin(query, point, {});
  }
  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(const Point& point, const Warp& warp) const override;
  [[nodiscard]] LinearForm linear_form(const Point& point, const PredictorPart& part) const override;
  [[nodiscard]] Strings term_labels() const override { return predictor_.labels(0); }
  [[nodiscard]] Record describe(const Point& /*point*/) const override { return {}; }

 private:
  [[nodiscard]] bool holds_sparse(const Point& point) const { return is_sparse() && point.cov_factor.size() == 0; }

  [[nodiscard]] std::shared_ptr<const SparseCovariance> sparse_covariance() const;

  const Spec& spec_;
  Record structure_;
  AdditivePredictor predictor_;
  mutable std::shared_ptr<const SparseCovariance> covariance_;  ///< It is factorised when it is first needed.
};

}  // namespace lgm
