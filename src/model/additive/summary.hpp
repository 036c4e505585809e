// A fitted formula as a statistician reads it, in the data's own units.
#pragma once

#include "model/additive/additive.hpp"
#include "model/model.hpp"

namespace lgm {

struct CoefficientSummary {
  std::string name;
  double mean;
  double sd;
  // These are NaN where q is no posterior.
  double lower_95;
  double upper_95;
  std::string term;
  std::string kind;        ///< It is fixed, random or smooth.
  double dof = kInfinity;  ///< The interval is that of a t distribution with these degrees of freedom.
  // These two are set for a weight of a term other than the fixed effects.
  std::string level = {};
  std::string effect = {};
};

/// An sd, a correlation or the like. A limit that is not known is NaN.
struct VarianceComponent {
  std::string name;
  double estimate;
  double lower_95 = kNaN;
  double upper_95 = kNaN;
  Index groups = 0;
};

struct SmoothSummary {
  std::string name;
  double dof;  ///< The effective degrees of freedom.
};

/// One term's effects, with a row for each level.
struct TermEffects {
  const PlacedTerm* term;
  WeightLabels labels;
  Matrix mean;
  Matrix sd;
};

inline constexpr double kNormal975 = 1.959963984540054;

/// It is null for any other kind of model.
inline const Additive* as_additive(const Model& model) { return dynamic_cast<const Additive*>(&model.latent()); }

class AdditiveSummary {
 public:
  /// The model is additive, and must outlast the summary. `moments` take the place of any that it has stored.
  AdditiveSummary(const Model& model, const Point& point, bool has_intervals, std::optional<FitMoments> moments = {});

  /// That of the fixed effects. It has no columns if they are too many.
  [[nodiscard]] const Matrix& fixed_covariance() const { return fixed_.covariance; }
  /// The fixed effects. With `levels`, or without a formula, every other weight follows them.
  [[nodiscard]] std::vector<CoefficientSummary> coefficients(bool levels) const;
  [[nodiscard]] std::vector<TermEffects> effects() const;
  [[nodiscard]] std::vector<VarianceComponent> components() const;
  [[nodiscard]] std::vector<SmoothSummary> smooths() const;
  [[nodiscard]] Strings aliased() const;
  /// They tell of aliased columns, separation, and singular or unidentified variances.
  [[nodiscard]] Strings warnings() const;
  /// The evidence plus this is the restricted log likelihood. It is NaN unless every fixed effect has a wide prior.
  [[nodiscard]] double to_restricted_likelihood() const;

 private:
  struct Linearized;
  struct FixedEffects {
    std::vector<CoefficientSummary> rows;  ///< They have no intervals yet.
    Matrix covariance;
  };

  /// What turns a term's function into the data's own units.
  [[nodiscard]] double unit(const PlacedTerm& term) const { return term.function == 0 ? target_.sd : 1; }
  // These three are in fixed_effects.cpp.
  [[nodiscard]] FixedEffects fixed_effects() const;
  [[nodiscard]] FixedEffects with_likelihood(const FixedEffects& given) const;
  [[nodiscard]] std::string prior_warning() const;
  [[nodiscard]] std::vector<Linearized> linearized() const;
  [[nodiscard]] Strings rank_deficient() const;

  const Model& model_;
  const AdditivePredictor& predictor_;
  Vector theta_;
  bool has_intervals_;
  Warp::Moments target_;
  Vector weights_;
  FitMoments moments_;
  FixedEffects fixed_;
};

}  // namespace lgm
