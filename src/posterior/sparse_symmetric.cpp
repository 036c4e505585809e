#include "posterior/sparse_symmetric.hpp"

#include <numeric>

namespace lgm {

SparsePattern SparsePattern::from_keys(Index order, std::vector<std::uint64_t> keys) {
  if (!std::ranges::is_sorted(keys)) std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  SparsePattern pattern{std::vector<Index>(order + 1)};
  pattern.columns.reserve(keys.size());
  for (const std::uint64_t each : keys) {
    ++pattern.starts[(each >> 32) + 1];
    pattern.columns.push_back(static_cast<std::uint32_t>(each));
  }
  std::partial_sum(pattern.starts.begin(), pattern.starts.end(), pattern.starts.begin());
  return pattern;
}

Matrix SparsePattern::multiply(const Vector& values, const Matrix& vectors) const {
  Matrix out = Matrix::Zero(vectors.rows(), vectors.cols());
  with_width(vectors.rows(), [&](auto width) {
    using Values = Eigen::Array<double, kWidthOf<decltype(width)>, 1>;
    const auto given = [&](Index j) { return Eigen::Map<const Values>(vectors.data() + j * width, width); };
    const auto result = [&](Index j) { return Eigen::Map<Values>(out.data() + j * width, width); };
    each([&](Index row, Index column, Index at) {
      result(row) += values[at] * given(column);
      if (column != row) result(column) += values[at] * given(row);
    });
  });
  return out;
}

}  // namespace lgm
