#pragma once

#include "core/matrix.hpp"
#include "formula/formula.hpp"

namespace lgm {

/// Cubic B-splines on equally spaced knots, with the second-difference penalty of Eilers and Marx (1996). Beyond its
/// range a spline goes on as a straight line, unless it is cyclic.
class Splines {
 public:
  static constexpr Index kWidth = 4;

  /// A cyclic one repeats after `high`.
  Splines(const Margin& margin, double low, double high)
      : size_(margin.size), is_cyclic_(margin.is_cyclic), low_(low), high_(high) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] bool is_cyclic() const { return is_cyclic_; }

  struct Values {
    std::array<Index, kWidth> splines;
    std::array<double, kWidth> values;
  };
  /// The splines that are not zero at x.
  [[nodiscard]] Values at(double x) const;
  /// x on the scale on which the range is -1 to 1.
  [[nodiscard]] double line(double x) const { return (2 * x - low_ - high_) / (high_ - low_); }

  /// w'Sw is about the integral of f''^2 over the range, if that has the length 1.
  [[nodiscard]] Matrix penalty() const;
  /// An orthonormal basis of the weights that S does not penalise: the constant and, unless it is cyclic, the line.
  [[nodiscard]] Matrix null_space() const;

 private:
  [[nodiscard]] Index intervals() const { return is_cyclic_ ? size_ : size_ - 3; }

  Index size_;
  bool is_cyclic_;
  double low_;
  double high_;
};

}  // namespace lgm
