#pragma once

#include "core/types.hpp"

namespace lgm {

/// How a kernel's columns x become the coordinates u in which it is computed.
enum class Embedding {
  scaled,    ///< u = x / lengthscale
  circular,  ///< u = (cos, sin)(2 pi x / period) / lengthscale
};

/// A kernel of variance 1.
struct KernelKind {
  std::string name;
  Embedding embedding;
  /// From r^2 = |u - u'|^2 in `value`, sets `value` to k and `slope` to -2 dk/dr^2. Null for the kernel u.u'.
  void (*profile)(Span value, Span slope);
};

const std::vector<KernelKind>& kernel_kinds();

}  // namespace lgm
