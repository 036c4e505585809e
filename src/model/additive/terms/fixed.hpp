#pragma once

#include "loss/observation.hpp"
#include "model/additive/model_matrix.hpp"

namespace lgm {

/// The fixed effects: the model matrix, then the free parts of the smooths. Under a wide prior, a column that is a
/// combination of earlier ones is aliased and has no weight, as in R.
class FixedTerm final : public Term {
 public:
  using FreeParts = std::vector<std::unique_ptr<FixedColumns>>;

  FixedTerm(const Spec& spec, const Schema& schema, const Effects& effects, FreeParts free_parts,
            const Record& structure);
  static Record survey(const Spec& spec, const Effects& effects, FreeParts free_parts, const Survey& survey,
                       const Warp& warp);

  [[nodiscard]] Kind kind() const override { return Kind::fixed; }
  [[nodiscard]] Index size() const override { return std::ssize(kept_); }
  [[nodiscard]] Index width() const override { return std::ssize(slot_labels_); }
  [[nodiscard]] WeightLabels weight_labels() const override;
  void fill(const Rows& rows, ConstSpan theta, TermEntries out) const override;
  [[nodiscard]] Vector start(double log_unit) const override;
  [[nodiscard]] ParameterBounds bounds(double log_unit) const override;
  [[nodiscard]] std::vector<Component> components(ConstSpan /*theta*/, double /*unit*/) const override { return {}; }
  [[nodiscard]] std::vector<PenaltyEntry> penalties() const override;
  [[nodiscard]] PriorScales scales(ConstSpan theta) const override;

  [[nodiscard]] const Strings& slot_labels() const { return slot_labels_; }
  /// The term of the formula that a weight belongs to.
  [[nodiscard]] const std::string& term_of(Index weight) const { return slot_labels_[slots_[kept_[weight]]]; }
  /// The first so many weights are of the model matrix.
  [[nodiscard]] Index reported() const { return reported_; }
  [[nodiscard]] bool has_intercept() const { return spec_.intercept && !kept_.empty() && kept_[0] == 0; }
  /// The coefficient of a column is its weight over this scale. The intercept also loses each of those times its
  /// centre.
  [[nodiscard]] double scale_of(Index weight) const {
    return weight < reported_ ? matrix_.scales()[slots_[kept_[weight]]] : 1;
  }
  [[nodiscard]] double centre_of(Index weight) const {
    return weight < reported_ ? matrix_.centres()[slots_[kept_[weight]]] : 0;
  }
  /// That map as the row vector of one coefficient.
  [[nodiscard]] Vector contrast(Index weight) const;
  /// The same map for each column of `weights`.
  [[nodiscard]] Matrix coefficients(Matrix weights) const;
  /// Weights are held as deviations from this.
  [[nodiscard]] const Vector& prior_mean() const { return prior_mean_; }
  /// It is 0 for a weight whose prior is not wide.
  [[nodiscard]] double wide_sd(Index weight) const;
  [[nodiscard]] double ordinary_sd(ConstSpan theta) const {
    return theta.empty() ? spec_.glm.prior_sd : std::exp(theta[0]);
  }
  /// The columns of the model matrix that were dropped.
  [[nodiscard]] Strings aliased() const;

 private:
  [[nodiscard]] Strings column_names() const;
  /// Whether the weight's sd is --prior-sd.
  [[nodiscard]] bool is_ordinary(Index weight) const;
  [[nodiscard]] Matrix gram(const Survey& survey) const;

  const Spec& spec_;
  ModelMatrix matrix_;
  FreeParts free_parts_;
  double wide_sd_;
  std::vector<std::pair<const FixedColumns*, Part>> sources_;  ///< With their slots.
  Strings slot_labels_;
  std::vector<Index> slots_;             ///< By column.
  std::vector<Index> kept_;              ///< For each weight, its column.
  std::vector<std::int32_t> weight_of_;  ///< For each column, its weight or -1.
  Vector inflations_;                    ///< Each weight's variance inflation, which widens a wide prior further.
  Index reported_;
  Vector prior_mean_;
  std::vector<Index> given_;  ///< The weights that --prior names.
  Matrix given_precision_;
  double given_log_determinant_ = 0;
};

}  // namespace lgm
