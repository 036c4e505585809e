#pragma once

#include <mutex>
#include "model/linear_form.hpp"
#include "model/model.hpp"
#include "model/terms/moments.hpp"
#include "model/terms/whitening.hpp"
#include "posterior/sparse.hpp"

namespace lgm {

/// The latent functions of a GLM, with a formula or without. Its structure has the `terms`, the `moments` that Profile
/// found, and a sparse q's `precision`. A sparse point has the weights less their prior mean, and no factor. A dense
/// one is whitened.
class Glm final : public Latent {
 public:
  /// The sd of each weight under the starting q. That is narrow, since under the prior a rate exp(f) can overflow.
  static constexpr double kStartingSd = 1e-3;

  Glm(const Spec& spec, const Schema& schema, Record structure);

  /// The structure of an untrained model, with the form of q that the options call for.
  static Record structure_for(const Spec& spec, const Schema& schema, const Record& terms);
  /// Collective. The start has only the latent function's part of theta.
  static Setup set_up(const Spec& spec, const Survey& survey, const Observation& observation);

  [[nodiscard]] const LinearPredictor& predictor() const { return predictor_; }
  [[nodiscard]] const Record& structure() const { return structure_; }
  [[nodiscard]] bool is_sparse() const { return structure_.integer("is_sparse") != 0; }
  /// Whether q is sparse, and has no exact factor.

  [[nodiscard]] bool lacks_factor() const;
  [[nodiscard]] std::string form() const;
  /// Whether Profile's optimum is the run's result. Otherwise it is at most the start of a dense q's own steps.
  [[nodiscard]] bool ends_in_profile() const;

  /// The mean of the weights, less their prior mean.
  [[nodiscard]] Vector deviations(const Point& point) const;
  /// `structure` is the model's own, or one that training has since updated.
  [[nodiscard]] FitMoments moments(const Point& point, const Record& structure) const;
  [[nodiscard]] const ThetaUncertainty& uncertainty() const { return uncertainty_; }
  /// The dense q of this form with that mean and precision.
  [[nodiscard]] Point densified(const Point& sparse, const SparseQ& q, CovarianceForm form) const;
  /// The model's own q as a dense one.
  [[nodiscard]] Point densified(const Point& point, CovarianceForm form = CovarianceForm::full) const;
  [[nodiscard]] std::unique_ptr<LatentEvaluator> begin(const Query& query, const Point& point,
                                                       PredictorPart part) const;

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] Index size() const override { return predictor_.size(); }
  [[nodiscard]] bool has_conditional_variance() const override { return predictor_.has_gp(); }
  [[nodiscard]] bool has_full_curvature(CovarianceForm form) const override;
  [[nodiscard]] ParameterBounds bounds(const Vector& /*theta*/) const override { return predictor_.bounds(); }
  [[nodiscard]] Index numbers_from_data(const Vector& theta) const override;
  [[nodiscard]] std::unique_ptr<LatentEvaluator> begin(const Query& query, const Point& point) const override {
    return begin(query, point, {});
  }
  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(const Point& point, const Warp& warp) const override;
  [[nodiscard]] LinearForm linear_form(const Point& point, const PredictorPart& part) const override;
  [[nodiscard]] Strings term_labels() const override;
  [[nodiscard]] Record describe(const Point& point) const override;

 private:
  [[nodiscard]] bool holds_sparse(const Point& point) const { return is_sparse() && point.cov_factor.size() == 0; }

  const Spec& spec_;
  const Schema& schema_;
  Record structure_;
  LinearPredictor predictor_;
  bool has_diagonal_prior_;
  ThetaUncertainty uncertainty_;  ///< It has a `spread` only if predictions allow for that.
  mutable std::mutex caching_;
  /// The structure's q, which is factorised when it is first needed.
  mutable std::shared_ptr<const Posterior> sparse_;
  /// That of the last pass, with its theta, which the next pass often shares.
  mutable std::optional<Whitening> whitening_;
  mutable Vector whitening_theta_;
};

/// Null for any other kind of model.
inline const Glm* as_glm(const Model& model) { return dynamic_cast<const Glm*>(&model.latent()); }

}  // namespace lgm
