#pragma once

#include <cstdint>

#include "core/matrix.hpp"

namespace lgm {

/// Some rows of the design matrix A in f = A w. Its first columns are held as a matrix, and the others as compressed
/// sparse rows.
struct Design {
  Matrix dense;
  std::vector<std::int32_t> starts;   ///< Row i has the entries from starts[i] to starts[i + 1].
  std::vector<std::int32_t> weights;  ///< The column of each entry. They ascend within a row.
  std::vector<double> values;
  // The two parts of f's variance that no weight carries, with a column for each latent function.
  Matrix unseen;       ///< The prior variance of effects that training never saw, such as a new group's.
  Matrix conditional;  ///< A GP's variance given its inducing values.

  /// Rows without any sparse column.
  static Design of(Matrix dense);

  [[nodiscard]] Index rows() const { return dense.rows(); }
  /// A row's sparse columns, without its last `skipped` ones.
  [[nodiscard]] std::span<const std::int32_t> weights_of(Index row, Index skipped = 0) const {
    return {weights.data() + starts[row], weights.data() + starts[row + 1] - skipped};
  }
  [[nodiscard]] const double* values_of(Index row) const { return values.data() + starts[row]; }

  /// A w for each row w of `vectors`, as the columns of the result.
  [[nodiscard]] Matrix times(const ConstMatrixRef& vectors) const;
  [[nodiscard]] Vector times_vector(const Vector& vector) const {
    return times(Eigen::Map<const Matrix>(vector.data(), 1, vector.size()));
  }
  /// One row for each `shares.size()` consecutive rows: their sum with those multiples.
  [[nodiscard]] Design summed(const Vector& shares) const;
  /// The square of each entry.
  [[nodiscard]] Design squared() const;
  [[nodiscard]] Matrix as_matrix(Index columns) const;
};

}  // namespace lgm
