#include "model/gp/periodogram.hpp"

#include <algorithm>
#include <numbers>
#include <set>

namespace lgm {

double strongest_period(const Vector& x, const Vector& y) {
  using Eigen::ArrayXd;
  constexpr Index kStepsPerCycle = 8;
  constexpr Index kFewestCycles = 2;  // Anything slower is a trend.
  constexpr Index kMostCycles = 2048;
  const double range = x.maxCoeff() - x.minCoeff();
  if (range == 0) return 1;
  const ArrayXd position = (x.array() - x.mean()) / range;
  ArrayXd residual = y.array() - y.mean();
  residual -= position * (position * residual).sum() / position.square().sum();

  // Each row is a phasor that turns by its own angle from one frequency to the next.
  const ArrayXd angle = position * (2 * std::numbers::pi / kStepsPerCycle);
  const ArrayXd cosine = angle.cos();
  const ArrayXd sine = angle.sin();
  ArrayXd real = residual;
  ArrayXd imaginary = ArrayXd::Zero(x.size());
  ArrayXd turned;
  const Index cycles = std::min(std::ssize(std::set<double>(x.begin(), x.end())) / 2, kMostCycles);
  double most_power = 0;
  double period = range;
  for (Index step = 1; step <= cycles * kStepsPerCycle; ++step) {
    turned = real * cosine - imaginary * sine;
    imaginary = real * sine + imaginary * cosine;
    real.swap(turned);
    const double power = square(real.sum()) + square(imaginary.sum());
    if (step >= kFewestCycles * kStepsPerCycle && power > most_power) {
      most_power = power;
      period = range * kStepsPerCycle / static_cast<double>(step);
    }
  }
  return period;
}

Vector without_period(const Vector& x, Vector y, double period) {
  constexpr int kHarmonics = 3;
  y.array() -= y.mean();
  for (int harmonic = 1; harmonic <= kHarmonics; ++harmonic) {
    for (const double shift : {0.0, std::numbers::pi / 2}) {
      const Vector wave = (x.array() * (2 * std::numbers::pi * harmonic / period) + shift).cos();
      y -= wave * (wave.dot(y) / std::max(wave.squaredNorm(), 1.0));
    }
  }
  return y;
}

}  // namespace lgm
