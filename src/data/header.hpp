#pragma once

#include <optional>

#include "data/csv_reader.hpp"

namespace lgm {

/// The names of a file's columns.
class Header {
 public:
  Header(std::string path, const CsvRecord& record);

  [[nodiscard]] const Strings& names() const { return names_; }
  /// The field number of a column, if there is one. Refuses a name that two columns bear.
  [[nodiscard]] std::optional<Index> find(const std::string& name) const;
  /// As `find`, but refuses an unknown name. `wanted_by` says who asks, as in "--target".
  [[nodiscard]] Index require(const std::string& name, const std::string& wanted_by) const;

 private:
  std::string path_;
  Index line_;
  Strings names_;
};

/// One column of several files, as text.
Strings read_text_column(const Strings& paths, const std::string& name, const std::string& wanted_by);

}  // namespace lgm
