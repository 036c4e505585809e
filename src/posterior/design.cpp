#include "posterior/design.hpp"

#include <map>

#include "core/linalg.hpp"

namespace lgm {

Design Design::of(Matrix dense) {
  const Index rows = dense.rows();
  return {std::move(dense), std::vector<std::int32_t>(rows + 1), {}, {}, Vector::Zero(rows), Vector::Zero(rows)};
}

Matrix Design::times(const ConstMatrixRef& vectors) const {
  Matrix out =
      dense.cols() > 0 ? outer_product(vectors.leftCols(dense.cols()), dense) : Matrix::Zero(vectors.rows(), rows());
  for (Index i = 0; i < rows(); ++i) {
    for (Index at = starts[i]; at < starts[i + 1]; ++at) out.col(i) += values[at] * vectors.col(weights[at]);
  }
  return out.transpose();
}

Design Design::summed(const Vector& shares) const {
  const Index each = shares.size();
  Design out = of(Matrix(rows() / each, dense.cols()));
  for (Index row = 0; row < out.rows(); ++row) {
    out.dense.row(row) = shares.transpose() * dense.middleRows(row * each, each);
    std::map<std::int32_t, double> sum;
    for (Index i = row * each; i < (row + 1) * each; ++i) {
      for (Index at = starts[i]; at < starts[i + 1]; ++at) sum[weights[at]] += shares[i % each] * values[at];
    }
    for (const auto& [weight, value] : sum) {
      out.weights.push_back(weight);
      out.values.push_back(value);
    }
    out.starts[row + 1] = static_cast<std::int32_t>(out.weights.size());
  }
  return out;
}

Design Design::squared() const {
  Design out{dense.cwiseAbs2(), starts, weights, values};
  for (double& value : out.values) value *= value;
  return out;
}

Matrix Design::as_matrix(Index columns) const {
  Matrix out = Matrix::Zero(rows(), columns);
  out.leftCols(dense.cols()) = dense;
  for (Index i = 0; i < rows(); ++i) {
    for (Index at = starts[i]; at < starts[i + 1]; ++at) out(i, weights[at]) += values[at];
  }
  return out;
}

}  // namespace lgm
