#include "posterior/sparse_variances.hpp"

#include <map>
#include <numeric>

#include "core/linalg.hpp"

namespace lgm {

bool SparseVariances::gather(const std::vector<Index>& indices, Matrix& out) const {
  out.resize(std::ssize(indices), std::ssize(indices));
  for (Index a = 0; a < out.rows(); ++a) {
    for (Index b = 0; b <= a; ++b) {
      const Index place = factor_.place(indices[a], indices[b]);
      if (place < 0) return false;
      out(a, b) = out(b, a) = inverse_[place];
    }
  }
  return true;
}

/// A narrow row looks its pairs up. Wide ones, as at a field's new sites, share that work or one solve.
Vector SparseVariances::of(Index rows, const std::function<void(Index, Row&)>& row_at) const {
  constexpr Index kMostInNarrowRow = 32;
  constexpr Index kFactorOverPairs = 8;
  Vector out(rows);
  Row row;
  Matrix among;
  thread_local Vector work;  // Clearing it afresh would cost more than a few rows do.
  const auto read = [&](Index i) {
    row.indices.clear();
    row.values.clear();
    row_at(i, row);
    return std::ssize(row.indices);
  };
  std::vector<Index> solved;
  std::map<std::vector<Index>, std::vector<Index>> by_indices;
  for (Index i = 0; i < rows; ++i) {
    const Index width = read(i);
    if (width > kMostInNarrowRow) {
      (factor_.value_count() <= kFactorOverPairs * width * width ? solved : by_indices[row.indices]).push_back(i);
    } else if (gather(row.indices, among)) {
      out[i] = 0;
      for (Index a = 0; a < width; ++a)
        out[i] += row.values[a] * std::inner_product(row.values.begin(), row.values.end(), &among(0, a), 0.0);
    } else {
      out[i] = factor_.inverse_quadratic(tail_, row.indices, row.values, work);
    }
  }
  for (const auto& [indices, members] : by_indices) {
    const bool is_known = gather(indices, among);
    for (const Index i : members) {
      Vector spread(read(i));
      const Vector values = as_vector(row.values);
      if (is_known) multiply_vector(among, Op::plain, values.data(), spread.data());
      out[i] = is_known ? spread.dot(values) : factor_.inverse_quadratic(tail_, row.indices, row.values, work);
    }
  }
  if (solved.empty()) return out;
  Matrix dense = Matrix::Zero(std::ssize(solved), factor_.order());
  for (Index k = 0; k < dense.rows(); ++k) {
    for (Index a = read(solved[k]) - 1; a >= 0; --a) dense(k, row.indices[a]) += row.values[a];
  }
  out(solved) = factor_.half_solve(dense).rowwise().squaredNorm();
  return out;
}

}  // namespace lgm
