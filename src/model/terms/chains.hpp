#pragma once

#include "model/terms/grouping.hpp"
#include "model/terms/term.hpp"

namespace lgm {

/// The weights of ar1() or rw(): one for each time that occurs in each group, with the groups' chains laid end to end.
/// A position is a time after the first of all, in units of the median gap between neighbouring times.
class Chains {
 public:
  explicit Chains(const TermSource& source);
  /// Times within `tolerance` median gaps of each other share a weight.
  static Record survey(const TermSource& source, const Survey& survey, double tolerance);

  /// A row's position, and the weights of its group on either side, or -1. Both are the same if it has its own.
  struct Place {
    double position;
    Index before;
    Index after;
    Index group;
  };
  /// How a process goes on from its weights. Its functions are for places without a weight of their own.
  struct Law {
    /// The mean, as two ascending weights with their multiples.
    using Mean = std::array<std::pair<Index, double>, 2>;
    std::function<Mean(ConstSpan theta, const Place&)> mean;
    /// The covariance given the weights, between a place and a position that is no earlier and has the same neighbours.
    std::function<double(ConstSpan theta, const Place&, double later)> covariance;
  };
  static Term term(const std::shared_ptr<const Chains>& chains, Prior prior, const Law& law);

  [[nodiscard]] Index size() const { return times_.size(); }
  [[nodiscard]] double position(Index weight) const { return (times_[weight] - origin_) / gap; }
  // These two are as a summary words them.
  [[nodiscard]] std::string describe_size() const;
  [[nodiscard]] std::string describe_gap() const;

  std::vector<Index> starts;  ///< The first weight of each group, and then the end.
  double gap;
  bool is_regular;  ///< Whether every gap is a whole multiple of the median one.

 private:
  [[nodiscard]] Place place(const Rows& rows, Index row, const BasisState& state) const;
  [[nodiscard]] WeightLabels labels() const;
  void fill(const Law& law, const Rows& rows, const BasisState& state, EntriesRef out) const;
  [[nodiscard]] JointNormal unseen(const Law& law, const Rows& rows, const BasisState& state) const;

  TermCall call_;
  Index column_;
  bool is_date_;
  Grouping grouping_;
  Record structure_;  ///< It holds the times.
  Eigen::Map<const Vector> times_;
  double origin_;
  double tolerance_;  ///< In the column's own units.
};

}  // namespace lgm
