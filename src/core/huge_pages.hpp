#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

#include "core/types.hpp"

namespace lgm {

/// Reserves room for `count` values, and asks Linux for pages of 2 MB there. With pages of 4 kB, the faults take
/// several times as long as filling a long vector does.
template <class Plain>
void reserve_in_huge_pages(std::vector<Plain>& values, Index count) {
  constexpr std::size_t kHugePage = 2 << 20;
  values.reserve(count);
  const std::size_t bytes = values.capacity() * sizeof(Plain);
  if (bytes < 2 * kHugePage) return;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(values.data()) % kHugePage;
  madvise(reinterpret_cast<char*>(values.data()) + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace lgm
