#pragma once

#include <Eigen/Core>

#include "core/types.hpp"

namespace lgm {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;  // Column-major: a panel holds one feature of all its rows contiguously.
using MatrixRef = Eigen::Ref<Matrix>;
using ConstMatrixRef = Eigen::Ref<const Matrix>;

/// The entries of a dense vector or matrix, column by column.
template <class Dense>
auto entries(Dense& dense) {
  return std::span(dense.data(), static_cast<std::size_t>(dense.size()));
}

inline Eigen::Map<const Vector> as_vector(ConstSpan values) { return {values.data(), std::ssize(values)}; }

inline Vector joined(const Vector& head, const Vector& tail) {
  Vector both(head.size() + tail.size());
  both.head(head.size()) = head;
  both.tail(tail.size()) = tail;
  return both;
}

}  // namespace lgm
