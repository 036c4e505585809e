// The two products that cost M^2 per row of a panel (the features of one block of rows). The BLAS has no weighted
// product, repacks both factors in each call, and is slow on narrow panels, so these have kernels of their own.
#pragma once

#include "core/matrix.hpp"
#include "core/simd.hpp"

namespace lgm {

/// `multiply_panel` works on strips of rows that have so many bytes in each column.
inline constexpr Index kPanelStripBytes = 1024;

/// Where a square matrix may have entries. The rest must be zero.
enum class Shape { full, upper, lower };

/// c = a b, where c may be a. Threads may share its strips of rows; see tiles.hpp.
template <class Real>
void multiply_panel(const ConstRefOf<Real>& a, const ConstRefOf<Real>& b, Shape shape, RefOf<Real> c,
                    simd::Width width = simd::kWidest);

/// The lower triangle of c = a' diag(weights) a. The rest of c is left as it is.
template <class Real>
void weighted_square(const MatrixOf<Real>& a, const VectorOf<Real>& weights, MatrixOf<Real>& c,
                     simd::Width width = simd::kWidest);

}  // namespace lgm
