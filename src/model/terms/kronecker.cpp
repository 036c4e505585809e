#include "model/terms/kronecker.hpp"

#include "core/linalg.hpp"
#include "posterior/kronecker_block.hpp"

namespace lgm {
namespace {

using PriorFactors = std::array<Prior, 2>;

Prior independent_copies(Index count, const Prior& one) {
  Prior out = one;
  out.copies *= count;
  out.share = [count, one](Prior& own, Cluster& cluster) { own = independent_copies(count, one.among(cluster)); };
  if (!one.pull_products) return out;
  out.pull_products = [of_one = one.pull_products, size = one.block * one.copies](ConstSpan theta, const Vector& mean) {
    Matrix sum = Matrix::Zero(std::ssize(theta), std::ssize(theta));
    for (Index first = 0; first < mean.size(); first += size) sum += of_one(theta, mean.segment(first, size));
    return sum;
  };
  return out;
}

std::vector<PenaltyEntry> product_penalties(const PriorFactors& factors) {
  const auto& [slow, fast] = factors;
  const Index count = fast.scales(entries(fast.start)).of_penalties.size();
  std::vector<PenaltyEntry> all;
  for (const std::vector<PenaltyEntry> of_fast = fast.penalties(); const PenaltyEntry& a : slow.penalties()) {
    for (const PenaltyEntry& b : of_fast) {
      const Index penalty = a.penalty * count + b.penalty;
      all.push_back(
          PenaltyEntry::at(a.row * fast.block + b.row, a.column * fast.block + b.column, penalty, a.value * b.value));
      if (a.row != a.column && b.row != b.column)
        all.push_back(
            PenaltyEntry::at(a.row * fast.block + b.column, a.column * fast.block + b.row, penalty, a.value * b.value));
    }
  }
  return all;
}

/// The scales or, for an entry that is not negative, their slope in it.
PriorScales product_scales(const PriorFactors& factors, ConstSpan theta, Index entry) {
  const auto& [slow, fast] = factors;
  const Index split = slow.start.size();
  const bool moves_slow = entry >= 0 && entry < split;
  const PriorScales a = moves_slow ? slow.slope(theta.first(split), entry) : slow.scales(theta.first(split));
  const PriorScales b =
      entry >= split ? fast.slope(theta.subspan(split), entry - split) : fast.scales(theta.subspan(split));
  return {(b.of_penalties * a.of_penalties.transpose()).reshaped(),
          (entry >= split ? 0 : static_cast<double>(fast.block) * a.log_determinant) +
              (moves_slow ? 0 : static_cast<double>(slow.block) * b.log_determinant)};
}

Matrix product_pull_products(const PriorFactors& factors, ConstSpan theta, const Vector& mean) {
  const Index split = factors[0].start.size();
  Matrix pulls(std::ssize(theta), mean.size());
  for (Index k = 0; k < pulls.rows(); ++k) pulls.row(k) = times_product(factors, theta, k, mean.transpose());
  const auto solver = [](const Prior& prior, ConstSpan own) {
    return [q = prior.distribution(own)](const Matrix& vectors) { return q->solve(vectors); };
  };
  return outer_product(pulls, times_kronecker(pulls, factors[0].block, solver(factors[0], theta.first(split)),
                                              solver(factors[1], theta.subspan(split))));
}

}  // namespace

Matrix times_product(const PriorFactors& factors, ConstSpan theta, Index entry, const Matrix& vectors) {
  const Index split = factors[0].start.size();
  return times_kronecker(
      vectors, factors[0].block,
      [&](const Matrix& x) { return factors[0].times(theta.first(split), entry < split ? entry : -1, x); },
      [&](const Matrix& x) { return factors[1].times(theta.subspan(split), entry - split, x); });
}

Prior kronecker(const Prior& slow, const Prior& fast) {
  if (slow.start.size() == 0) return independent_copies(slow.copies, fast);
  const auto factors = std::make_shared<const PriorFactors>(PriorFactors{slow, fast});
  Prior out{slow.block * fast.block, 1, joined(slow.start, fast.start), slow.bounds,
            joined(slow.log_units, fast.log_units)};
  out.bounds.append(fast.bounds);
  out.factors = factors;
  out.penalties = [factors] { return product_penalties(*factors); };
  out.scales = [factors](ConstSpan theta) { return product_scales(*factors, theta, -1); };
  out.own_slope = [factors](ConstSpan theta, Index entry) { return product_scales(*factors, theta, entry); };
  out.pull_products = [factors](ConstSpan theta, const Vector& mean) {
    return product_pull_products(*factors, theta, mean);
  };
  out.components = [factors, split = slow.start.size()](ConstSpan theta, double unit) {
    std::vector<Component> all = (*factors)[1].components(theta.subspan(split), unit);
    std::ranges::move((*factors)[0].components(theta.first(split), 1), std::back_inserter(all));
    return all;
  };
  return out;
}

}  // namespace lgm
