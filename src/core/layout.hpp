// Named blocks of one flat vector, such as theta or the sums of a pass.
#pragma once

#include "core/types.hpp"

namespace lgm {

/// A range of the vector. It is empty if it was not wanted.
struct Part {
  Index first = 0;
  Index size = 0;

  explicit operator bool() const { return size > 0; }
  [[nodiscard]] Index end() const { return first + size; }
  [[nodiscard]] bool has(Index place) const { return place >= first && place < end(); }
  template <class T>
  [[nodiscard]] std::span<T> of(std::span<T> buffer) const {
    return buffer.subspan(first, size);
  }
};

/// Hands out consecutive parts.
class Layout {
 public:
  Part add(bool wanted, Index size) {
    const Part part{size_, wanted ? size : 0};
    size_ += part.size;
    return part;
  }
  [[nodiscard]] Index size() const { return size_; }

 private:
  Index size_ = 0;
};

}  // namespace lgm
