#include "core/exact_sum.hpp"

#include "core/simd.hpp"
#include "core/tiles.hpp"

namespace lgm {
namespace {

template <class Real>
void add_terms(Sums sums, std::span<const Real> terms) {
  simd::each(std::ssize(terms), [to = sums.data(), from = terms.data()](Index i) { to[i].add(from[i]); });
}

}  // namespace

void add_each(Sums sums, ConstSpan terms) { add_terms(sums, terms); }

void add_each(Sums sums, std::span<const float> terms) { add_terms(sums, terms); }

void merge_each(Sums sums, std::span<const ExactSum> others) {
  simd::each(std::ssize(others), [to = sums.data(), from = others.data()](Index i) { to[i].merge(from[i]); });
}

std::vector<double> values_of(std::span<const ExactSum> sums) {
  std::vector<double> values(sums.size());
  each_tile(std::ssize(sums), Index{1} << 16, [&](Index first, Index count) {
    simd::each(count, [to = values.data() + first, from = sums.data() + first](Index i) { to[i] = from[i].value(); });
  });
  return values;
}

}  // namespace lgm
