#pragma once

#include <functional>

#include "core/layout.hpp"
#include "core/point.hpp"
#include "model/terms/by_theta.hpp"
#include "posterior/posterior.hpp"
#include "posterior/sparse_symmetric.hpp"

namespace lgm {

class Cluster;
struct RowEntries;

/// An entry of the lower triangle of one of the fixed matrices B_b in Q = sum_b scale_b(theta) B_b. Repeats add up.
struct PenaltyEntry {
  std::int32_t row;
  std::int32_t column;
  std::int32_t penalty;
  double value;

  static PenaltyEntry at(Index row, Index column, Index penalty, double value) {
    return {static_cast<std::int32_t>(std::max(row, column)), static_cast<std::int32_t>(std::min(row, column)),
            static_cast<std::int32_t>(penalty), value};
  }
  /// An entry below the diagonal stands for two.
  [[nodiscard]] double multiplicity() const { return row == column ? 1 : 2; }
};

/// Adds multiple (sum_k c_k w_k)^2 to one of the penalties, for some pairs of distinct weights and their c.
void add_square(std::vector<PenaltyEntry>& all, Index penalty, double multiple,
                const std::vector<std::pair<Index, double>>& combination);

struct PriorScales {
  Vector of_penalties;
  double log_determinant = 0;
};

/// A hyperparameter as users read it. Its kind gives the scale on which its interval is symmetric.
struct Component {
  /// A roughness is the prior sd of a smooth's second derivative. Unlike an sd, it may well be zero. So may a shape of
  /// a field be at its bound. A location is any number.
  enum class Kind { sd, roughness, shape, length, correlation, share, power, location };

  std::string name;
  double value;
  Kind kind = Kind::sd;

  /// Whether a summary gives it an interval, and warns if it is at a boundary.
  [[nodiscard]] bool is_estimate() const { return kind != Kind::roughness && kind != Kind::shape; }
};

/// The prior N(0, Q(theta)^-1) of a term's weights. Q is block diagonal, with `copies` equal blocks. The functions take
/// the prior's own part of theta.
struct Prior {
  Index block = 0;  ///< The order of one block.
  Index copies = 1;
  Vector start = {};
  ParameterBounds bounds = {};
  Vector log_units =
      {};  ///< For each entry of theta: if it is a log sd, what `add_log_sds` was given, and otherwise NaN.
  // The penalties and their scales describe one block.
  std::function<std::vector<PenaltyEntry>()> penalties = {};
  /// Those of the entries that lie in some rows, if they can be listed without the others.
  std::function<std::vector<PenaltyEntry>(Part rows)> penalties_in = {};
  std::function<PriorScales(ConstSpan theta)> scales = {};
  /// `unit` turns an sd of f into the data's own units.
  std::function<std::vector<Component>(ConstSpan theta, double unit)> components = [](ConstSpan, double) {
    return std::vector<Component>();
  };
  /// The next three are for a prior that has a quicker way than `variances`, `slope` and a factor of Q.
  std::function<Vector(ConstSpan theta, const RowEntries& rows)> own_variances = {};
  std::function<PriorScales(ConstSpan theta, Index entry)> own_slope = {};
  /// r_j' Q^-1 r_k for r_k = dQ/dtheta_k mean.
  std::function<Matrix(ConstSpan theta, const Vector& mean)> pull_products = {};
  /// If `scales`, `own_slope` and `pull_products` need a large factor: replaces them, in a copy of this prior, by
  /// collective ones whose ranks share that.
  std::function<void(Prior&, Cluster&)> share = {};
  /// If it is one block whose weights lie in a plane: a column for each, by which a factor orders them.
  std::function<Matrix()> points = {};
  bool is_full = false;  ///< Whether every pair of a block's weights has an entry.
  /// The slow and the fast one, if this is the Kronecker product of two single blocks.
  std::shared_ptr<const std::array<Prior, 2>> factors = {};
  std::shared_ptr<ByTheta<std::shared_ptr<const Posterior>>> distributions =
      std::make_shared<ByTheta<std::shared_ptr<const Posterior>>>(1);

  /// Q = I
  static Prior independent(Index size);
  /// Q = sum_k B_k / sd_k^2 + B_fixed, where the ranks of those parts add up to the order. Theta is the log sds, which
  /// the caller adds, and `log_determinant` is that of Q where they are 0.
  static Prior of_parts(Index order, std::function<std::vector<PenaltyEntry>()> penalties, Vector ranks,
                        double log_determinant);

  /// Adds entries to theta.
  void add_theta(Index count, double first_value, double lowest, double highest);
  /// `log_unit` is the log of the sd of the target, as the likelihood sees it.
  void add_log_sds(Index count, double log_unit) {
    add_theta(count, log_unit - 1, log_unit + std::log(1e-6), log_unit + std::log(1e4));
    log_units.tail(count).setConstant(log_unit);
  }
  /// A correlation is held as its atanh. Beyond these bounds, Q would be too ill-conditioned for the gradient.
  void add_correlations(Index count, double first_value) { add_theta(count, first_value, -7, 7); }

  /// Whether Q is too large to list, and a sparse q holds it as a KroneckerBlock.
  [[nodiscard]] bool is_implicit() const { return factors && (*factors)[1].is_full; }
  /// The same prior, for ranks that all ask the same of it.
  [[nodiscard]] Prior among(Cluster& cluster) const;

  /// Visits the entries of `penalties` that lie in some rows, a few at a time. Those of one row keep their order.
  void each_penalty_in(Part rows, const std::function<void(std::span<const PenaltyEntry>)>& visit) const;
  /// The derivative of `scales` in one entry of theta.
  [[nodiscard]] PriorScales slope(ConstSpan theta, Index entry) const;
  /// N(0, Q^-1) for one block.
  [[nodiscard]] std::shared_ptr<const Posterior> distribution(ConstSpan theta) const;
  /// a'Q^-1 a for each row a.
  [[nodiscard]] Vector variances(ConstSpan theta, const RowEntries& rows) const;
  /// Each row of `vectors` times one block of Q or, for an entry that is not negative, of dQ/dtheta_entry.
  [[nodiscard]] Matrix times(ConstSpan theta, Index entry, const Matrix& vectors) const;
  /// One block of Q.
  [[nodiscard]] Matrix precision(ConstSpan theta) const;
  /// For each row x of `vectors`: x'Qx, and then its slope in each entry of theta.
  [[nodiscard]] Matrix quadratics(ConstSpan theta, const Matrix& vectors) const;
  /// x'Qy for each pair of rows of `vectors`, or with an entry that is not negative, its slope in that entry of theta.
  [[nodiscard]] Matrix inner_products(ConstSpan theta, Index entry, const Matrix& vectors) const;
};

/// The derivative of some scales in one entry of theta, by a difference whose relative error is about 1e-12.
PriorScales slope_by_difference(const std::function<PriorScales(ConstSpan)>& scales, ConstSpan theta, Index entry);

SparsePattern pattern_of(const std::vector<PenaltyEntry>& penalties, Index order);
/// One block of Q for these scales.
Vector values_on(const SparsePattern& pattern, const std::vector<PenaltyEntry>& penalties, const Vector& scales);
Matrix dense_block(const std::vector<PenaltyEntry>& penalties, const Vector& scales, Index order);

}  // namespace lgm
