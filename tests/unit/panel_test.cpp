#include "core/panel_products.hpp"
#include "property.hpp"

namespace lgm {
namespace {

/// Small whole numbers, whose sums are exact in any order.
template <class Real>
MatrixOf<Real> whole_numbers(Index rows, Index columns) {
  auto state = static_cast<unsigned>(between(0, 1000));
  return MatrixOf<Real>::NullaryExpr(rows, columns, [&state] {
    state = state * 1664525 + 1013904223;
    return static_cast<Real>(state >> 29) - 3;
  });
}

/// Mostly within a few tiles, and sometimes beyond a strip.
Index any_size() { return between(0, between(0, 7) == 0 ? 300 : 70); }

simd::Width any_width() { return static_cast<simd::Width>(between(0, static_cast<Index>(simd::kWidest))); }

template <class Real>
void check_product() {
  const auto shape = static_cast<Shape>(between(0, 2));
  const Index rows = any_size();
  const Index depth = any_size();
  const MatrixOf<Real> a = whole_numbers<Real>(rows, depth);
  MatrixOf<Real> b = whole_numbers<Real>(depth, shape == Shape::full ? any_size() : depth);
  if (shape == Shape::upper) b.template triangularView<Eigen::StrictlyLower>().setZero();
  if (shape == Shape::lower) b.template triangularView<Eigen::StrictlyUpper>().setZero();
  MatrixOf<Real> found = whole_numbers<Real>(rows + 2, b.cols() + 2);  // Its frame must stay as it is.
  MatrixOf<Real> expected = found;
  expected.block(1, 1, rows, b.cols()) = a.lazyProduct(b);
  auto inside = found.block(1, 1, rows, b.cols());
  if (depth == b.cols() && between(0, 1) == 0) {
    multiply_panel<Real>(inside = a, b, shape, inside, any_width());
  } else {
    multiply_panel<Real>(a, b, shape, inside, any_width());
  }
  RC_ASSERT((found.array() == expected.array()).all());
}

template <class Real>
void check_square() {
  const MatrixOf<Real> a = whole_numbers<Real>(any_size(), any_size());
  const VectorOf<Real> weights = whole_numbers<Real>(a.rows(), 1);
  MatrixOf<Real> found = whole_numbers<Real>(a.cols(), a.cols());
  MatrixOf<Real> expected = found;
  expected.template triangularView<Eigen::Lower>() = a.transpose().lazyProduct(weights.asDiagonal() * a);
  weighted_square(a, weights, found, any_width());
  RC_ASSERT((found.array() == expected.array()).all());
}

TEST(PanelProducts, MultiplyAtEveryShapeAndWidth) {
  for_all(check_product<double>);
  for_all(check_product<float>);
}

TEST(PanelProducts, SquareAtEveryWidth) {
  for_all(check_square<double>);
  for_all(check_square<float>);
}

}  // namespace
}  // namespace lgm
