// One rank's data in its caller's memory. The data set is the ranks' parts in rank order.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <variant>

#include "core/sparse_rows.hpp"
#include "core/types.hpp"

namespace lgm {

/// A column that is read some rows at a time, and only if it is used, so that its owner need not copy it.
struct ColumnView {
  /// A time is in seconds since 1970. The last two have codes for their names, and a logical's names are False and
  /// True.
  enum class Kind { number, time, category, logical };

  std::string name;
  Kind kind = Kind::number;
  Index rows = 0;
  /// Fills `values` from the row `first` on, with NaN where one is missing. It returns the names that codes stand for,
  /// or nothing if they are those of the call before. Each reading starts at row 0.
  std::function<std::optional<Strings>(Index first, Span values)> read;
  /// The categories in an order of the owner's choice. Without any, they are sorted.
  std::function<Strings()> level_order = [] { return Strings(); };
  /// All the digits of some rows of integers, which `read` rounds beyond 2^53. It gives nothing for any other type.
  std::function<Strings(Index first, Index count)> digits = [](Index /*first*/, Index /*count*/) { return Strings(); };
  bool has_own_missing = true;  ///< Whether a name such as NA is a category like any other.

  static ColumnView of(std::string name, ConstSpan numbers);
  static ColumnView of(std::string name, std::span<const std::chrono::sys_seconds> times);
  static ColumnView of(std::string name, std::span<const std::string> texts);
};

struct TableView {
  std::vector<ColumnView> columns;
  /// Further features, as the index:value pairs of LIBSVM. The first column is then the target.
  std::function<SparseRows(Index first, Index count)> pairs = {};
  Index first_row = 0;  ///< How many rows came before this table, for messages.
};

/// Documents as compressed sparse rows. Words count from 0.
struct SparseView {
  std::span<const std::int64_t> ends;  ///< Where each document's entries end.
  std::span<const std::int32_t> words;
  std::span<const std::int32_t> counts;
  Index vocabulary = 0;                    ///< If it is 0, the vocabulary ends at the highest word.
  std::optional<TableView> metadata = {};  ///< A row for each document.
};

/// Empty if the data is in files.
using DataView = std::variant<std::monostate, TableView, SparseView>;
inline bool is_in_memory(const DataView& view) { return view.index() > 0; }

}  // namespace lgm
