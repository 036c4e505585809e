#pragma once

#include "core/layout.hpp"
#include "model/terms/independent_columns.hpp"
#include "model/terms/prior_file.hpp"
#include "model/terms/term.hpp"

namespace lgm {

/// A basis and the place of its weights.
struct PlacedBasis {
  std::string label;
  Basis basis;
  Part weights;
  /// The weight of each column, from the first of `weights`, or -1 if it is aliased. It is empty if none is.
  std::vector<std::int32_t> kept = {};
  bool is_of_pairs = false;  ///< Whether its entries are the rows' own index:value pairs, as in LIBSVM.
};

/// The fixed effects of one latent function. Its columns are those of the model matrix, any sparse features, and the
/// free parts of the smooths. Under a wide prior, a column that is a combination of earlier ones is aliased and has no
/// weight, as in R.
class FixedEffects {
 public:
  FixedEffects(Spec spec, const Schema& schema, const Effects& effects, const std::vector<NamedColumns>& free_parts,
               const Record& structure);

  /// Collective. The structure, but for the aliased columns.
  static Record survey(const Spec& spec, const Effects& effects, const std::vector<NamedColumns>& free_parts,
                       const Survey& survey, const Warp& warp);
  /// Whether `find_aliased` is needed.
  [[nodiscard]] bool may_be_aliased() const { return spec_.glm.has_wide_prior && size() > 0; }
  /// Completes the structure, from the weighted sum of squares and products of the weights' columns.
  void find_aliased(const Matrix& gram, Record& structure) const;

  /// The columns that all the rows identify, but those with a target above 0 do not. Each set of rows has such a sum.
  [[nodiscard]] std::vector<Index> find_seen_only_at_zeros(const Matrix& gram, const Matrix& above_zero) const;
  /// The prior sd of those columns. Zeros of their own put no upper limit on f, so under a wide prior the mean of e^f
  /// would overflow.
  static constexpr double kSdAtZeros = 1;

  /// It refers to this object.
  [[nodiscard]] Prior prior(double log_unit) const;
  /// In the order of the formula. The dense ones have the first weights, where a pass treats them as one matrix.
  [[nodiscard]] const std::vector<PlacedBasis>& bases() const { return bases_; }
  [[nodiscard]] Index size() const { return std::ssize(columns_); }
  /// The weights whose coefficients a summary shows, in the order of their columns. The others are of smooths.
  [[nodiscard]] const std::vector<Index>& reported() const { return reported_; }
  [[nodiscard]] bool is_reported(Index weight) const { return columns_[weight] < reported_columns_; }
  [[nodiscard]] Strings names() const;
  /// For each weight, its term of the formula.
  [[nodiscard]] Strings term_labels() const;
  [[nodiscard]] Strings aliased() const;
  [[nodiscard]] Strings seen_only_at_zeros() const;
  /// The terms of the model matrix, and then the free parts of the smooths.
  [[nodiscard]] const std::vector<NamedColumns>& parts() const { return parts_; }
  /// For some combinations of the coefficients of all the parts' columns: a basis of those among them that are
  /// estimable, with a column for each weight's coefficient.
  [[nodiscard]] Matrix estimable(const Matrix& combinations) const;
  /// For each row and each aliased column, how far that is from the combination of the others that it is in training. A
  /// linear function of rows is estimable if these cancel in it.
  [[nodiscard]] Matrix alias_errors(const Rows& rows) const;
  [[nodiscard]] bool has_intercept() const { return spec_.intercept && size() > 0 && columns_[0] == 0; }

  // A coefficient is its weight over its scale. The intercept also loses each of those times its centre.
  [[nodiscard]] double centre_of(Index weight) const { return scaling_(columns_[weight], 0); }
  [[nodiscard]] double scale_of(Index weight) const { return scaling_(columns_[weight], 1); }
  [[nodiscard]] double reach_of(Index weight) const { return scaling_(columns_[weight], 2); }
  /// That map as the row vector of one coefficient.
  [[nodiscard]] Vector contrast(Index weight) const;
  /// The same map for each column of `weights`.
  void to_coefficients(MatrixRef weights) const;

  /// q is over the weights less this.
  [[nodiscard]] const Vector& prior_mean() const { return prior_mean_; }
  /// 0 for a weight whose prior is not wide.
  [[nodiscard]] double wide_sd(Index weight) const;
  [[nodiscard]] double ordinary_sd(ConstSpan theta) const {
    return theta.empty() ? spec_.glm.prior_sd : std::exp(theta[0]);
  }

 private:
  void place(const Record& structure);
  [[nodiscard]] Strings column_names() const;
  /// That sum in the order of the columns, with more on the diagonal for each column that --prior identifies.
  [[nodiscard]] Matrix with_given_prior(const Matrix& gram) const;
  [[nodiscard]] IndependentColumns identified_by(const Matrix& gram) const;
  /// The prior sd of a weight that --prior does not name, or 0 if that is --prior-sd.
  [[nodiscard]] double constant_sd(Index weight) const;

  Spec spec_;
  double wide_sd_;
  std::vector<NamedColumns> parts_;
  std::vector<PlacedBasis> bases_;
  Index reported_columns_ = 0;
  Matrix scaling_;                ///< That of each column.
  std::vector<Index> columns_;    ///< For each weight, its column.
  std::vector<Index> weight_of_;  ///< For each column, its weight or -1.
  std::vector<Index> reported_;
  Vector inflations_;  ///< Each weight's variance inflation, which widens a wide prior further.
  Matrix aliases_;  ///< For each aliased column, a column of multiples of all the columns whose sum is 0 in training.
  std::vector<Index> only_at_zeros_;  ///< Ascending columns.
  Vector prior_mean_;
  GivenPrior given_;
  std::vector<bool> is_given_;  ///< By weight.
};

}  // namespace lgm
