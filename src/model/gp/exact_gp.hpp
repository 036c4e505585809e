#pragma once

#include "model/gp/kernel.hpp"

namespace lgm {

/// The evidence of a gaussian GP on a few rows, in closed form. Its parameters are the log noise variance and then the
/// kernel's. Rows that share an input are merged, so the cost is cubic in the number of distinct inputs.
class ExactGp {
 public:
  struct Fit {
    double loss = kInfinity;  ///< Minus the log evidence.
    double mean = 0;
    double rounding = 0;
    Vector gradient;
  };

  /// Without `mean`, each fit takes the best constant mean. The loss includes the most that a relative `jitter` can
  /// cost a sparse GP on these inputs, which keeps the noise above the jitter.
  ExactGp(const Kernel& kernel, const Matrix& x, const Vector& y, const Vector& weights, std::optional<double> mean,
          double jitter);

  [[nodiscard]] Index size() const { return x_.rows(); }
  /// The same on at most `count` of the distinct inputs, evenly spaced in their order.
  [[nodiscard]] ExactGp thinned(Index count) const;
  [[nodiscard]] Fit at(const Vector& parameters, bool with_gradient) const;

 private:
  const Kernel& kernel_;
  std::optional<double> mean_;
  double jitter_;
  // Each distinct input has the mean and the total weight of its rows, and their weighted sum of squares about the
  // mean.
  Matrix x_;
  Vector y_;
  Vector weights_;
  Vector scatter_;
};

}  // namespace lgm
