#pragma once

#include <Eigen/SparseCore>

#include "core/matrix.hpp"

namespace lgm {

/// Squares that tile a rectangle, as the leaves of a quadtree in which neighbours differ by at most one level. A
/// function is bilinear in each. A corner on the side of a larger square is no node, and has the mean of that side's
/// ends, so the function is continuous.
class Mesh {
 public:
  /// A square with the side 2^level, whose lower left corner is at (i, j) times that.
  struct Cell {
    std::int32_t level;
    std::int32_t i;
    std::int32_t j;

    [[nodiscard]] std::uint64_t key() const {
      return static_cast<std::uint64_t>(level) << 56 | static_cast<std::uint64_t>(i) << 28 |
             static_cast<std::uint64_t>(j);
    }
    static Cell of(std::uint64_t key) {
      constexpr std::uint64_t kMask = (1 << 28) - 1;
      return {static_cast<std::int32_t>(key >> 56), static_cast<std::int32_t>(key >> 28 & kMask),
              static_cast<std::int32_t>(key & kMask)};
    }
  };

  /// The keys of the leaves, ascending, for 3 x 3 squares of the level `top` that are split until each wanted cell and
  /// those around it exist.
  static std::vector<std::uint64_t> leaves_around(const std::vector<Cell>& wanted, int top);

  explicit Mesh(std::vector<std::uint64_t> leaves);

  [[nodiscard]] Index size() const { return std::ssize(nodes_); }
  [[nodiscard]] Eigen::Array2d node(Index number) const;
  /// The upper right corner. The other is the origin.
  [[nodiscard]] const Eigen::Array2d& corner() const { return corner_; }
  [[nodiscard]] const std::vector<std::uint64_t>& leaves() const { return leaves_; }

  struct Interpolation {
    int level;
    std::array<std::pair<std::int32_t, double>, 4> entries;  ///< The nodes ascend.
  };
  /// For a point of the rectangle.
  [[nodiscard]] Interpolation at(const Eigen::Array2d& point) const;

  using Sparse = Eigen::SparseMatrix<double>;
  struct Elements {
    Vector areas;  ///< The lumped mass matrix.
    /// The integrals of f_u^2, of f_v^2 and of 2 f_u f_v.
    std::array<Sparse, 3> stiffness;
  };
  /// With `pads`, each node on the boundary has a whole cell around it.
  [[nodiscard]] Elements elements(bool pads) const;

 private:
  /// A leaf's four nodes, and the map from their values to those of its corners. Corner k is at (k / 2, k % 2).
  struct Corners {
    std::array<std::int32_t, 4> nodes;
    Eigen::Matrix4d map;
  };
  [[nodiscard]] Index find(const Cell& cell) const;
  /// The keys of a leaf's nodes. A corner that is no node gives way to the far end of its side.
  [[nodiscard]] std::array<std::uint64_t, 4> node_keys(const Cell& cell, std::uint8_t& hanging) const;
  [[nodiscard]] Corners corners(Index leaf) const;

  std::vector<std::uint64_t> leaves_;
  std::vector<std::uint64_t> nodes_;
  std::vector<std::array<std::int32_t, 4>> nodes_of_;
  std::vector<std::uint8_t> hanging_;  ///< A bit for each corner of a leaf that is no node.
  Eigen::Array2d corner_ = Eigen::Array2d::Zero();
};

}  // namespace lgm
