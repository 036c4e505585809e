#include "model/terms/splines.hpp"

namespace lgm {

Splines::Splines(const Margin& margin, const Vector& knots)
    : size_(margin.size),
      is_cyclic_(margin.is_cyclic),
      low_(knots[0]),
      high_(knots[knots.size() - 1]),
      knots_(knots.size() + 6) {
  const Index last = knots.size() + 2;
  knots_.segment(3, knots.size()) = knots.unaryExpr([&](double x) { return line(x); });
  for (Index k = 1; k <= 3; ++k) {
    knots_[3 - k] = 2 * knots_[4 - k] - knots_[5 - k];
    knots_[last + k] = 2 * knots_[last + k - 1] - knots_[last + k - 2];
  }
  // The recurrence of Cox and de Boor, on polynomials.
  cubics_.setZero(kWidth, kWidth * intervals());
  for (Index interval = 0, at = 3; interval < intervals(); ++interval, ++at) {
    auto cubics = cubics_.middleCols(kWidth * interval, kWidth);
    cubics(0, 0) = 1;
    for (Index degree = 1; degree < kWidth; ++degree) {
      for (Index k = degree - 1; k >= 0; --k) {
        const double start = knots_[at + k + 1 - degree];
        Eigen::RowVector4d rising = (knots_[at] - start) * cubics.row(k);
        rising.tail(3) += (knots_[at + 1] - knots_[at]) * cubics.row(k).head(3);
        rising /= knots_[at + k + 1] - start;
        cubics.row(k + 1) += rising;
        cubics.row(k) -= rising;
      }
    }
  }
}

Splines::Values Splines::at(double x) const {
  double place = line(x);
  if (is_cyclic_) place -= 2 * std::floor((place + 1) / 2);
  Index interval = 0;
  for (Index left = intervals(); left > 1; left -= left / 2)
    interval += knots_[3 + interval + left / 2] <= place ? left / 2 : 0;
  const double whole = (place - knots_[3 + interval]) / (knots_[4 + interval] - knots_[3 + interval]);
  const double t = std::clamp(whole, 0.0, 1.0);
  const Eigen::Map<const Eigen::Matrix4d> cubics(cubics_.data() + kWidth * kWidth * interval);
  Values out{};
  Eigen::Map<Eigen::Vector4d>(out.values.data()) =
      cubics * Eigen::Vector4d(1, whole, t * (2 * whole - t), t * t * (3 * whole - 2 * t));
  for (Index k = 0; k < kWidth; ++k) out.splines[k] = interval + k - (interval + k >= size_ ? size_ : 0);
  return out;
}

Vector Splines::greville_abscissae() const {
  return (knots_.segment(1, size_) + knots_.segment(2, size_) + knots_.segment(3, size_)) / 3;
}

Matrix Splines::penalty() const {
  constexpr double kLongestStretch = 1000;  // Beyond it, the penalty's least eigenvalues would be rounding error.
  const Vector places = greville_abscissae();
  Vector gaps = knots_.tail(knots_.size() - 1) - knots_.head(knots_.size() - 1);
  std::ranges::sort(gaps);
  Matrix sum = Matrix::Zero(size_, size_);
  for (Index first = 0; first < (is_cyclic_ ? size_ : size_ - 2); ++first) {
    const double share = is_cyclic_ ? 0.5 : (places[first + 1] - places[first]) / (places[first + 2] - places[first]);
    const double stretch = is_cyclic_ ? 1 : (places[first + 2] - places[first]) / (2 * gaps[gaps.size() / 2]);
    const double size = 2 * std::pow(std::clamp(stretch, 1.0, kLongestStretch), -1.5);
    const std::array difference{size * (1 - share), -size, size * share};
    for (Index a = 0; a < 3; ++a) {
      for (Index b = 0; b < 3; ++b) sum((first + a) % size_, (first + b) % size_) += difference[a] * difference[b];
    }
  }
  return sum * std::pow(static_cast<double>(intervals()), 3);
}

Matrix Splines::null_space() const {
  Matrix basis = Matrix::Ones(size_, is_cyclic_ ? 1 : 2);
  if (!is_cyclic_) basis.col(1) = greville_abscissae().array() - greville_abscissae().mean();
  return basis.colwise().normalized();
}

}  // namespace lgm
