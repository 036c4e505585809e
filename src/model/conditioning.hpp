#pragma once

#include "model/model.hpp"

namespace lgm {

/// A warning if rounding may have left a GLM's coefficients fewer than six right digits; otherwise empty.
/// `hessian` is that of the objective in the mean of a dense q.
std::string conditioning_warning(const Model& model, const Point& point, const Matrix& hessian);

}  // namespace lgm
