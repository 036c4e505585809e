#include "posterior/kronecker_block.hpp"

#include "core/linalg.hpp"

namespace lgm {

void KroneckerBlock::add_to(Matrix& whole) const {
  slow.each([&](Index row, Index column, Index at) {
    whole.block(slice_start(row), slice_start(column), fast.rows(), fast.rows()) += slow_values[at] * fast;
  });
}

Record KroneckerBlock::save() const {
  Record record;
  record.set("first_weight", first).set_indices("starts", slow.starts, "slow_start");
  record.set_indices("columns", slow.columns, "slow_entry").set_vector("values", slow_values, "slow_entry");
  return record.set_matrix("fast", fast, "fast_row", "fast_column");
}

KroneckerBlock KroneckerBlock::load(const Record& record) {
  return {record.integer("first_weight"),
          {record.indices("starts"), record.indices("columns")},
          record.vector("values"),
          record.matrix("fast")};
}

Contractions Contractions::of_square(const KroneckerBlock& block, const Vector& x) {
  const Matrix slices = x.reshaped(block.fast.rows(), block.slow.order());
  const Matrix pulled = product(block.fast, slices);
  Contractions out{Vector(block.slow.size()), outer_product(block.slow.multiply(block.slow_values, slices), slices)};
  block.slow.each(
      [&](Index row, Index column, Index at) { out.with_fast[at] = slices.col(row).dot(pulled.col(column)); });
  return out;
}

Matrix with_factors_swapped(const Matrix& vectors, Index slices) {
  const Index length = vectors.cols() / slices;
  Matrix out(vectors.rows(), vectors.cols());
  for (Index j = 0; j < vectors.cols(); ++j) out.col(j % length * slices + j / length) = vectors.col(j);
  return out;
}

}  // namespace lgm
