#pragma once

#include "formula/formula.hpp"
#include "model/terms/basis.hpp"
#include "model/terms/survey.hpp"

namespace lgm {

/// The groups that a factor makes, or the combinations of several factors that occur. Without any there is one group.
class Grouping {
 public:
  Grouping(const Interaction& factors, const Schema& schema, const Record& structure);
  static Record survey(const Interaction& factors, const Survey& survey);

  [[nodiscard]] Index size() const;
  [[nodiscard]] const std::vector<Index>& columns() const { return columns_; }
  /// -1 for a group that training never saw.
  [[nodiscard]] Index group_of(const Rows& rows, Index row) const;
  /// Each group's name, after `prefix`.
  [[nodiscard]] Strings names(const std::string& prefix = "") const;
  /// The indicators of the groups.
  [[nodiscard]] Basis basis(UnseenVariance unseen) const;

 private:
  /// The codes as the digits of one number. Each factor has a spare digit for an unseen level.
  [[nodiscard]] double key(const Rows& rows, Index row) const;

  const Schema& schema_;
  std::vector<Index> columns_;
  Vector keys_;  ///< Only a combination needs them.
};

}  // namespace lgm
