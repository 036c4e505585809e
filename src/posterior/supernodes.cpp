#include "posterior/supernodes.hpp"

#include <cmath>
#include <set>

#include "cluster/parcels.hpp"
#include "core/linalg.hpp"
#include "core/tiles.hpp"

namespace lgm {

Supernodes::Supernodes(FactorShape shape, Cluster* cluster)
    : cluster_(cluster != nullptr && cluster->size() > 1 ? cluster : nullptr),
      rank_(cluster_ != nullptr ? cluster_->rank() : 0),
      tree_(std::move(shape)),
      plan_(cluster_ != nullptr ? FrontPlan::of(tree_, cluster_->size()) : FrontPlan::of(tree_, 1)) {
  for (Index number = 0; number < tree_.count(); ++number) {
    const Front at = tree_.front(number);
    value_starts_.push_back(value_starts_.back() + (holds(number) ? at.width * at.height() : 0));
  }
}

double Supernodes::flops() const {
  double sum = 0;
  for (Index number = 0; number < tree_.count(); ++number) sum += tree_.front(number).flops();
  return sum;
}

Index Supernodes::place(Index i, Index j) const {
  const auto [column, row] = std::minmax(tree_.column_of[i], tree_.column_of[j]);
  const Index number = tree_.front_of[column];
  if (!holds(number)) return -1;
  const Front at = tree_.front(number);
  const Index start = value_starts_[number] + (column - at.first) * at.height();
  if (row < at.first + at.width) return start + row - at.first;
  const auto found = std::lower_bound(at.rows.begin() + at.width, at.rows.end(), row);
  return found != at.rows.end() && *found == row ? start + (found - at.rows.begin()) : -1;
}

std::vector<Index> Supernodes::own_fronts(const std::vector<std::int32_t>& round) const {
  std::vector<Index> own;
  std::ranges::copy_if(round, std::back_inserter(own), [&](Index number) { return holds(number); });
  return own;
}

std::vector<Supernodes::Tile> Supernodes::tiles_below(Index number) const {
  const Front at = tree_.front(number);
  const Index size = tile_width(at.below());
  std::vector<Tile> tiles;
  for (Index top = at.width; top < at.height(); top += size)
    tiles.push_back(
        {top, 0, std::min(size, at.height() - top), at.width, plan_.groups[number].owner_of_tile(std::ssize(tiles))});
  return tiles;
}

std::vector<Supernodes::Tile> Supernodes::tiles_of_block(Index number) const {
  constexpr Index kColumns = 64;
  const Index width = tree_.front(number).width;
  std::vector<Tile> tiles;
  for (Index left = 0; left < width; left += kColumns)
    tiles.push_back({left, left, width - left, std::min(kColumns, width - left),
                     plan_.groups[number].owner_of_tile(std::ssize(tiles))});
  return tiles;
}

void Supernodes::each_own(const std::vector<Tile>& tiles, const std::function<void(const Tile&)>& work) const {
  if (tiles.empty()) return;
  each_tile(std::ssize(tiles), 1, [&](Index k, Index /*count*/) {
    if (tiles[k].owner == rank_) work(tiles[k]);
  });
}

void Supernodes::spread(const std::vector<Index>& fronts, std::vector<Tile> (Supernodes::*tiles_of)(Index) const,
                        Vector& all) const {
  const auto each_column = [&](auto visit) {
    for (const Index number : fronts) {
      auto whole = panel(all, number);
      for (const Tile& tile : (this->*tiles_of)(number)) {
        for (Index j = 0; j < tile.columns; ++j) visit(plan_.groups[number], tile, &whole(tile.top, tile.left + j));
      }
    }
  };
  Parcels parcels(*cluster_);
  each_column([&](RankGroup group, const Tile& tile, const double* column) {
    for (int to = group.first; tile.owner == rank_ && group.has(to); ++to) {
      if (to != rank_) parcels.put(to, column, tile.rows);
    }
  });
  parcels.exchange();
  each_column([&](RankGroup /*group*/, const Tile& tile, double* column) {
    if (tile.owner != rank_) std::copy_n(parcels.take(tile.owner, tile.rows), tile.rows, column);
  });
}

/// The tail is the longest run of final supernodes that fills an eighth of its square, so its inverse costs a bounded
/// multiple of the factorisation. It also fills an eighth of its first column, since a shorter one is quick to solve.
Matrix Supernodes::tail_inverse() const {
  constexpr Index kLongestTail = 2048;  // Its inverse takes 34 MB.
  Index first = tree_.count();
  Index length = 0;
  for (Index number = first - 1; number >= 0 && order() - tree_.front(number).first <= kLongestTail; --number) {
    const Index columns = order() - tree_.front(number).first;
    if (8 * (value_count() - value_starts_[number]) < columns * columns) continue;
    if (8 * tree_.front(number).height() < columns) continue;
    first = number;
    length = columns;
  }
  if (length == 0) return {};
  Matrix tail = Matrix::Zero(length, length);
  for (Index number = first, before = order() - length; number < tree_.count(); ++number) {
    const Front at = tree_.front(number);
    const auto own = panel(values, number);
    for (Index j = 0; j < at.width; ++j) {
      for (Index i = j; i < at.height(); ++i) tail(at.rows[i] - before, at.first + j - before) = own(i, j);
    }
  }
  tail = invert_lower(std::move(tail));
  square_lower(tail);
  return tail;
}

/// The solve stops at the tail T. For what is left there, x, |L_TT^-1 x|^2 = x' V_TT x, and x has few nonzeros.
double Supernodes::inverse_quadratic(const Matrix& tail, Indices indices, ConstSpan entries, Vector& work) const {
  if (work.size() != order()) work.setZero(order());
  std::set<Index> pending;
  for (std::size_t k = 0; k < indices.size(); ++k) {
    work[tree_.column_of[indices[k]]] += entries[k];
    pending.insert(front_at(indices[k], indices[k]));
  }
  double sum = 0;
  Vector front;
  // Only the ancestors of those supernodes get values. Each is cleared once it is used, so `work` ends as zeros.
  while (!pending.empty() && tree_.front(*pending.begin()).first < work.size() - tail.rows()) {
    const Index number = pending.extract(pending.begin()).value();
    const Front at = tree_.front(number);
    front.setZero(at.height());
    front.head(at.width).swap(work.segment(at.first, at.width));
    for (Index j = 0; j < at.width; ++j) {
      if (front[j] == 0) continue;
      const double* column = values.data() + value_starts_[number] + j * at.height();
      const double solved = front[j] / column[j];
      sum += square(solved);
      for (Index i = j + 1; i < at.height(); ++i) front[i] -= solved * column[i];
    }
    for (Index i = at.width; i < at.height(); ++i) work[at.rows[i]] += front[i];
    if (at.below() > 0) pending.insert(tree_.parent(number));
  }
  auto left = work.tail(tail.rows());
  std::vector<Index> filled;
  for (Index j = tail.rows() - 1; j >= 0; --j) {
    if (left[j] == 0) continue;
    double below = 0;
    for (const Index i : filled) below += tail(i, j) * left[i];
    sum += left[j] * (tail(j, j) * left[j] + 2 * below);
    filled.push_back(j);
  }
  for (const Index j : filled) left[j] = 0;
  return sum;
}

}  // namespace lgm
