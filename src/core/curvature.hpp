#pragma once

#include <variant>

#include "core/serialize.hpp"

namespace lgm {

/// A symmetric matrix over the weights, of which a pass gives either every entry or only the diagonal. Where q has
/// blocks, the dense form has the same ones.
class Curvature {
 public:
  Curvature() = default;
  static Curvature from_dense(Matrix entries) { return Curvature(std::move(entries)); }
  static Curvature from_diagonal(Vector entries) { return Curvature(std::move(entries)); }

  [[nodiscard]] bool empty() const { return order() == 0; }
  [[nodiscard]] bool has_off_diagonal() const { return std::holds_alternative<Matrix>(entries_) && order() > 1; }
  /// It throws if only the diagonal is known.
  [[nodiscard]] const Matrix& dense() const { return std::get<Matrix>(entries_); }
  [[nodiscard]] Vector diagonal() const {
    return std::holds_alternative<Vector>(entries_) ? std::get<Vector>(entries_) : Vector(dense().diagonal());
  }
  [[nodiscard]] double trace() const {
    if (!has_off_diagonal()) return diagonal().sum();
    double sum = 0;
    for (Index k = 0; k < count_blocks(dense()); ++k) sum += block_of(dense(), k).trace();
    return sum;
  }
  [[nodiscard]] Curvature block(Index k) const { return empty() ? *this : from_dense(block_of(dense(), k)); }
  [[nodiscard]] double sum() const {
    return std::visit([](const auto& entries) { return entries.sum(); }, entries_);
  }

  /// A run file holds a diagonal as a matrix of one column.
  friend void save_field(Record& record, const std::string& name, const Curvature& value) {
    std::visit([&](const auto& entries) { record.set_matrix(name, entries); }, value.entries_);
  }
  friend void load_field(const Record& record, const std::string& name, Curvature& value) {
    const Matrix& stored = record.matrix(name);
    value = stored.cols() >= stored.rows() ? from_dense(stored) : from_diagonal(stored.reshaped());
  }

 private:
  explicit Curvature(Matrix entries) : entries_(std::move(entries)) {}
  explicit Curvature(Vector entries) : entries_(std::move(entries)) {}
  [[nodiscard]] Index order() const {
    return std::visit([](const auto& entries) { return entries.rows(); }, entries_);
  }

  std::variant<Matrix, Vector> entries_;
};

}  // namespace lgm
