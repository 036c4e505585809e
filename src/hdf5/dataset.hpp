#pragma once

#include <map>

#include "hdf5/objects.hpp"
#include "hdf5/table.hpp"

namespace lgm::hdf5 {

/// A vector, a matrix or a vector of compounds, read by ranges of rows. Its columns are numbered from 0.
class Dataset {
 public:
  Dataset(hid_t parent, const std::string& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] hid_t id() const { return id_; }
  [[nodiscard]] const Record& attributes() const { return attributes_; }
  [[nodiscard]] const std::vector<hsize_t>& shape() const { return shape_; }
  /// As "X (100 x 3)".
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] bool is_matrix() const { return shape_.size() == 2 && shape_[0] != 1 && shape_[1] != 1; }
  [[nodiscard]] bool is_compound() const { return is_compound_; }

  /// R keeps a matrix by columns, so its rows run along the second axis.
  void set_row_axis(std::size_t axis) { row_axis_ = axis; }
  [[nodiscard]] std::size_t row_axis() const { return row_axis_; }
  [[nodiscard]] Index rows() const { return static_cast<Index>(shape_.at(row_axis_)); }
  [[nodiscard]] Index width() const;
  /// A field has a name only in a compound.
  [[nodiscard]] const Field& field(Index column) const { return member(column).field; }

  /// How to decode a column's stored values, by the conventions of the program that wrote them.
  struct Decoding {
    std::vector<double> missing;  ///< The stored values that stand for a missing one.
    double wrap = 0;              ///< Added to a negative value, where a signed type holds unsigned ones.
                                  // Then a value outside this range is missing.
    double least = -kInfinity;
    double most = kInfinity;
    // Then value = stored * scale + offset.
    double scale = 1;
    double offset = 0;

    [[nodiscard]] bool rescales() const { return wrap != 0 || scale != 1 || offset != 0; }
  };
  Decoding& decoding(Index column) { return members_[is_compound_ ? column : 0].decoding; }
  Field& field(Index column) { return members_[is_compound_ ? column : 0].field; }
  void rename(std::string name) { name_ = std::move(name); }
  /// The rows at which this vector is not 0 are missing.
  void set_mask(Dataset mask) { mask_ = std::make_unique<Dataset>(std::move(mask)); }

  std::vector<double> numbers(Index column, Index first, Index count);
  [[nodiscard]] Strings texts(Index column, Index first, Index count) const;

 private:
  struct Member {
    Handle type;
    Field field;
    Decoding decoding;
    std::map<double, double> code_of;  ///< For an enumeration.
  };

  void add_member(Handle type, std::string name);
  [[nodiscard]] const Member& member(Index column) const { return members_[is_compound_ ? column : 0]; }
  /// Reads one column, or all of them if `column` is -1.
  void read(hid_t type, Index column, Index first, Index count, void* out) const;
  /// One column, as values of `type`.
  void read_column(hid_t type, Index column, Index first, Index count, void* out) const;
  void read_all_numbers(Index first, Index count);
  [[nodiscard]] Strings stored_texts(Index column, Index first, Index count) const;
  /// Refuses a dataset whose compression filter this HDF5 lacks, and names the filter.
  void require_filters() const;

  std::string name_;
  Handle id_;
  Record attributes_;
  std::vector<hsize_t> shape_;
  std::size_t row_axis_ = 0;
  bool is_compound_ = false;
  std::vector<Member> members_;
  std::unique_ptr<Dataset> mask_;
  // A cache of the latest rows read. The columns are interleaved in the file, so all are read at once.
  std::pair<Index, Index> held_{0, 0};
  std::vector<double> held_numbers_;
};

}  // namespace lgm::hdf5
