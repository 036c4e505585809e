#pragma once

#include <optional>
#include <unordered_map>

#include "core/types.hpp"

namespace lgm {

/// The names of a file's columns.
class Header {
 public:
  /// `where` is the file and line, for messages, and `hint` what to try when a column is not found.
  Header(std::string where, const Strings& names, std::string hint = "");

  [[nodiscard]] const std::string& where() const { return where_; }
  [[nodiscard]] const Strings& names() const { return names_; }
  /// The field that has this name, or else the only one that has it in another letter case. Refuses a name that two
  /// fields bear.
  [[nodiscard]] std::optional<Index> find(const std::string& name) const;
  /// As `find`, but refuses an unknown name. `wanted_by` says who asks, as in "--target".
  [[nodiscard]] Index require(const std::string& name, const std::string& wanted_by) const;
  [[noreturn]] void refuse_absent(const std::string& name, const std::string& wanted_by) const;

  /// The field that is the target if none has the target's name.
  std::optional<Index> label;
  /// Whether its rows also have index:value pairs.
  bool has_pairs = false;
  /// The number of its fields that are a matrix's columns, and have no names of their own.
  Index matrix_width = 0;
  bool is_transposed = false;  ///< Whether that matrix is stored transposed; see hdf5::MatrixForm.

 private:
  std::string where_;
  std::string hint_;
  Strings names_;
  std::unordered_multimap<std::string, Index> by_loose_name_;
};

}  // namespace lgm
