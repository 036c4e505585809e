#include "profile/product_prior.hpp"

#include "core/linalg.hpp"

namespace lgm {

ProductPrior::ProductPrior(const PlacedTerm& term)
    : first_(term.weights.first),
      slow_((*term.prior.factors)[0]),
      fast_((*term.prior.factors)[1]),
      of_slow_(slow_.penalties()),
      of_fast_(fast_.penalties()),
      pattern_(pattern_of(of_slow_, slow_.block)),
      slow_count_(slow_.scales(entries(slow_.start)).of_penalties.size()),
      fast_count_(fast_.scales(entries(fast_.start)).of_penalties.size()) {}

KroneckerBlock ProductPrior::block(ConstSpan theta) const {
  const Index split = slow_.start.size();
  return {first_, pattern_, values_on(pattern_, of_slow_, slow_.scales(theta.first(split)).of_penalties),
          dense_block(of_fast_, fast_.scales(theta.subspan(split)).of_penalties, fast_.block)};
}

PriorScales ProductPrior::both(const PriorScales& slow, const PriorScales& fast) const {
  return {joined(slow.of_penalties, fast.of_penalties), static_cast<double>(fast_.block) * slow.log_determinant +
                                                            static_cast<double>(slow_.block) * fast.log_determinant};
}

PriorScales ProductPrior::scales(ConstSpan theta) const {
  PriorScales out =
      both(slow_.scales(theta.first(slow_.start.size())), fast_.scales(theta.subspan(slow_.start.size())));
  out.of_penalties /= 2;
  return out;
}

PriorScales ProductPrior::slope(ConstSpan theta, Index entry) const {
  const Index split = slow_.start.size();
  return entry < split ? both(slow_.slope(theta.first(split), entry), {Vector::Zero(fast_count_)})
                       : both({Vector::Zero(slow_count_)}, fast_.slope(theta.subspan(split), entry - split));
}

Vector ProductPrior::times(const KroneckerBlock& at, const Vector& scales, const Vector& x) const {
  const Matrix slices = x.reshaped(fast_.block, slow_.block);
  const Matrix fast = dense_block(of_fast_, scales.tail(fast_count_), fast_.block);
  const Matrix sum = pattern_.multiply(values_on(pattern_, of_slow_, scales), product(at.fast, slices)) +
                     pattern_.multiply(at.slow_values, product(fast, slices));
  return sum.reshaped();
}

Vector ProductPrior::traces(const Contractions& v) const {
  Vector sums = Vector::Zero(slow_count_ + fast_count_);
  for (const PenaltyEntry& each : of_slow_)
    sums[each.penalty] += each.multiplicity() * each.value * v.with_fast[pattern_.place(each.row, each.column)];
  for (const PenaltyEntry& each : of_fast_)
    sums[slow_count_ + each.penalty] += each.multiplicity() * each.value * v.with_slow(each.row, each.column);
  return sums;
}

}  // namespace lgm
