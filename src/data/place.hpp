#pragma once

#include "core/error.hpp"
#include "core/types.hpp"

namespace lgm {

/// Where a row stands in a list of files.
struct Place {
  Index file = 0;
  Index line = 0;       ///< From 1.
  bool is_row = false;  ///< Whether `line` is a row number, as for HDF5, which has no lines.

  auto operator<=>(const Place&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is an ordering.
  [[nodiscard]] std::string describe(const Strings& paths) const {
    return fmt::format("{}:{}{}", paths[file], is_row ? " row " : "", line);
  }
  template <class... Args>
  [[noreturn]] void refuse(const Strings& paths, fmt::format_string<Args...> message, Args&&... args) const {
    refuse_at(line, "{}: {}", describe(paths), fmt::format(message, std::forward<Args>(args)...));
  }
};

}  // namespace lgm
