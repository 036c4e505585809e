#include "posterior/principal_block.hpp"

namespace lgm {

PrincipalBlock::PrincipalBlock(const SparsePattern& whole, const KroneckerBlocks& products, Index common, Part own,
                               double multiple, const Matrix& points)
    : common_(common), own_(own), multiple_(multiple), cholesky_(take_pattern(whole), products, nullptr, points) {}

SparsePattern PrincipalBlock::take_pattern(const SparsePattern& whole) {
  SparsePattern pattern;
  whole.each([&](Index row, Index column, Index at) {
    if (index_of(row) < 0 || index_of(column) < 0) return;
    sources_.push_back(at);
    pattern.columns.push_back(index_of(column));
    if (column == row) pattern.starts.push_back(pattern.size());
  });
  return pattern;
}

bool PrincipalBlock::factorize(const Vector& values, const KroneckerBlocks& products) {
  Vector own_values(sources_.size());
  std::ranges::transform(sources_, own_values.begin(), [&](Index at) { return values[at]; });
  return cholesky_.factorize(own_values, products);
}

void PrincipalBlock::add_solution(const Matrix& vectors, Matrix& out) const {
  Matrix part(vectors.rows(), common_ + own_.size);
  part.leftCols(common_) = vectors.leftCols(common_);
  part.rightCols(own_.size) = vectors.middleCols(own_.first, own_.size);
  part = multiple_ * cholesky_.solve(part);
  out.leftCols(common_) += part.leftCols(common_);
  out.middleCols(own_.first, own_.size) += part.rightCols(own_.size);
}

}  // namespace lgm
