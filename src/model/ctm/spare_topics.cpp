#include "model/ctm/spare_topics.hpp"

#include <numeric>
#include "core/linalg.hpp"
#include "model/ctm/lda.hpp"
#include "model/ctm/topic_model.hpp"

namespace lgm {

Index with_spare_topics(Index topics) {
  constexpr Index kUsualSpares = 14;
  return std::min(padded_size(topics + std::max(topics / 4, kUsualSpares)), 3 * topics + 4);
}

Matrix merging_of(const Matrix& counts, Matrix in_documents, Index wanted) {
  // The squared Bhattacharyya coefficient of two topics is 1 if they have the same words, and 0 if they share none.
  Matrix likeness = outer_square(normalised(counts).cwiseSqrt()).cwiseAbs2().cwiseMin(1);
  likeness.diagonal().setZero();
  Vector masses = in_documents.rowwise().sum().array() + 1;
  in_documents *= in_documents.colwise().sum().cwiseMax(1).cwiseSqrt().cwiseInverse().eval().asDiagonal();
  Matrix gram = outer_square(in_documents);
  gram.diagonal() += 1e-6 * masses;
  Matrix merging = Matrix::Identity(counts.rows(), counts.rows());
  std::vector<Index> left(counts.rows());
  std::iota(left.begin(), left.end(), 0);
  while (std::ssize(left) > wanted) {
    // One over a diagonal entry of this is what the regression of a topic's tokens on the others' leaves unexplained.
    const Matrix inverse = invert_from_cholesky(cholesky(gram(left, left)).value());
    const Matrix alike = likeness(left, left);
    Index gone = 0;
    ((1 - alike.rowwise().maxCoeff().array()) / (inverse.diagonal().array() * masses(left).array())).minCoeff(&gone);
    Vector heirs = (-inverse.col(gone) / inverse(gone, gone)).cwiseMax(1e-12).cwiseProduct(masses(left));
    heirs[gone] = 0;
    Index twin = 0;
    const double to_twin = alike.col(gone).maxCoeff(&twin);
    heirs *= (1 - to_twin) / heirs.sum();
    heirs[twin] += to_twin;
    Matrix step = Matrix::Identity(counts.rows(), counts.rows());
    step.col(left[gone])(left) = heirs;
    merging = product(step, merging);
    masses = step * masses;
    gram = outer_product(product(step, gram), step);
    left.erase(left.begin() + gone);
  }
  return merging(left, Eigen::indexing::all);
}

}  // namespace lgm
