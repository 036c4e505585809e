// A fitted GLM as a statistician reads it, in the data's own units.
#pragma once

#include "model/model.hpp"
#include "model/terms/glm.hpp"

namespace lgm {

struct CoefficientSummary {
  std::string name;
  double mean;
  double sd;
  // These are NaN where q is no posterior.
  double lower_95;
  double upper_95;
  std::string term;
  std::string kind;        ///< "fixed", "random" or "smooth".
  double dof = kInfinity;  ///< The interval is that of a t distribution with these degrees of freedom.
  Index weight = -1;       ///< Its weight, unless it is a parameter of the likelihood.
                           // The level and the effect of a weight of a term other than the fixed effects.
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
  std::vector<Index> weights;  ///< The first of each level.
};

/// What the survey and theta made of a term.
struct TermDescription {
  std::string term;
  std::string text;
};

/// The point with the theta that a summary reports. That differs from q's own where q stands for several nodes.
inline Point estimated_point(Point point, const Record& structure) {
  if (structure.has("moments") && structure.group("moments").has("estimates"))
    point.theta = structure.group("moments").vector("estimates");
  return point;
}

class GlmSummary {
 public:
  /// The model is a GLM. It and the point must outlast the summary. `structure` is as in Glm::moments.
  GlmSummary(const Model& model, const Point& point, const Record& structure, bool has_intervals);

  struct FixedTable {
    std::vector<CoefficientSummary> rows;  ///< Without their intervals.
    Matrix covariance;                     ///< The coefficients' covariance, or empty if that is unknown.
  };
  [[nodiscard]] const FixedTable& fixed() const { return fixed_; }
  [[nodiscard]] const FitMoments& moments() const { return moments_; }
  /// The covariance of the first of these coefficients, which are at least the fixed effects. It has no columns if it
  /// is not known.
  [[nodiscard]] Matrix covariance(const std::vector<CoefficientSummary>& rows) const;
  /// The fixed effects. With `levels`, or without a formula, every other weight follows them.
  [[nodiscard]] std::vector<CoefficientSummary> coefficients(bool levels) const;
  [[nodiscard]] std::vector<TermEffects> effects() const;
  [[nodiscard]] std::vector<VarianceComponent> components() const;
  [[nodiscard]] std::vector<SmoothSummary> smooths() const;
  [[nodiscard]] std::vector<TermDescription> descriptions() const;
  [[nodiscard]] Strings aliased() const;
  /// On aliased columns, separation, and singular or unidentified variances.
  [[nodiscard]] Strings warnings() const;
  /// The evidence plus this is the restricted log likelihood. NaN unless every fixed effect has a wide prior.
  [[nodiscard]] double to_restricted_likelihood() const;
  /// The evidence plus this is about that under a prior with the information of one of so many rows, in place of the
  /// wide one (Kass and Wasserman 1995). So it can compare fixed effects.
  [[nodiscard]] double to_unit_information(double rows) const;

 private:
  struct Linearized;

  /// What turns a term's function into the data's own units.
  [[nodiscard]] double unit(const PlacedTerm& term) const { return term.function == 0 ? target_.sd : 1; }
  // Defined in coefficient_table.cpp.
  [[nodiscard]] FixedTable fixed_table() const;
  [[nodiscard]] FixedTable with_theta(const FixedTable& given, const Matrix& pull) const;
  [[nodiscard]] Strings separated() const;
  [[nodiscard]] std::vector<Linearized> linearized() const;
  [[nodiscard]] Strings rank_deficient() const;

  const Model& model_;
  const LinearPredictor& predictor_;
  const Point& point_;
  bool has_intervals_;
  Warp::Moments target_;
  Vector weights_;
  FitMoments moments_;
  FixedTable fixed_;
};

}  // namespace lgm
