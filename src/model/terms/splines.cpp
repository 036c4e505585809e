#include "model/terms/splines.hpp"

namespace lgm {

Splines::Values Splines::at(double x) const {
  const auto count = static_cast<double>(intervals());
  const double place = (x - low_) / (high_ - low_) * count;
  const double inside = is_cyclic_ ? place - count * std::floor(place / count) : std::clamp(place, 0.0, count);
  const Index interval = std::clamp<Index>(static_cast<Index>(inside), 0, intervals() - 1);
  const double t = inside - static_cast<double>(interval);
  const double u = 1 - t;
  Values out{{}, {u * u * u / 6, 2.0 / 3 - t * t * (1 - t / 2), 2.0 / 3 - u * u * (1 - u / 2), t * t * t / 6}};
  if (!is_cyclic_ && place != inside) {
    const std::array slopes{-u * u / 2, t * (1.5 * t - 2), u * (2 - 1.5 * u), t * t / 2};
    for (Index k = 0; k < kWidth; ++k) out.values[k] += (place - inside) * slopes[k];
  }
  for (Index k = 0; k < kWidth; ++k) out.splines[k] = interval + k - (interval + k >= size_ ? size_ : 0);
  return out;
}

Matrix Splines::penalty() const {
  constexpr std::array kSecondDifference{1.0, -2.0, 1.0};
  Matrix sum = Matrix::Zero(size_, size_);
  for (Index first = 0; first < (is_cyclic_ ? size_ : size_ - 2); ++first) {
    for (Index a = 0; a < 3; ++a) {
      for (Index b = 0; b < 3; ++b)
        sum((first + a) % size_, (first + b) % size_) += kSecondDifference[a] * kSecondDifference[b];
    }
  }
  return sum * std::pow(static_cast<double>(intervals()), 3);
}

Matrix Splines::null_space() const {
  Matrix basis = Matrix::Ones(size_, is_cyclic_ ? 1 : 2);
  if (!is_cyclic_) basis.col(1).setLinSpaced(-1, 1);
  return basis.colwise().normalized();
}

}  // namespace lgm
