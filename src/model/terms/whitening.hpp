#pragma once

#include "core/linalg.hpp"
#include "model/terms/linear_predictor.hpp"

namespace lgm {

/// The coordinates u of a dense q, in which the prior is N(0, I): w = T u, where Q = LL' and T = L^-T.
class Whitening {
 public:
  /// Nothing unless Q is positive definite.
  static std::optional<Whitening> at(const LinearPredictor& predictor, const Vector& theta);
  /// The same, but it throws instead.
  static Whitening of(const LinearPredictor& predictor, const Vector& theta);
  /// Whether Q is diagonal at every theta.
  static bool is_diagonal(const LinearPredictor& predictor);

  /// T or T' times some columns.
  [[nodiscard]] Matrix unwhitened(Matrix columns, Op op = Op::plain) const;
  /// T^-1 times some columns.
  [[nodiscard]] Matrix whitened(Matrix columns) const;
  /// The factor of a dense q's covariance over the weights themselves. If that is diagonal, it is one column of sds.
  [[nodiscard]] Matrix weight_factor(const Point& point) const;

 private:
  /// A term whose prior is not diagonal. The matrices are of one copy.
  struct Block {
    Part weights;
    Matrix lower;
    Matrix inverse;
  };

  static void multiply_copies(const Block& block, const Matrix& lower, Op op, Matrix& columns);

  Vector sds_;  ///< The diagonal of T, with ones for the weights of the blocks.
  std::vector<Block> blocks_;
};

}  // namespace lgm
