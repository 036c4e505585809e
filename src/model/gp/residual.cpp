#include "model/gp/residual.hpp"

#include "core/linalg.hpp"
#include "model/gp/gram.hpp"

namespace lgm {

Matrix ResidualProcess::gram(const Matrix& x, const Matrix& z) const {
  return Gram<double>(*kernel, entries(parameters), false).forward(x, z);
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
