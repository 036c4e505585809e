// The entries of V = (LL')^-1 on the pattern of L, from the root down. For a front with the columns J and the rows R:
//
//   V_RJ = -V_RR L_RJ L_JJ^-1,   V_JJ = L_JJ^-T (L_JJ^-1 - L_RJ' V_RJ).
//
// V_RR lies in the panels of the front's ancestors, which its ranks hold.
#include "core/linalg.hpp"
#include "core/simd.hpp"
#include "core/tiles.hpp"
#include "posterior/supernodes.hpp"

namespace lgm {
namespace {

/// The recursion for one column at a time. `v` is the front's whole square, whose lower triangle on R x R is known.
void invert_small_front(const double* panel, Index height, Index width, double* v) {
  simd::dispatch([&] {
    for (Index j = width; j < height; ++j) {
      for (Index i = j + 1; i < height; ++i) v[i * height + j] = v[j * height + i];
    }
    for (Index j = width - 1; j >= 0; --j) {
      const double* l = panel + j * height;
      const double inverse = 1 / l[j];
      double* __restrict out = v + j * height;
      std::fill(out + j + 1, out + height, 0.0);
      for (Index k = j + 1; k < height; ++k) {
        const double* __restrict column = v + k * height;
        const double multiple = l[k] * inverse;
        for (Index i = j + 1; i < height; ++i) out[i] -= multiple * column[i];
      }
      double rest = inverse;
      for (Index i = j + 1; i < height; ++i) rest -= l[i] * (v[i * height + j] = out[i]);
      out[j] = rest * inverse;
    }
  });
}

}  // namespace

class Takahashi {
 public:
  Takahashi(const Supernodes& factor, Vector& inverse) : factor_(factor), tree_(factor.tree_), inverse_(inverse) {}

  void run() {
    inverse_.resize(factor_.value_count());
    for (auto round = factor_.plan_.rounds.rbegin(); round != factor_.plan_.rounds.rend(); ++round) {
      std::vector<Index> fronts = factor_.own_fronts(*round);
      std::erase_if(fronts, [this](Index number) { return finish_if_small(number); });
      std::vector<Matrix> diagonals;
      for (const Index number : fronts) find_below(number, diagonals.emplace_back(inverse_diagonal(number)));
      factor_.spread(fronts, &Supernodes::tiles_below, inverse_);
      for (std::size_t k = 0; k < fronts.size(); ++k) find_block(fronts[k], diagonals[k]);
      factor_.spread(fronts, &Supernodes::tiles_of_block, inverse_);
    }
    tree_.sweep_down(factor_.own_roots(), [this](Index number) {
      if (finish_if_small(number)) return;
      const Matrix diagonal = inverse_diagonal(number);
      find_below(number, diagonal);
      find_block(number, diagonal);
    });
  }

 private:
  using Tile = Supernodes::Tile;

  /// Calls visit(j, column, places) for each column j of V_RR, whose entry i >= j is column[places[i]].
  template <class Visit>
  void each_column_below(Index number, Visit visit) const {
    const Front at = tree_.front(number);
    std::vector<std::int32_t> places(at.in_parent.begin(), at.in_parent.end());
    for (Index j = 0, above = tree_.parent(number); j < at.below(); above = tree_.parent(above)) {
      const Front ancestor = tree_.front(above);
      const auto panel = factor_.panel(std::as_const(inverse_), above);
      for (; j < at.below() && places[j] < ancestor.width; ++j) visit(j, panel.col(places[j]).data(), places.data());
      if (j == at.below()) break;
      // A long path may lead to the front of the next column, as from a chain's first time to the fixed effects.
      const Index next = tree_.front_of[at.rows[at.width + j]];
      if (next == tree_.parent(above)) {
        for (Index i = j; i < at.below(); ++i) places[i] = ancestor.in_parent[places[i] - ancestor.width];
        continue;
      }
      above = tree_.children(next)[0];
      const std::span<const Index> rows = tree_.front(next).rows;
      for (Index i = j, place = at.rows[at.width + j] - rows[0]; i < at.below(); ++i, ++place) {
        if (rows[place] != at.rows[at.width + i])
          place = std::lower_bound(rows.begin() + place, rows.end(), at.rows[at.width + i]) - rows.begin();
        places[i] = static_cast<std::int32_t>(place);
      }
    }
  }

  bool finish_if_small(Index number) {
    const Front at = tree_.front(number);
    if (!is_small(at)) return false;
    Matrix v(at.height(), at.height());
    each_column_below(number, [&](Index j, const double* column, const std::int32_t* places) {
      double* out = &v(at.width, at.width + j);
      for (Index i = j; i < at.below(); ++i) out[i] = column[places[i]];
    });
    invert_small_front(factor_.panel(factor_.values, number).data(), at.height(), at.width, v.data());
    factor_.panel(inverse_, number) = v.leftCols(at.width);
    return true;
  }

  [[nodiscard]] Matrix inverse_diagonal(Index number) const {
    const auto panel = factor_.panel(factor_.values, number);
    return invert_lower(panel.topRows(panel.cols()).triangularView<Eigen::Lower>());
  }

  /// The lower triangle of V_RR, as tiles of its columns from the diagonal down. It has only the entries in the rows or
  /// the columns of this rank's tiles.
  [[nodiscard]] std::vector<Matrix> gather(Index number, const std::vector<Tile>& tiles) const {
    const Front at = tree_.front(number);
    const Index size = tile_width(at.below());
    std::vector<Matrix> strips;
    strips.reserve(tiles.size());
    for (const Tile& tile : tiles) strips.emplace_back(at.height() - tile.top, tile.rows);
    each_column_below(number, [&](Index j, const double* column, const std::int32_t* places) {
      const Index strip = j / size;
      double* diagonal = &strips[strip](j % size, j % size);
      for (Index k = strip; k < std::ssize(tiles); ++k) {
        if (tiles[strip].owner != factor_.rank_ && tiles[k].owner != factor_.rank_) continue;
        for (Index i = std::max(j, k * size), end = k * size + tiles[k].rows; i < end; ++i)
          diagonal[i - j] = column[places[i]];
      }
    });
    return strips;
  }

  void find_below(Index number, const Matrix& diagonal) {
    const Index width = diagonal.rows();
    const auto l = factor_.panel(factor_.values, number);
    const std::vector<Tile> tiles = factor_.tiles_below(number);
    const std::vector<Matrix> strips = gather(number, tiles);
    const Matrix negated = -diagonal;
    factor_.each_own(tiles, [&](const Tile& tile) {
      auto out = factor_.panel(inverse_, number).middleRows(tile.top, tile.rows);
      const Index own = (tile.top - width) / tiles[0].rows;
      const Index later = strips[own].rows() - tile.rows;
      multiply_symmetric(strips[own].topRows(tile.rows), l.middleRows(tile.top, tile.rows), out);
      if (later > 0) multiply(strips[own].bottomRows(later), Op::transposed, l.bottomRows(later), Op::plain, out, 1);
      for (Index k = 0; k < own; ++k)
        multiply(strips[k].middleRows(tile.top - tiles[k].top, tile.rows), Op::plain,
                 l.middleRows(tiles[k].top, tiles[k].rows), Op::plain, out, 1);
      multiply_triangular(Side::right, negated, Triangle::lower, Op::plain, out);
    });
  }

  void find_block(Index number, const Matrix& diagonal) {
    const Index below = tree_.front(number).below();
    const auto l = factor_.panel(factor_.values, number);
    auto v = factor_.panel(inverse_, number);
    factor_.each_own(factor_.tiles_of_block(number), [&](const Tile& tile) {
      auto out = v.block(tile.top, tile.left, tile.rows, tile.columns);
      out = -diagonal.block(tile.top, tile.left, tile.rows, tile.columns);
      if (below > 0)
        multiply(l.bottomRightCorner(below, tile.rows), Op::transposed,
                 v.bottomRows(below).middleCols(tile.left, tile.columns), Op::plain, out, 1);
      out = -out;
      multiply_triangular(Side::left, diagonal.bottomRightCorner(tile.rows, tile.rows), Triangle::lower, Op::transposed,
                          out);
    });
  }

  const Supernodes& factor_;
  const FrontTree& tree_;
  Vector& inverse_;
};

void Supernodes::select_inverse(Vector& inverse) const { Takahashi(*this, inverse).run(); }

}  // namespace lgm
