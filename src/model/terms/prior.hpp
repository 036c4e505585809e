#pragma once

#include <functional>

#include "core/point.hpp"
#include "posterior/sparse_symmetric.hpp"

namespace lgm {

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

struct PriorScales {
  Vector of_penalties;
  double log_determinant = 0;
};

/// A hyperparameter as users read it. Its kind gives the scale on which its interval is symmetric.
struct Component {
  /// A roughness is the prior sd of a smooth's second derivative. Unlike an sd, it may well be zero.
  enum class Kind { sd, roughness, length, correlation, share, power };

  std::string name;
  double value;
  Kind kind = Kind::sd;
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
  std::function<PriorScales(ConstSpan theta)> scales = {};
  /// `unit` turns an sd of f into the data's own units.
  std::function<std::vector<Component>(ConstSpan theta, double unit)> components = [](ConstSpan, double) {
    return std::vector<Component>();
  };
  /// a'Q^-1 a for each row a. Only a prior that is a factor of a product needs it.
  std::function<Vector(ConstSpan theta, const RowEntries& rows)> variances = {};
  /// r_j' Q^-1 r_k for r_k = dQ/dtheta_k mean, if that has a closed form. Otherwise Q is factorised for it.
  std::function<Matrix(ConstSpan theta, const Vector& mean)> pull_products = {};

  /// Q = I
  static Prior independent(Index size);

  /// Adds entries to theta.
  void add_theta(Index count, double first_value, double lowest, double highest);
  /// `log_unit` is the log of the sd of the target, as the likelihood sees it.
  void add_log_sds(Index count, double log_unit) {
    add_theta(count, log_unit - 1, log_unit + std::log(1e-6), log_unit + std::log(1e4));
    log_units.tail(count).setConstant(log_unit);
  }
  /// A correlation is held as its atanh. Beyond these bounds, Q would be too ill-conditioned for the gradient.
  void add_correlations(Index count, double first_value) { add_theta(count, first_value, -7, 7); }

  /// The derivative of `scales` in one entry of theta, by a difference whose relative error is about 1e-12.
  [[nodiscard]] PriorScales slope(ConstSpan theta, Index entry) const;
  /// One block of Q.
  [[nodiscard]] Matrix precision(ConstSpan theta) const;
  /// x'B_b x for each row x of `vectors`, with a column for each of the `count` penalties.
  [[nodiscard]] Matrix quadratics(const ConstMatrixRef& vectors, Index count) const;
};

/// Q = Q_slow (x) Q_fast, in which the second's weights vary fastest. Theta is the first's, and then the second's.
Prior kronecker(const Prior& slow, const Prior& fast);

SparsePattern pattern_of(const std::vector<PenaltyEntry>& penalties, Index order);
/// One block of Q for these scales.
Vector values_on(const SparsePattern& pattern, const std::vector<PenaltyEntry>& penalties, const Vector& scales);
Matrix dense_block(const std::vector<PenaltyEntry>& penalties, const Vector& scales, Index order);

}  // namespace lgm
