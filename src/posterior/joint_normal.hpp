#pragma once

#include <functional>

#include "core/matrix.hpp"

namespace lgm {

/// A normal vector of mean zero, held as a linear map of independent standard normals.
struct JointNormal {
  Index size = 0;
  Index normals = 0;
  /// Turns rows of `normals` standard normals into rows of draws.
  std::function<Matrix(const Matrix&)> colored;
  std::function<Matrix()> covariance;

  static JointNormal zero(Index size);
  static JointNormal independent(const Vector& sds);
  /// Exact for up to 1,000 entries. Beyond that, each is drawn given some near ones among those before it, in a random
  /// order (Vecchia 1988). `places` has a row of one or two coordinates for each entry, and one coordinate suits a
  /// Markov process.
  static JointNormal of_covariance(Matrix places, std::function<double(Index, Index)> covariance);
  /// Independent vectors, each with the entries that it gives. Any other entry is zero.
  using Piece = std::pair<std::vector<Index>, JointNormal>;
  static JointNormal of_pieces(Index size, std::vector<Piece> pieces);

  /// These of the entries, which may repeat. -1 gives zero.
  [[nodiscard]] JointNormal at(std::vector<Index> picks) const;
  [[nodiscard]] JointNormal scaled(const Vector& multiples) const;
};

/// The sum of two that are independent.
JointNormal operator+(const JointNormal& a, const JointNormal& b);
/// The covariance of entries i and j is that of a at (of_a[i], of_a[j]) times that of b at (of_b[i], of_b[j]).
JointNormal separable(const JointNormal& a, const std::vector<Index>& of_a, const JointNormal& b,
                      const std::vector<Index>& of_b);

}  // namespace lgm
