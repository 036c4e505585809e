#include "posterior/front_tree.hpp"

#include <numeric>
#include <ranges>

#include "core/stop.hpp"
#include "core/threads.hpp"

namespace lgm {

double Front::flops() const {
  const auto squares_to = [](Index n) {
    const auto x = static_cast<double>(n);
    return x * (x + 1) * (2 * x + 1) / 6;
  };
  return squares_to(height()) - squares_to(below());
}

FrontTree::FrontTree(FactorShape shape)
    : column_of(shape.order.size()),
      front_of(shape.order.size()),
      first_columns_(std::move(shape.first_columns)),
      row_starts_(std::move(shape.row_starts)),
      rows_(std::move(shape.rows)),
      in_parent_(rows_.size()),
      parents_(first_columns_.size() - 1) {
  for (std::int32_t column = 0; column < order(); ++column) column_of[shape.order[column]] = column;
  for (std::int32_t number = 0; number < count(); ++number)
    std::fill_n(front_of.begin() + front(number).first, front(number).width, number);
  link_fronts();
  find_sequence();
}

void FrontTree::link_fronts() {
  child_starts_.assign(count() + 3, 0);
  subtree_costs_.assign(count() + 1, 0);
  for (Index number = 0; number < count(); ++number) {
    const Front at = front(number);
    parents_[number] = at.below() > 0 ? front_of[at.rows[at.width]] : static_cast<std::int32_t>(count());
    ++child_starts_[parent(number) + 2];
    subtree_costs_[parent(number)] += subtree_costs_[number] += at.cost();
    if (at.below() == 0) continue;
    const std::span<const Index> above = front(parent(number)).rows;
    for (Index i = at.width, place = 0; i < at.height(); ++i, ++place) {
      if (above[place] != at.rows[i])
        place = std::lower_bound(above.begin() + place, above.end(), at.rows[i]) - above.begin();
      in_parent_[row_starts_[number] + i] = static_cast<std::int32_t>(place);
    }
  }
  std::partial_sum(child_starts_.begin(), child_starts_.end(), child_starts_.begin());
  children_.resize(count());
  for (std::int32_t number = 0; number < count(); ++number) children_[child_starts_[parent(number) + 1]++] = number;
  for (Index number = 0; number <= count(); ++number) {
    if (children(number).size() < 2) continue;
    const auto first = children_.begin() + child_starts_[number];
    const auto end = children_.begin() + child_starts_[number + 1];
    const auto costliest = std::ranges::max_element(first, end, {}, [&](Index child) { return subtree_cost(child); });
    std::rotate(first, costliest, costliest + 1);
  }
}

void FrontTree::find_sequence() {
  sizes_.assign(count() + 1, 1);
  for (Index number = 0; number < count(); ++number) sizes_[parent(number)] += sizes_[number];
  starts_.assign(count() + 1, 0);
  sequence_.resize(count() + 1);
  for (auto number = static_cast<std::int32_t>(count()); number >= 0; --number) {
    std::int32_t next = starts_[number];
    for (const Index child : children(number)) starts_[child] = std::exchange(next, next + sizes_[child]);
    sequence_[next] = number;
  }
}

std::vector<std::int32_t> FrontTree::pieces_for_threads(std::span<const std::int32_t> roots) const {
  constexpr double kLeastTotal = 2e7;
  constexpr double kPiecesForEachThread = 8;
  // A piece keeps its update until its parent's turn, so it must have cost far more than that.
  constexpr double kLeastCostOfEntry = 200;
  double total = 0;
  for (const Index root : roots) total += subtree_cost(root);
  std::vector<std::int32_t> pieces;
  if (SharedThreads::count() == 1 || total < kLeastTotal) return pieces;
  for (std::vector pending(roots.begin(), roots.end()); !pending.empty();) {
    const std::int32_t number = pending.back();
    pending.pop_back();
    if (subtree_cost(number) * kPiecesForEachThread * SharedThreads::count() > total) {
      std::ranges::copy(children(number), std::back_inserter(pending));
    } else if (subtree_cost(number) > kLeastCostOfEntry * square(static_cast<double>(front(number).below()))) {
      pieces.push_back(number);
    }
  }
  std::ranges::sort(pieces, std::greater(), [&](Index number) { return subtree_cost(number); });
  return pieces;
}

void FrontTree::sweep_up(std::span<const std::int32_t> roots, const std::function<void(Index, Index)>& add,
                         const std::function<void(Index)>& finish) const {
  const InterruptibleScope* scope = InterruptibleScope::current();
  std::vector<char> is_done(count());
  const auto sweep = [&](Index root, bool skips) {
    for (const Index number : subtree(root)) {
      const bool was_done = skips && is_done[number] != 0;
      if (!was_done) {
        heed_stop(scope);
        finish(number);
      }
      if (number != root && !(was_done && is_done[parent(number)] != 0)) add(number, parent(number));
      is_done[number] = skips ? is_done[number] : char{1};
    }
  };
  const std::vector<std::int32_t> pieces = pieces_for_threads(roots);
  parallel_for(SharedThreads::count(), std::ssize(pieces),
               [&](int /*thread*/) -> ItemTask { return [&](Index k) { sweep(pieces[k], false); }; });
  for (const Index root : roots) sweep(root, true);
}

void FrontTree::sweep_down(std::span<const std::int32_t> roots, const std::function<void(Index)>& visit) const {
  const InterruptibleScope* scope = InterruptibleScope::current();
  const std::vector<std::int32_t> pieces = pieces_for_threads(roots);
  std::vector<char> is_in_piece(count());
  for (const Index piece : pieces) {
    for (const Index number : subtree(piece)) is_in_piece[number] = 1;
  }
  const auto sweep = [&](Index root, char of_pieces) {
    const std::span<const std::int32_t> all = subtree(root);
    for (auto number = all.rbegin(); number != all.rend(); ++number) {
      if (is_in_piece[*number] != of_pieces) continue;
      heed_stop(scope);
      visit(*number);
    }
  };
  for (const Index root : roots) sweep(root, 0);
  parallel_for(SharedThreads::count(), std::ssize(pieces),
               [&](int /*thread*/) -> ItemTask { return [&](Index k) { sweep(pieces[k], 1); }; });
}

}  // namespace lgm
