// One rank's data in its caller's memory. The data set is the ranks' parts in rank order.
#pragma once

#include <cstdint>
#include <variant>

#include "core/types.hpp"

namespace lgm {

struct ColumnView {
  std::string name;
  std::variant<ConstSpan, std::span<const std::string>> values;
};
using TableView = std::vector<ColumnView>;

/// Documents as compressed sparse rows. Words count from 0.
struct SparseView {
  std::span<const std::int64_t> ends;  ///< Where each document's entries end.
  std::span<const std::int32_t> words;
  std::span<const std::int32_t> counts;
};

/// It is empty if the data is in files.
using DataView = std::variant<std::monostate, TableView, SparseView>;
inline bool is_in_memory(const DataView& view) { return view.index() > 0; }

}  // namespace lgm
