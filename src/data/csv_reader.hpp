#pragma once

#include <functional>
#include <string_view>

#include "core/types.hpp"

namespace lgm {

struct CsvRecord {
  std::span<const std::string_view> fields;
  Index line;  ///< Where the record starts, counting from 1.
};

/// Hands each record of a plain or gzipped CSV file to `visit`, the header first, until it returns false.
/// Refuses a file that is missing, cut short, wrongly quoted or ragged.
void read_csv(const std::string& path, const std::function<bool(const CsvRecord&)>& visit);

}  // namespace lgm
