// The sparse factor, its selected inverse and the splines, against dense algebra.
#include "core/linalg.hpp"
#include "model/terms/splines.hpp"
#include "posterior/sparse_cholesky.hpp"
#include "property.hpp"

namespace lgm {
namespace {

TEST(SparseCholesky, GivesTheDeterminantTheSolutionAndTheEntriesOfTheInverse) {
  for_all([] {
    const Index order = between(1, 40);
    Matrix dense = Matrix::Identity(order, order);
    for (Index edges = between(0, 2 * order); edges > 0; --edges) {
      Vector row = Vector::Zero(order);
      for (int k = 0; k < 2; ++k) row[between(0, order - 1)] = uniform(0.5, 2);
      dense += outer_square(row);
    }
    std::vector<std::uint64_t> keys;
    for (Index k = 0; k < order * order; ++k) {
      if (k / order >= k % order && dense(k) != 0) keys.push_back(SparsePattern::key(k / order, k % order));
    }
    SparseCholesky cholesky(SparsePattern::from_keys(order, keys));
    Vector values(cholesky.pattern().size());
    cholesky.pattern().each([&](Index row, Index column, Index at) { values[at] = dense(row, column); });
    RC_ASSERT(!cholesky.factorize(-values));
    RC_ASSERT(cholesky.factorize(values));

    const Matrix inverse = invert(dense);
    const Supernodes& factor = cholesky.factor();
    RC_ASSERT(std::abs(factor.log_determinant() - log_abs_determinant(dense)) < 1e-10);
    RC_ASSERT((cholesky.solve(Matrix::Identity(order, order)) - inverse).norm() < 1e-10);
    Vector selected;
    factor.select_inverse(selected);
    const Matrix tail = factor.tail_inverse();
    Vector work;
    for (Index k = 0; k < order * order; ++k) {
      const std::array<Index, 2> pair{k / order, k % order};
      const Index place = factor.place(pair[0], pair[1]);
      RC_ASSERT((place >= 0 ? std::abs(selected[place] - inverse(k)) < 1e-12 : dense(k) == 0));
      if (k % 37 != 0) continue;
      const double expected = inverse(pair[0], pair[0]) - 4 * inverse(k) + 4 * inverse(pair[1], pair[1]);
      for (const Matrix& each : {tail, Matrix()})
        RC_ASSERT(std::abs(factor.inverse_quadratic(each, pair, std::array{1.0, -2.0}, work) - expected) < 1e-11);
    }
  });
}

TEST(SparseCholesky, TheSolveOfCrossedFactorsStopsAtTheirDenseTail) {
  for_all([] {
    // Each of 200 levels meets three of 20 others, which fill in among themselves.
    constexpr Index kOrder = 220;
    Matrix dense = Matrix::Identity(kOrder, kOrder);
    std::vector<std::uint64_t> keys;
    for (Index k = 0; k < kOrder; ++k) keys.push_back(SparsePattern::key(k, k));
    for (Index k = 0; k < 600; ++k) {
      const std::array<Index, 2> pair{200 + between(0, 19), k / 3};
      dense(pair, pair).array() += uniform(0.5, 2);
      keys.push_back(SparsePattern::key(pair[0], pair[1]));
    }
    SparseCholesky cholesky(SparsePattern::from_keys(kOrder, keys));
    Vector values(cholesky.pattern().size());
    cholesky.pattern().each([&](Index row, Index column, Index at) { values[at] = dense(row, column); });
    RC_ASSERT(cholesky.factorize(values));

    const Matrix inverse = invert(dense);
    const Matrix tail = cholesky.factor().tail_inverse();
    RC_ASSERT(tail.rows() >= 20 && tail.rows() < kOrder);
    Vector work;
    for (Index k = 0; k < 200; ++k) {
      const std::array<Index, 2> pair{k, 200 + k % 20};
      const double found = cholesky.factor().inverse_quadratic(tail, pair, std::array{1.0, 1.0}, work);
      RC_ASSERT(std::abs(found - inverse(pair, pair).sum()) < 1e-11);
    }
  });
}

TEST(Splines, SumToOneAndReproduceALineEverywhere) {
  for_all([] {
    const Margin margin{between(4, 30)};
    const Vector even = Vector::LinSpaced(Splines::knot_count(margin), 0, 1);
    const Splines splines(margin, 4 * even.array().pow(uniform(1, 3)) - 1);
    const double x = uniform(-10, 10);
    const auto curve = [&](const Vector& weights, double place) {
      const Splines::Values at = splines.at(place);
      double sum = 0;
      for (Index k = 0; k < Splines::kWidth; ++k) sum += at.values[k] * weights[at.splines[k]];
      return sum;
    };
    const Vector line = splines.null_space().col(1);
    RC_ASSERT(std::abs(curve(Vector::Ones(splines.size()), x) - 1) < 1e-9);
    RC_ASSERT(std::abs(curve(line, x) - std::lerp(curve(line, 0), curve(line, 1), x)) < 1e-9);
    RC_ASSERT(product(splines.penalty(), splines.null_space()).norm() < 1e-9);
  });
}

}  // namespace
}  // namespace lgm
