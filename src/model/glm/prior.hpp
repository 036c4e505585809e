#pragma once

#include "core/point.hpp"
#include "model/glm/design.hpp"

namespace lgm {

/// The prior of the standardised weights: w = mean + T (sd * u) with u ~ N(0, I). T is the identity unless a --prior
/// file has correlations. Theta is the log sd of the ordinary weights, then that of each random column.
class Prior {
 public:
  static constexpr Index kOrdinaryGroup = 0;

  Prior(const Spec& spec, const Design& design, const Record& structure);

  /// Reads a --prior file into the structure that the constructor takes.
  static Record read(const std::string& path, const Strings& names);

  [[nodiscard]] Index group_count() const { return group_count_; }
  /// For each weight, its entry of theta; -1 where the sd is given.
  [[nodiscard]] const std::vector<Index>& groups() const { return groups_; }
  /// For each categorical column, the entry of theta for a level that training never saw.
  [[nodiscard]] const std::vector<Index>& category_groups() const { return category_groups_; }
  [[nodiscard]] bool is_correlated() const { return mixing_.size() > 0; }
  [[nodiscard]] const Vector& mean() const { return mean_; }

  [[nodiscard]] Vector sds(const Vector& theta) const;
  /// T (sd * u), for each column of u.
  [[nodiscard]] Matrix unwhitened(const Vector& sds, const Matrix& u) const;
  /// The transpose of that map.
  [[nodiscard]] Matrix whitened(const Vector& sds, const Matrix& gradients) const;

 private:
  Vector mean_;
  Vector given_sds_;
  Matrix mixing_;
  std::vector<Index> groups_;
  std::vector<Index> category_groups_;
  Index group_count_ = 1;
};

/// Whether the user has left the prior of a posterior as it is without a formula.
bool has_default_prior(const Spec& spec);

/// Names the weights that their prior N(0, 1) moves far. `hessian` includes that prior, and `is_ordinary` says which
/// weights have it. The result is empty if there are none.
std::string shrinkage_warning(const Strings& names, const Vector& mean, const Vector& variances, Matrix hessian,
                              const std::vector<bool>& is_ordinary);

}  // namespace lgm
