#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "core/matrix.hpp"

namespace lgm {

/// The latest results of a costly function of theta, which a step asks for many times. Threads may share it.
template <class Result>
class ByTheta {
 public:
  explicit ByTheta(std::size_t capacity) : capacity_(capacity) {}

  template <class Make>
  std::shared_ptr<const Result> at(ConstSpan theta, Make make) const {
    const std::scoped_lock lock(making_);
    for (const auto& [key, result] : latest_) {
      if (std::ranges::equal(key, theta)) return result;
    }
    latest_.emplace_back(as_vector(theta), std::make_shared<const Result>(make()));
    if (latest_.size() > capacity_) latest_.pop_front();
    return latest_.back().second;
  }

 private:
  std::size_t capacity_;
  mutable std::mutex making_;
  mutable std::deque<std::pair<Vector, std::shared_ptr<const Result>>> latest_;
};

}  // namespace lgm
