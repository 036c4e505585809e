#include "posterior/sparse_symmetric.hpp"

#include <numeric>

namespace lgm {

SparsePattern SparsePattern::from_keys(Index order, std::vector<std::uint64_t> keys) {
  // The keys are dealt to their rows, each of which is short and so quick to sort.
  std::vector<Index> ends(order + 1);
  for (const std::uint64_t each : keys) ++ends[(each >> 32) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<std::uint32_t> columns(keys.size());
  for (const std::uint64_t each : std::exchange(keys, {}))
    columns[ends[each >> 32]++] = static_cast<std::uint32_t>(each);
  SparsePattern pattern;
  for (Index row = 0; row < order; ++row) {
    const auto [first, end] = std::pair(columns.begin() + (row > 0 ? ends[row - 1] : 0), columns.begin() + ends[row]);
    if (!std::is_sorted(first, end)) std::sort(first, end);
    pattern.columns.insert(pattern.columns.end(), first, std::unique(first, end));
    pattern.starts.push_back(pattern.size());
  }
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
