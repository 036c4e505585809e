#include "loss/points.hpp"

#include <boost/random/sobol.hpp>

#include "core/linalg.hpp"
#include "core/random.hpp"
#include "loss/special.hpp"

namespace lgm {
namespace {

constexpr Index kFewestForSobol = 512;

Matrix sobol_normals(Index count, Index dimension, const Random& random, Index set) {
  boost::random::sobol sequence(dimension);
  Matrix points(count, dimension);
  for (Index s = 0; s < count; ++s) {
    for (Index k = 0; k < dimension; ++k) {
      // Boost leaves out the first point, 0.
      const std::uint64_t bits = (s == 0 ? 0 : sequence()) ^ random.bits(set, k);
      points(s, k) = normal_quantile((static_cast<double>(bits >> 12) + 0.5) * 0x1p-52);
    }
  }
  return points;
}

}  // namespace

Matrix normal_points(Index count, Index dimension, std::uint64_t seed, Index set) {
  const Random random(seed, Purpose::points);
  const Index half = (std::max((count + 1) / 2, dimension + 1) + 1) / 2 * 2;
  Matrix draws = count >= kFewestForSobol ? sobol_normals(half, dimension, random, set)
                                          : Matrix(Matrix::NullaryExpr(half, dimension, [&](Index s, Index k) {
                                              return random.normal(set, s * dimension + k);
                                            }));
  const Spectrum moment = symmetric_spectrum(inner_product(draws, draws) / static_cast<double>(half));
  draws = product(draws, moment.with_values(moment.values.cwiseSqrt().cwiseInverse()));
  Matrix points(2 * half, dimension);
  points << draws, -draws;
  return points;
}

PointBank::PointBank(Index count, Index dimension, std::uint64_t seed) {
  constexpr Index kMostSets = 64;
  constexpr Index kMostNumbers = 1 << 19;
  do {
    sets_.push_back(normal_points(count, dimension, seed, std::ssize(sets_)));
  } while (std::ssize(sets_) < std::min(kMostSets, kMostNumbers / sets_[0].size()));
}

}  // namespace lgm
