#include "model/terms/field/mesh.hpp"

#include "core/stop.hpp"
#include "posterior/sparse_symmetric.hpp"

namespace lgm {
namespace {

/// Which quarter of its parent a cell is, which is also the corner that they share.
int quarter_of(const Mesh::Cell& cell) { return 2 * (cell.i % 2) + cell.j % 2; }

}  // namespace

std::vector<std::uint64_t> Mesh::leaves_around(const std::vector<Cell>& wanted, int top) {
  std::vector<std::uint64_t> leaves;
  std::vector<std::uint64_t> split;  // Those of the present level.
  for (int level = 0; level <= top; ++level) {
    heed_stop();
    const int last = (3 << (top - level)) - 1;
    std::vector<std::uint64_t> parents;
    const auto add_around = [&](const Cell& cell) {
      for (int k = 0; k < 4; ++k)
        parents.push_back(Cell{level + 1, std::clamp(cell.i + k / 2 * 2 - 1, 0, last) / 2,
                               std::clamp(cell.j + k % 2 * 2 - 1, 0, last) / 2}
                              .key());
    };
    for (const std::uint64_t key : split) add_around(Cell::of(key));
    for (const Cell& cell : wanted) {
      if (cell.level == level) add_around(cell);
    }
    sort_distinct(parents);
    std::vector<std::uint64_t> present;
    for (int k = 0; level == top && k < 9; ++k) present.push_back(Cell{top, k / 3, k % 3}.key());
    for (const std::uint64_t key : level < top ? std::span(parents) : std::span<std::uint64_t>()) {
      for (int k = 0; k < 4; ++k)
        present.push_back(Cell{level, 2 * Cell::of(key).i + k / 2, 2 * Cell::of(key).j + k % 2}.key());
    }
    std::ranges::sort(present);
    std::ranges::set_difference(present, split, std::back_inserter(leaves));
    split = std::move(parents);
  }
  return leaves;
}

Mesh::Mesh(std::vector<std::uint64_t> leaves) : leaves_(std::move(leaves)), hanging_(leaves_.size()) {
  std::vector<std::uint64_t> keys;
  for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
    const Cell cell = Cell::of(leaves_[leaf]);
    std::ranges::copy(node_keys(cell, hanging_[leaf]), std::back_inserter(keys));
    corner_ = corner_.max(Eigen::Array2d(cell.i + 1, cell.j + 1) * std::ldexp(1.0, cell.level));
  }
  nodes_ = keys;
  sort_distinct(nodes_);
  nodes_of_.resize(leaves_.size());
  for (std::size_t k = 0; k < keys.size(); ++k)
    nodes_of_[k / 4][k % 4] = static_cast<std::int32_t>(std::ranges::lower_bound(nodes_, keys[k]) - nodes_.begin());
}

Index Mesh::find(const Cell& cell) const {
  if (cell.i < 0 || cell.j < 0) return -1;
  const auto found = std::ranges::lower_bound(leaves_, cell.key());
  return found != leaves_.end() && *found == cell.key() ? found - leaves_.begin() : -1;
}

std::array<std::uint64_t, 4> Mesh::node_keys(const Cell& cell, std::uint8_t& hanging) const {
  const int own = quarter_of(cell);
  const Cell parent{cell.level + 1, cell.i / 2, cell.j / 2};
  // The two corners beside the shared one are the middles of the parent's sides.
  if (find({parent.level, parent.i + own / 2 * 2 - 1, parent.j}) >= 0) hanging |= 1 << (own ^ 1);
  if (find({parent.level, parent.i, parent.j + own % 2 * 2 - 1}) >= 0) hanging |= 1 << (own ^ 2);
  std::array<std::uint64_t, 4> keys{};
  for (int k = 0; k < 4; ++k) {
    const Cell& of = (hanging >> k & 1) != 0 ? parent : cell;
    keys[k] = Cell{0, (of.i + k / 2) << of.level, (of.j + k % 2) << of.level}.key();
  }
  return keys;
}

Mesh::Corners Mesh::corners(Index leaf) const {
  Corners out{nodes_of_[leaf], Eigen::Matrix4d::Identity()};
  for (int k = 0; k < 4; ++k) {
    if ((hanging_[leaf] >> k & 1) != 0) out.map(k, k) = out.map(k, quarter_of(Cell::of(leaves_[leaf]))) = 0.5;
  }
  return out;
}

Eigen::Array2d Mesh::node(Index number) const { return {Cell::of(nodes_[number]).i, Cell::of(nodes_[number]).j}; }

Mesh::Interpolation Mesh::at(const Eigen::Array2d& point) const {
  const Eigen::Array2i finest = point.min(corner_ - 1).cast<int>();
  Cell cell{0, finest[0], finest[1]};
  Index leaf = find(cell);
  for (; leaf < 0; leaf = find(cell)) cell = {cell.level + 1, cell.i / 2, cell.j / 2};
  const Eigen::Array2d along = point / std::ldexp(1.0, cell.level) - Eigen::Array2d(cell.i, cell.j);
  const Corners own = corners(leaf);
  const Eigen::RowVector4d values = Eigen::RowVector4d((1 - along[0]) * (1 - along[1]), (1 - along[0]) * along[1],
                                                       along[0] * (1 - along[1]), along[0] * along[1])
                                        .lazyProduct(own.map);
  Interpolation out{cell.level, {}};
  for (int k = 0; k < 4; ++k) out.entries[k] = {own.nodes[k], values[k]};
  std::ranges::sort(out.entries);
  return out;
}

/// The trapezoid rule in each square, which on an even mesh gives the Laplacian of five points.
Mesh::Elements Mesh::elements(bool pads) const {
  const std::array<Eigen::RowVector4d, 4> sides{{{-1, 0, 1, 0}, {0, -1, 0, 1}, {-1, 1, 0, 0}, {0, 0, -1, 1}}};
  const auto square_of = [](const Eigen::RowVector4d& a) -> Eigen::Matrix4d { return a.transpose().lazyProduct(a); };
  const Eigen::Matrix4d across = (square_of({-1, 0, 0, 1}) - square_of({0, -1, 1, 0})) / 2;
  Elements out{Vector::Zero(size()), {}};
  std::array<std::vector<Eigen::Triplet<double>>, 3> triplets;
  for (Index leaf = 0; leaf < std::ssize(leaves_); ++leaf) {
    const Cell cell = Cell::of(leaves_[leaf]);
    const Corners own = corners(leaf);
    const auto padding = [&](bool is_outer) { return pads && is_outer ? 1 : 0.5; };
    const std::array<double, 4> widths{padding(cell.j == 0), padding(cell.j + 1 == corner_[1]), padding(cell.i == 0),
                                       padding(cell.i + 1 == corner_[0])};
    const std::array<Eigen::Matrix4d, 3> local{widths[0] * square_of(sides[0]) + widths[1] * square_of(sides[1]),
                                               widths[2] * square_of(sides[2]) + widths[3] * square_of(sides[3]),
                                               across};
    for (int k = 0; k < 4; ++k) {
      for (int a = 0; a < 4; ++a)
        out.areas[own.nodes[a]] += own.map(k, a) * std::ldexp(widths[k % 2] * widths[2 + k / 2], 2 * cell.level);
    }
    for (int part = 0; part < 3; ++part) {
      const Eigen::Matrix4d among = own.map.transpose().lazyProduct(local[part].lazyProduct(own.map).eval());
      for (int k = 0; k < 16; ++k) {
        if (among(k) != 0) triplets[part].emplace_back(own.nodes[k / 4], own.nodes[k % 4], among(k));
      }
    }
  }
  for (int part = 0; part < 3; ++part) {
    out.stiffness[part].resize(size(), size());
    out.stiffness[part].setFromTriplets(triplets[part].begin(), triplets[part].end());
    out.stiffness[part].prune(0.0);
  }
  return out;
}

}  // namespace lgm
