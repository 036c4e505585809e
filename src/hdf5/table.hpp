// Datasets as the columns of one table. docs/guides/data.md lists the layouts.
#pragma once

#include <memory>
#include <optional>

#include "core/output_path.hpp"
#include "core/sparse_rows.hpp"

namespace lgm::hdf5 {

inline constexpr Index kDataFormatVersion = 3;
/// A converted table with more columns is one matrix: opening and reading a dataset for each column would take longer
/// than parsing the text.
inline constexpr Index kMostSeparateColumns = 256;
/// The entries of that matrix's dataset `kinds`.
enum class StoredKind { number, time, text, category, ordered_category };

struct Field {
  enum class Kind { number, time, coded, text, unreadable };

  std::string name;
  Kind kind = Kind::number;
  Strings levels;                ///< What the codes stand for.
  bool is_categorical = false;   ///< Whether the column is a category even if its levels are numbers.
  bool has_own_missing = false;  ///< A missing value has a code of its own, so a level such as NA is only a name.
  bool is_ordered = false;       ///< Someone chose the order of its levels.
  std::string units;             ///< As in netCDF, such as "hours since 2020-01-01".
  std::string calendar;
  bool is_duration = false;  ///< Its numbers are differences of times, in `units`.
};

/// The only matrix of a table, whose columns are named x1, x2, ...
struct MatrixForm {
  Index width = 0;             ///< 0 if there is none.
  bool is_transposed = false;  ///< Its rows run along the second axis, without an attribute from R to say so.
};

bool is_hdf5(const std::string& path);
/// Whether TableWriter wrote it.
bool is_converted(const std::string& path);

/// Every member throws a std::runtime_error that names the cause but not the file.
class Table {
 public:
  /// `datasets` names datasets or groups; none means the root. `expected` decides which axis of a matrix has the rows.
  Table(const std::string& path, const Strings& datasets, MatrixForm expected);
  ~Table();
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  [[nodiscard]] Index rows() const;
  [[nodiscard]] const std::vector<Field>& fields() const;
  [[nodiscard]] MatrixForm matrix() const;
  /// The default target: the field of the only vector, if the other data is a matrix or sparse rows.
  [[nodiscard]] std::optional<Index> label() const;
  /// 0 for a table without sparse rows.
  [[nodiscard]] Index sparse_entries() const;

  /// Reads a field as numbers, which for a coded field are indices into its levels. A missing value is NaN.
  std::vector<double> numbers(Index field, Index first, Index count);
  /// Reads a text field, or an integer field with all its digits. The result is empty for any other field.
  [[nodiscard]] Strings texts(Index field, Index first, Index count) const;
  [[nodiscard]] SparseRows sparse(Index first, Index count) const;

 private:
  struct Contents;
  std::unique_ptr<Contents> contents_;
};

/// Writes the form that loads fastest, without compression. It replaces `path` on `commit`.
class TableWriter {
 public:
  TableWriter(const OutputPath& path, std::vector<Field> fields);
  ~TableWriter();
  TableWriter(const TableWriter&) = delete;
  TableWriter& operator=(const TableWriter&) = delete;

  /// The values are as Table gives them. Either every call has sparse rows or none has.
  void append(const std::vector<std::vector<double>>& columns, const SparseRows& sparse);
  /// `levels` has an entry for each field.
  void commit(const std::vector<Strings>& levels);

 private:
  struct Contents;
  std::unique_ptr<Contents> contents_;
};

}  // namespace lgm::hdf5
