// Matrix algebra in tiles: against Eigen's own, and with the same bits on any number of threads.
#include "core/tiles.hpp"

#include <gtest/gtest.h>

#include "core/linalg.hpp"
#include "core/panel_products.hpp"
#include "optimize/batch_size.hpp"

namespace lgm {
namespace {

class Tiles : public testing::TestWithParam<Index> {
 protected:
  /// Checks `compute` on one thread against `times_vector`, which applies the expected result to a vector.
  void check(const std::function<Matrix()>& compute, const std::function<Vector(const Vector&)>& times_vector) const {
    const Matrix alone = compute();
    const Vector probe = Vector::Random(order_);
    const Vector expected = times_vector(probe);
    EXPECT_LT((alone * probe - expected).norm(), 1e-11 * expected.norm());
    const SharedThreads threads(3);
    EXPECT_TRUE(compute() == alone);
  }

  Index order_ = GetParam();
  Matrix full_ = Matrix::Random(order_, order_);
  Matrix lower_ = Matrix(full_.triangularView<Eigen::Lower>()) / order_ + Matrix::Identity(order_, order_);
  Matrix upper_ = lower_.transpose();
};

TEST_P(Tiles, Products) {
  check([&] { return transposed(full_, 2); }, [&](const Vector& v) -> Vector { return 2 * (full_.transpose() * v); });
  check([&] { return product(full_, lower_); }, [&](const Vector& v) -> Vector { return full_ * (lower_ * v); });
  check([&] { return outer_product(full_, lower_); }, [&](const Vector& v) -> Vector { return full_ * (upper_ * v); });
  check([&] { return outer_square(lower_); }, [&](const Vector& v) -> Vector { return lower_ * (upper_ * v); });
  check([&] { return outer_square(upper_); }, [&](const Vector& v) -> Vector { return upper_ * (lower_ * v); });
  const auto by_panel = [&] {
    Matrix c = full_;
    multiply_panel<double>(c, lower_, Shape::lower, c);
    return c;
  };
  check(by_panel, [&](const Vector& v) -> Vector { return full_ * (lower_ * v); });
  const auto into_triangle = [&] {
    Matrix c = upper_;
    multiply_into_triangle(lower_, Op::transposed, Triangle::upper, c);
    return c;
  };
  check(into_triangle, [&](const Vector& v) -> Vector { return upper_ * (upper_ * v); });
}

TEST_P(Tiles, Factors) {
  Matrix positive = outer_square(lower_);
  check([&] { return cholesky(positive).value(); }, [&](const Vector& v) -> Vector { return lower_ * v; });
  check([&] { return invert_lower(lower_); },
        [&](const Vector& v) -> Vector { return lower_.triangularView<Eigen::Lower>().solve(v); });
  positive(order_ - 1, order_ - 1) = -1;
  EXPECT_FALSE(cholesky(positive));
}

INSTANTIATE_TEST_SUITE_P(Orders, Tiles, testing::Values(1, 128, 129, 257, 530, 1030));

Index batch_after(Index iterations, double pace, Index all_rows) {
  constexpr Index kWeights = 256;
  Index rows = first_batch_rows(kWeights);
  Vector scores;
  for (Index k = 1; k <= iterations; ++k) {
    scores = joined(scores, Vector::Constant(1, -pace * std::log(k)));
    const Index before = std::exchange(rows, grown_batch_rows(rows, kWeights, all_rows, 8 * k, scores));
    EXPECT_GE(rows, before);
  }
  return rows;
}

TEST(BatchSize, GrowsAsTheLossFlattensAndWithTheRowsUpToAWholePass) {
  EXPECT_EQ(batch_after(50, 0.5, 1'000'000), 8 * 256);
  EXPECT_GT(batch_after(50, 0.05, 1'000'000), 40 * 256);
  EXPECT_GT(batch_after(50, 0, 10'000'000), 5 * batch_after(50, 0, 1'000'000));
  EXPECT_EQ(batch_after(50, 0, 20'000), 20'000);
}

}  // namespace
}  // namespace lgm
