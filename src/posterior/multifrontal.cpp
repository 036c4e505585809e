// The multifrontal factorisation (Duff and Reid 1983). A front with the columns J and the rows R below them adds up its
// children's updates, factorises its panel, and leaves the update U = (what they had on R x R) - L_RJ L_RJ'.
#include <atomic>
#include <cmath>

#include "cluster/parcels.hpp"
#include "core/linalg.hpp"
#include "core/simd.hpp"
#include "core/tiles.hpp"
#include "posterior/supernodes.hpp"

namespace lgm {
namespace {

/// All of a small front's work, column by column. `update` is a square of the order height - width.
bool factor_small_front(double* panel, Index height, Index width, double* update) {
  bool is_definite = true;
  simd::dispatch([&] {
    const auto subtract = [&](Index j, Index columns, double* __restrict out) {
      for (Index k = 0; k < columns; ++k) {
        const double* __restrict column = panel + k * height + j;
        const double multiple = column[0];
        for (Index i = 0; i < height - j; ++i) out[i] -= multiple * column[i];
      }
    };
    for (Index j = 0; j < width; ++j) {
      double* column = panel + j * height + j;
      subtract(j, j, column);
      is_definite = is_definite && column[0] > 0 && column[0] < kInfinity;
      column[0] = std::sqrt(column[0]);
      const double inverse = 1 / column[0];
      for (Index i = 1; i < height - j; ++i) column[i] *= inverse;
    }
    for (Index j = 0; j < height - width; ++j) subtract(width + j, width, update + j * (height - width + 1));
  });
  return is_definite;
}

}  // namespace

class Multifrontal {
 public:
  explicit Multifrontal(Supernodes& factor) : factor_(factor), tree_(factor.tree_), updates_(tree_.count()) {}

  bool run() {
    tree_.sweep_up(
        factor_.own_roots(), [this](Index child, Index parent) { add_own_child(child, parent); },
        [this](Index number) { finish_own(number); });
    for (const std::vector<std::int32_t>& round : factor_.plan_.rounds) {
      const std::vector<Index> fronts = factor_.own_fronts(round);
      assemble_shared(fronts);
      for (const Index number : fronts) factor_columns(number);
      factor_.spread(fronts, &Supernodes::tiles_below, factor_.values);
      for (const Index number : fronts) update_below(number);
    }
    return find_determinant();
  }

 private:
  using Tile = Supernodes::Tile;
  /// An update's lower triangle, as tiles of its columns from the diagonal down. A rank has only its own.
  using Update = std::vector<Matrix>;

  /// The update of a front, which starts as 0.
  Update& opened(Index number) {
    Update& update = updates_[number];
    if (!update.empty()) return update;
    const Index below = tree_.front(number).below();
    for (Index left = 0, size = tile_width(below); left < below; left += size) {
      const bool is_own = factor_.plan_.groups[number].owner_of_tile(left / size) == factor_.rank_;
      update.push_back(is_own ? Matrix::Zero(below - left, std::min(size, below - left)) : Matrix());
    }
    return update;
  }

  /// Where column j of an update has its diagonal entry.
  static double* diagonal_of(Update& update, Index order, Index j) {
    const Index size = tile_width(order);
    return &update[j / size](j % size, j % size);
  }

  /// Adds some entries of a child's update, from the row `first` of its column j, to the parent's panel or update.
  void add_run(const Front& child, Index j, Index first, Index count, const double* run, Index parent) {
    const Front at = tree_.front(parent);
    const Index column = child.in_parent[j];
    double* diagonal = column < at.width ? &factor_.panel(factor_.values, parent)(column, column)
                                         : diagonal_of(opened(parent), at.below(), column - at.width);
    const std::int32_t* places = child.in_parent.data() + first;
    for (Index i = 0; i < count; ++i) diagonal[places[i] - column] += run[i];
  }

  void add_own_child(Index number, Index parent) {
    const Front child = tree_.front(number);
    Update update = std::move(updates_[number]);
    for (Index j = 0; j < child.below(); ++j)
      add_run(child, j, j, child.below() - j, diagonal_of(update, child.below(), j), parent);
  }

  void finish_own(Index number) {
    const Front at = tree_.front(number);
    if (!is_small(at)) {
      factor_columns(number);
      return update_below(number);
    }
    double* update = at.below() > 0 ? opened(number)[0].data() : nullptr;
    if (!factor_small_front(factor_.panel(factor_.values, number).data(), at.height(), at.width, update))
      has_failed_ = true;
  }

  /// Every rank of the front factorises the diagonal block, and then divides its own tiles below by that.
  void factor_columns(Index number) {
    const Front at = tree_.front(number);
    if (is_small(at)) return;
    auto panel = factor_.panel(factor_.values, number);
    if (!factor_panel(panel.topRows(at.width))) has_failed_ = true;

    factor_.each_own(factor_.tiles_below(number), [&](const Tile& tile) {
      divide_by_lower(panel.topRows(at.width), Op::transposed, panel.middleRows(tile.top, tile.rows));
    });
  }

  /// A small front has one tile, so the ranks that share it now have all of its panel, and each factorises that.
  void update_below(Index number) {
    const Front at = tree_.front(number);
    auto panel = factor_.panel(factor_.values, number);
    Update& update = opened(number);
    if (is_small(at)) {
      if (!update.empty() && update[0].size() == 0) update[0].setZero(at.below(), at.below());
      return finish_own(number);
    }
    factor_.each_own(factor_.tiles_below(number), [&](const Tile& tile) {
      subtract_square(panel.bottomRows(at.height() - tile.top), update[(tile.top - at.width) / tile_width(at.below())]);
    });
  }

  /// Cuts the children's updates into runs, and calls visit(child, column, first row, count, sender, receivers). All
  /// the parent's ranks get its diagonal block. The rest goes to the owner of its row in the panel, or of its column.
  template <class Visit>
  void each_run(Index parent, Visit visit) const {
    const Front at = tree_.front(parent);
    const RankGroup all = factor_.plan_.groups[parent];
    const Index size = tile_width(at.below());
    for (const Index number : tree_.children(parent)) {
      const Front child = tree_.front(number);
      const std::span<const std::int32_t> places = child.in_parent;
      for (Index j = 0; j < child.below(); ++j) {
        const int sender = factor_.plan_.groups[number].owner_of_tile(j / tile_width(child.below()));
        for (Index i = j, end = child.below(); i < child.below(); i = end) {
          const Index tile = places[i] < at.width ? -1 : (places[i] - at.width) / size;
          if (places[j] < at.width)
            end = std::lower_bound(places.begin() + i, places.end(), at.width + (tile + 1) * size) - places.begin();
          visit(number, j, i, end - i, sender, tile < 0 ? all : RankGroup{all.owner_of_tile(tile)});
        }
      }
    }
  }

  void assemble_shared(const std::vector<Index>& fronts) {
    const int rank = factor_.rank_;
    const auto own_run = [&](Index child, Index j, Index i) {
      return diagonal_of(updates_[child], tree_.front(child).below(), j) + (i - j);
    };
    Parcels parcels(*factor_.cluster_);
    for (const Index parent : fronts) {
      each_run(parent, [&](Index child, Index j, Index i, Index count, int sender, RankGroup receivers) {
        for (int to = receivers.first; sender == rank && receivers.has(to); ++to) {
          if (to != rank) parcels.put(to, own_run(child, j, i), count);
        }
      });
    }
    parcels.exchange();
    for (const Index parent : fronts) {
      each_run(parent, [&](Index child, Index j, Index i, Index count, int sender, RankGroup receivers) {
        if (receivers.has(rank))
          add_run(tree_.front(child), j, i, count, sender == rank ? own_run(child, j, i) : parcels.take(sender, count),
                  parent);
      });
      for (const Index child : tree_.children(parent)) updates_[child] = Update();
    }
  }

  /// Each front's part is added as two integers, in units of 2^-20 and 2^-50, so that their order has no effect.
  bool find_determinant() {
    std::array<Index, 3> totals{has_failed_ ? 1 : 0};
    for (Index number = 0; !has_failed_ && number < tree_.count(); ++number) {
      if (factor_.plan_.groups[number].first != factor_.rank_) continue;
      const auto panel = factor_.panel(factor_.values, number);
      double sum = 0;
      for (Index j = 0; j < panel.cols(); ++j) sum += std::log(panel(j, j)) * 0x1p20;
      totals[1] += static_cast<Index>(sum);
      totals[2] += static_cast<Index>((sum - std::trunc(sum)) * 0x1p30);
    }
    if (factor_.cluster_ != nullptr) factor_.cluster_->sum(totals);
    factor_.log_determinant_ =
        2 * (static_cast<double>(totals[1]) * 0x1p-20 + static_cast<double>(totals[2]) * 0x1p-50);
    return totals[0] == 0;
  }

  Supernodes& factor_;
  const FrontTree& tree_;
  std::vector<Update> updates_;
  std::atomic<bool> has_failed_ = false;  ///< The sweep goes on after that, since other ranks wait for its tiles.
};

bool Supernodes::factorize() { return Multifrontal(*this).run(); }

}  // namespace lgm
