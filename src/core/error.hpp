#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace lgm {

/// Bad usage or bad input: the user can mend it. The program exits with status 2.
class InputError : public std::runtime_error {
 public:
  /// When several ranks fail at once, the error with the least `position` is the one reported.
  explicit InputError(const std::string& message, std::int64_t position = 0)
      : std::runtime_error(message), position_(position) {}
  [[nodiscard]] std::int64_t position() const { return position_; }

 private:
  std::int64_t position_;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void refuse_at(std::int64_t position, fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...), position);
}

}  // namespace lgm
