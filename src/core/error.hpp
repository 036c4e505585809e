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
  explicit InputError(const std::string& message, std::int64_t position = 0, std::string option = "")
      : std::runtime_error(message), position_(position), option_(std::move(option)) {}
  [[nodiscard]] std::int64_t position() const { return position_; }
  /// The name of the option at fault, without dashes. It is empty if the fault lies elsewhere.
  [[nodiscard]] const std::string& option() const { return option_; }

 private:
  std::int64_t position_;
  std::string option_;
};

/// The message begins with the option, and `rest` continues the sentence.
template <class... Args>
[[noreturn]] void refuse_option(const std::string& option, fmt::format_string<Args...> rest, Args&&... args) {
  throw InputError(fmt::format("--{} {}", option, fmt::format(rest, std::forward<Args>(args)...)), 0, option);
}

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void refuse_at(std::int64_t position, fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...), position);
}

}  // namespace lgm
