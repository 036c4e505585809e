#include "model/gp/residual.hpp"

#include "core/linalg.hpp"
#include "model/gp/gram.hpp"

namespace lgm {

Matrix ResidualProcess::gram(const Matrix& x, const Matrix& z) const {
  Gram<double> plain(*kernel, entries(parameters), false);
  if (!has_multiples) return plain.forward(x, z);
  Matrix out =
      x.rightCols<1>().asDiagonal() * plain.forward(Matrix(x.leftCols(x.cols() - 1)), Matrix(z.leftCols(z.cols() - 1)));
  out.leftCols(z.rows()) *= z.rightCols<1>().asDiagonal();
  out.rightCols<1>().array() *= x.rightCols<1>().array();
  return out;
}

Matrix ResidualProcess::whitened(Matrix cross) const {
  multiply_triangular(Side::right, inverse, Triangle::lower, Op::transposed, cross);
  return cross;
}

Matrix ResidualProcess::covariance(const Matrix& x, const Matrix& z) const {
  return gram(x, z).leftCols(z.rows()) - outer_product(features(x), features(z));
}

Vector ResidualProcess::variances(const Rows& rows, const Vector& shares) const {
  const Index each = shares.size();
  const Matrix x = inputs(rows);
  const Matrix cross = gram(x, inducing);
  Vector prior(x.rows() / each);
  Matrix summed(prior.size(), inducing.rows());
  for (Index g = 0; g < prior.size(); ++g) {
    const Matrix own = x.middleRows(g * each, each);
    prior[g] = shares.dot(gram(own, own).leftCols(each) * shares);
    summed.row(g) = shares.transpose() * cross.block(g * each, 0, each, inducing.rows());
  }
  return (prior - whitened(std::move(summed)).rowwise().squaredNorm()).cwiseMax(0);
}

}  // namespace lgm
