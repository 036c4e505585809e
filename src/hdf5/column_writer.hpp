#pragma once

#include <memory>
#include <optional>

#include "core/output_path.hpp"

namespace lgm::hdf5 {

/// Writes columns of a known length, some rows at a time, as datasets over the netCDF dimension `row`.
class ColumnWriter {
 public:
  /// A dataset over two dimensions, of which `row` is the second.
  struct Wide {
    std::string name;
    std::string dimension;
    Index size;
  };

  struct Layout {
    std::string format;  ///< An attribute of the root group, as is `format_version`.
    Index format_version;
    Index rows;
    Strings numbers;  ///< The names of the columns of numbers.
    std::optional<std::string> text;
    std::vector<Wide> wide = {};
  };

  ColumnWriter(const OutputPath& path, const Layout& layout);
  ~ColumnWriter();
  ColumnWriter(const ColumnWriter&) = delete;
  ColumnWriter& operator=(const ColumnWriter&) = delete;

  /// `numbers` holds the next rows, column by column. Those of the wide datasets come last.
  void append(ConstSpan numbers, const Strings& texts);
  /// Replaces the file atomically.
  void commit();

 private:
  struct Contents;
  std::unique_ptr<Contents> contents_;
};

}  // namespace lgm::hdf5
