#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <variant>

#include "core/matrix.hpp"

namespace lgm {

/// A vector (one dimension) or a matrix (two). An empty dimension name stands for one made up from the length.
struct Array {
  Matrix values;
  Strings dimensions;
  bool whole_numbers = false;
};

/// Text for people and other tools: an attribute, or with a dimension a coordinate. Written but never read back,
/// because HDF5 keeps no checksum of variable-length strings.
struct Labels {
  Strings values;
  std::string dimension;
};

/// An array too large to hold, which is fetched by ranges of its first dimension while it is written.
struct Slabs {
  std::vector<Index> shape;
  Strings dimensions;
  std::function<std::vector<double>(Index first, Index count)> fetch;
  bool whole_numbers = false;  ///< If so, each of them fits in 32 bits.

  static Index rows_at_a_time(Index row_size) { return 1 + (Index{1} << 21) / row_size; }
  /// Fetches the whole array, and calls visit(first row, values) for each piece.
  void each(const std::function<void(Index first, const std::vector<double>& values)>& visit) const;
};

/// A tree of named values: the form in which every part saves itself, and in which requests travel between ranks.
/// Asking for a name that is absent or of another type throws. Copies share their values, so they are cheap.
class Record {
 public:
  using Value = std::variant<Index, double, std::string, Array, Labels, Slabs>;

  Record& set(const std::string& name, Value value);
  Record& set_vector(const std::string& name, const Vector& values, const std::string& dimension = "");
  Record& set_matrix(const std::string& name, Matrix values, const std::string& rows = "",
                     const std::string& columns = "");
  Record& set_indices(const std::string& name, const std::vector<Index>& values, const std::string& dimension = "");
  Record& set_label(const std::string& name, std::string text);
  Record& set_group(const std::string& name, Record group);
  void erase(const std::string& name);

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name) || groups_.contains(name); }
  [[nodiscard]] Index integer(const std::string& name) const { return get<Index>(name); }
  [[nodiscard]] double number(const std::string& name) const { return get<double>(name); }
  [[nodiscard]] const std::string& text(const std::string& name) const { return get<std::string>(name); }
  [[nodiscard]] const Matrix& matrix(const std::string& name) const { return get<Array>(name).values; }
  [[nodiscard]] Eigen::Map<const Vector> vector(const std::string& name) const {
    return as_vector(entries(matrix(name)));
  }
  /// A vector by ranges, whether it is held or is Slabs.
  [[nodiscard]] Slabs slabs(const std::string& name) const;
  /// None if the name is absent.
  [[nodiscard]] std::vector<Index> indices(const std::string& name) const;
  [[nodiscard]] const Record& group(const std::string& name) const;
  /// The named group, made empty if it is absent.
  Record& open_group(const std::string& name) { return groups_[name]; }

  using Values = std::map<std::string, std::shared_ptr<const Value>>;
  [[nodiscard]] const Values& values() const { return values_; }
  [[nodiscard]] const std::map<std::string, Record>& groups() const { return groups_; }

  /// Bytes for another rank of the same job. Labels, Slabs and dimension names are left out, and so are the
  /// zeros of an upper triangular matrix.
  [[nodiscard]] std::string pack() const;
  static Record unpack(std::string_view bytes);

 private:
  [[noreturn]] static void throw_missing(const std::string& name);
  void append_to(std::string& bytes) const;

  template <class T>
  [[nodiscard]] const T& get(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end() || !std::holds_alternative<T>(*found->second)) throw_missing(name);
    return std::get<T>(*found->second);
  }

  Values values_;
  std::map<std::string, Record> groups_;
};

}  // namespace lgm
