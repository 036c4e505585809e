#pragma once

#include "core/matrix.hpp"

namespace lgm {

/// The period in x at which y, less its linear trend, has the most power. The evidence has a local optimum at nearly
/// every period, so a gradient cannot find the right one from afar.
double strongest_period(const Vector& x, const Vector& y);

/// `y`, less its projections on the first few harmonics of a period.
Vector without_period(const Vector& x, Vector y, double period);

}  // namespace lgm
