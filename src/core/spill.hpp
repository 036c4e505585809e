#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "core/output_path.hpp"
#include "core/types.hpp"

namespace lgm {

/// Room for arrays that need not fit in memory, in nameless scratch files beside an output.
class Spill : public std::enable_shared_from_this<Spill> {
 public:
  explicit Spill(OutputPath near) : near_(std::move(near)) {}

  /// So many zero bytes, which are mapped from a file of their own.
  std::shared_ptr<void> allocate(std::size_t bytes);
  /// Hands back the memory of all the arrays. They keep their values, and any thread may be using them.
  void release() const;

 private:
  OutputPath near_;
  mutable std::mutex changing_;
  std::map<void*, std::size_t> mappings_;
};

/// Plain values that start as 0, in a Spill or, without one, in memory. Copies share them.
template <class Plain>
class LargeArray {
 public:
  LargeArray() = default;
  LargeArray(Index size, Spill* spill) {
    const std::size_t bytes = std::max<Index>(size, 1) * sizeof(Plain);
    // Unlike a vector, calloc leaves the pages of a large array untouched until they are used.
    values_ = spill != nullptr ? spill->allocate(bytes) : std::shared_ptr<void>(std::calloc(bytes, 1), std::free);
    if (!values_) throw std::bad_alloc();
  }

  [[nodiscard]] Plain* data() const { return static_cast<Plain*>(values_.get()); }

 private:
  std::shared_ptr<void> values_;
};

}  // namespace lgm
