#pragma once

#include "core/matrix.hpp"
#include "formula/formula.hpp"

namespace lgm {

/// Cubic B-splines with the second-difference penalty of Eilers and Marx (1996), whose differences are divided where
/// the knots are uneven. Beyond its range a spline goes on as a straight line, unless it is cyclic.
class Splines {
 public:
  static constexpr Index kWidth = 4;

  /// The `knots` ascend over the range. A cyclic one repeats after the last, and its knots must be even.
  Splines(const Margin& margin, const Vector& knots);
  /// The number of knots that a margin needs.
  static Index knot_count(const Margin& margin) { return margin.is_cyclic ? margin.size + 1 : margin.size - 2; }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] bool is_cyclic() const { return is_cyclic_; }

  /// The splines that are not zero at each x, in ascending order, as a row of their numbers and one of their values.
  void fill(ConstSpan x, RefOf<std::int32_t> splines, MatrixRef values) const;
  /// x on the scale on which the range is -1 to 1.
  [[nodiscard]] double line(double x) const { return (2 * x - low_ - high_) / (high_ - low_); }

  /// w'Sw is about the integral of f''^2, on a scale on which the median gap between knots is 1 / their number. A
  /// shorter gap counts as that one, so a curve can bend faster where the data are dense.
  [[nodiscard]] Matrix penalty() const;
  /// An orthonormal basis of the weights that S does not penalise: the constant and, unless it is cyclic, the line.
  [[nodiscard]] Matrix null_space() const;

 private:
  [[nodiscard]] Index intervals() const { return knots_.size() - 7; }
  /// The weights that give f(x) = line(x).
  [[nodiscard]] Vector greville_abscissae() const;

  Index size_;
  bool is_cyclic_;
  double low_;
  double high_;
  Vector knots_;  ///< On the scale of `line`, with three more at each end.
  /// For each interval, the cubics of its four splines, as the rows of a block: their coefficients of t^0 to t^3, for t
  /// from 0 to 1.
  Matrix cubics_;
};

}  // namespace lgm
