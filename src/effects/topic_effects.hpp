#pragma once

#include "effects/marginal_means.hpp"
#include "model/ctm/prevalence.hpp"

namespace lgm {

/// The topics' expected shares, or on the scale of the link their centred logits, averaged over a ReferenceGrid. Their
/// sds come from draws of Gamma and Sigma. The topics themselves are held fixed.
class TopicEffects {
 public:
  /// All but the spec must outlast it. `level` is the probability of the limits.
  TopicEffects(const Spec& spec, const Schema& schema, const TopicModel& model, const Record& terms, EffectScale scale,
               double level);

  /// These two are as in MarginalMeans.
  [[nodiscard]] Estimates at(const std::vector<Index>& varied, const Matrix& cells) const;
  [[nodiscard]] Estimates differences(const std::vector<Index>& varied, const Matrix& first,
                                      const Matrix& second) const;

 private:
  /// `deviations` has a row for each point of w - Gamma'x. The result has a row for each of `cells` equal runs of rows.
  [[nodiscard]] Matrix outputs(const Matrix& design, Index cells, const Matrix& coefficients,
                               const Matrix& deviations) const;
  /// `combine` turns the outputs of all the cells into what is estimated.
  [[nodiscard]] Estimates estimates(const std::vector<Index>& varied, const Matrix& cells,
                                    const std::function<Matrix(Matrix)>& combine) const;

  const Schema& schema_;
  const TopicModel& model_;
  PrevalenceTerms terms_;
  EffectScale scale_;
  double reach_;  ///< In sds.
};

}  // namespace lgm
