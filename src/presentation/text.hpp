#pragma once

#include <fmt/format.h>
#include <string>
#include "core/unicode.hpp"

namespace lgm::presentation {

/// Text that is built piece by piece. Names from the data go through `printable` first.
struct Text {
  std::string content;

  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    content += fmt::format(format, std::forward<Args>(args)...);
  }
};

}  // namespace lgm::presentation
