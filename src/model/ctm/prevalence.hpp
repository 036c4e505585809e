// Prevalence covariates: a document's logits have the prior N(Gamma'x, Sigma).
#pragma once

#include "model/ctm/topic_model.hpp"
#include "model/terms/linear_predictor.hpp"

namespace lgm {

/// The GLM that stands for a topic model's formula, so that its columns and terms are those of any other formula. Its
/// target is a constant.
Spec prevalence_spec(const Spec& spec);

/// Sums over documents, of their rows x of the model matrix and of their q = N(m, V).
struct PrevalenceSums {
  Matrix gram;     ///< sum xx'
  Matrix cross;    ///< sum xm'
  Matrix squares;  ///< sum (mm' + V)
  Matrix spread;   ///< sum V
  double documents;
};

/// The terms of the formula, with the prior N(0, Q(theta)^-1 (x) Sigma) of their coefficients. That prior treats all
/// topics alike, and the coefficients' mean then has a closed form.
class PrevalenceTerms {
 public:
  /// `schema` must outlast it. `terms` is the result of `survey`.
  PrevalenceTerms(const Spec& spec, const Schema& schema, const Record& terms);
  /// Collective.
  static Record survey(const Spec& spec, const Survey& rows);

  [[nodiscard]] Index size() const { return predictor_.size(); }
  /// The model matrix, with a column for each of the rows.
  [[nodiscard]] Matrix design(const Rows& rows) const;
  [[nodiscard]] Matrix precision(const Vector& theta) const;
  /// Sets the model's prior to its best values, and takes one step in the smooths' roughness.
  void update(TopicModel& model, const PrevalenceSums& sums) const;

 private:
  LinearPredictor predictor_;
};

}  // namespace lgm
