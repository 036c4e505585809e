#pragma once

#include <tuple>

#include "core/types.hpp"

namespace lgm {

/// How a kernel's columns x become the coordinates u in which it is computed.
enum class Embedding {
  scaled,    ///< u = x / lengthscale
  circular,  ///< u = (cos, sin)(2 pi x / period) / lengthscale
};

/// From r^2 = |u - u'|^2 in `value`, sets `value` to k and `slope` to -2 dk/dr^2.
template <class Real>
using KernelProfile = void (*)(Real variance, std::span<Real> value, std::span<Real> slope);

struct KernelKind {
  std::string name;
  Embedding embedding;
  std::tuple<KernelProfile<double>, KernelProfile<float>> profiles;  ///< Null for the kernel u.u'.

  [[nodiscard]] bool is_stationary() const { return std::get<0>(profiles) != nullptr; }
};

const std::vector<KernelKind>& kernel_kinds();

}  // namespace lgm
