#include "model/terms/splines.hpp"
#include "core/simd.hpp"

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

/// Each stage runs over all the rows, since one row's search and divisions would wait for each other.
void Splines::fill(ConstSpan x, RefOf<std::int32_t> splines, MatrixRef values) const {
  const Index count = std::ssize(x);
  double* places = values.col(0).data();
  std::int32_t* found = splines.col(0).data();
  const double* knots = knots_.data() + 3;
  simd::each(count, [=, low = low_, high = high_, given = x.data()](Index i) {
    places[i] = (2 * given[i] - low - high) / (high - low);
    found[i] = 0;
  });
  for (Index i = 0; is_cyclic_ && i < count; ++i) places[i] -= 2 * std::floor((places[i] + 1) / 2);
  for (auto left = static_cast<std::int32_t>(intervals()); left > 1; left -= left / 2)
    simd::each(count, [=, half = left / 2](Index i) { found[i] += knots[found[i] + half] <= places[i] ? half : 0; });
  simd::each(count,
             [=](Index i) { places[i] = (places[i] - knots[found[i]]) / (knots[found[i] + 1] - knots[found[i]]); });
  for (Index i = 0; i < count; ++i) {
    const double whole = places[i];
    const double t = std::clamp(whole, 0.0, 1.0);
    const std::int32_t first = found[i];
    const Eigen::Vector4d own = Eigen::Map<const Eigen::Matrix4d>(cubics_.data() + kWidth * kWidth * first) *
                                Eigen::Vector4d(1, whole, t * (2 * whole - t), t * t * (3 * whole - 2 * t));
    // The splines of a cycle wrap round.
    const Index wrapped = std::max<Index>(first + kWidth - size_, 0);
    for (Index k = 0; k < kWidth; ++k) {
      splines(i, (k + wrapped) & 3) = static_cast<std::int32_t>(first + k - (first + k >= size_ ? size_ : 0));
      values(i, (k + wrapped) & 3) = own[k];
    }
  }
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
