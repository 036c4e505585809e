#include "model/terms/summed.hpp"

#include "model/terms/copies.hpp"

namespace lgm {
namespace {

using WeightPairs = std::vector<std::array<Index, 2>>;

Prior side_by_side(const Prior& a, const Prior& b, Index penalties_of_a,
                   const std::function<const WeightPairs&()>& pairs) {
  const Index split = a.start.size();
  Prior out{a.block + b.block, 1, joined(a.start, b.start), a.bounds, joined(a.log_units, b.log_units)};
  out.bounds.append(b.bounds);
  if (a.points && b.points)
    out.points = [=] { return Matrix((Matrix(2, a.block + b.block) << a.points(), b.points()).finished()); };
  out.share = [=](Prior& own, Cluster& cluster) {
    own = side_by_side(a.among(cluster), b.among(cluster), penalties_of_a, pairs);
  };
  out.penalties_in = [=](Part rows) {
    constexpr double kNearlyZero = 1e-100;  // A run file leaves out the entries that are zero.
    const Index middle = std::clamp(a.block, rows.first, rows.end());
    std::vector<PenaltyEntry> all = a.penalties_in({rows.first, middle - rows.first});
    if (middle == rows.end()) return all;
    for (const PenaltyEntry& each : b.penalties_in({middle - a.block, rows.end() - middle}))
      all.push_back(
          PenaltyEntry::at(a.block + each.row, a.block + each.column, penalties_of_a + each.penalty, each.value));
    for (const auto& [of_a, of_b] : pairs()) {
      if (rows.has(a.block + of_b)) all.push_back(PenaltyEntry::at(of_a, a.block + of_b, 0, kNearlyZero));
    }
    return all;
  };
  out.penalties = std::bind_front(out.penalties_in, Part{0, out.block});
  const auto both = [](const PriorScales& x, const PriorScales& y) {
    return PriorScales{joined(x.of_penalties, y.of_penalties), x.log_determinant + y.log_determinant};
  };
  out.scales = [=](ConstSpan theta) { return both(a.scales(theta.first(split)), b.scales(theta.subspan(split))); };
  out.own_slope = [=](ConstSpan theta, Index entry) {
    const auto still = [](const Prior& prior, ConstSpan own) {
      return PriorScales{0 * prior.scales(own).of_penalties};
    };
    return entry < split ? both(a.slope(theta.first(split), entry), still(b, theta.subspan(split)))
                         : both(still(a, theta.first(split)), b.slope(theta.subspan(split), entry - split));
  };
  out.pull_products = [=](ConstSpan theta, const Vector& mean) {
    Matrix all = Matrix::Zero(std::ssize(theta), std::ssize(theta));
    all.topLeftCorner(split, split) = a.pull_products(theta.first(split), mean.head(a.block));
    all.bottomRightCorner(b.start.size(), b.start.size()) = b.pull_products(theta.subspan(split), mean.tail(b.block));
    return all;
  };
  out.components = [=](ConstSpan theta, double unit) {
    std::vector<Component> all = a.components(theta.first(split), unit);
    std::ranges::move(b.components(theta.subspan(split), unit), std::back_inserter(all));
    return all;
  };
  return out;
}

}  // namespace

Term summed(const Term& first, const Term& second, Index penalties_of_first,
            const std::function<std::vector<std::array<Index, 2>>()>& pairs) {
  const Index split = first.prior.start.size();
  const auto fill = [split, a = first.basis, b = second.basis](const Rows& rows, const BasisState& state,
                                                               EntriesRef out) {
    const auto [of_a, of_b] = state.split(split);
    a.fill(rows, of_a, {out.weights.leftCols(a.width), out.values.leftCols(a.width), out.unseen});
    b.fill(rows, of_b, {out.weights.rightCols(b.width), out.values.rightCols(b.width), out.unseen});
    out.weights.rightCols(b.width).array() += static_cast<std::int32_t>(a.size);
  };
  Term sum = first;
  sum.basis = {first.basis.size + second.basis.size, first.basis.width + second.basis.width, false, fill};
  const auto found = std::make_shared<ByTheta<WeightPairs>>(1);
  sum.prior = side_by_side(first.prior, second.prior, penalties_of_first,
                           [pairs, found]() -> const WeightPairs& { return *found->at({}, pairs); });
  sum.labels = [a = first.labels, b = second.labels] {
    WeightLabels all = a();
    std::ranges::move(b().levels, std::back_inserter(all.levels));
    return all;
  };
  sum.unseen = [=](const Rows& rows, const BasisState& state) {
    const auto [of_a, of_b] = state.split(split);
    return unseen_of(first, rows, of_a) + unseen_of(second, rows, of_b);
  };
  return sum;
}

}  // namespace lgm
