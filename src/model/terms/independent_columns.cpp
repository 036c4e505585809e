#include "model/terms/independent_columns.hpp"

#include "core/linalg.hpp"

namespace lgm {

IndependentColumns find_independent(const Matrix& gram, double rows) {
  constexpr double kLeastUnexplained = 1e-12;  // A share of the column's sum of squares.
  constexpr double kLeastSquares = 1e-24;      // For each row.
  constexpr double kClearlyUnexplained = 1e-6;
  const auto is_clearly_needed = [&](Index j, double rest) {
    return rest > kClearlyUnexplained * gram(j, j) && gram(j, j) > kLeastSquares * rows;
  };
  // Usually every column is needed, which the BLAS finds much sooner.
  IndependentColumns found;
  Matrix lower = cholesky(gram).value_or(Matrix::Zero(gram.rows(), gram.cols()));
  while (std::ssize(found.kept) < gram.cols() &&
         is_clearly_needed(std::ssize(found.kept), square(lower.diagonal()[std::ssize(found.kept)])))
    found.kept.push_back(std::ssize(found.kept));
  Matrix upper = lower.transpose();
  for (Index j = std::ssize(found.kept); j < gram.cols(); ++j) {
    const Index count = std::ssize(found.kept);
    for (Index k = 0; k < count; ++k)
      upper(k, count) = (gram(found.kept[k], j) - upper.col(k).head(k).dot(upper.col(count).head(k))) / upper(k, k);
    const double rest = gram(j, j) - upper.col(count).head(count).squaredNorm();
    if (!is_clearly_needed(j, rest)) {
      // The rest's rounding error grows with the multiples of the earlier columns that explain this one.
      Vector multiples = upper.col(count).head(count);
      double size = gram(j, j);
      for (Index k = count - 1; k >= 0; --k) {
        multiples.head(k) -= (multiples[k] /= upper(k, k)) * upper.col(k).head(k);
        size += square(multiples[k]) * gram(found.kept[k], found.kept[k]) / 10;
      }
      if (!(rest > kLeastUnexplained * size && gram(j, j) > kLeastSquares * rows)) continue;
    }
    upper(count, count) = std::sqrt(rest);
    found.kept.push_back(j);
  }
  const Index count = std::ssize(found.kept);
  found.inflations = invert_lower(upper.topLeftCorner(count, count).transpose()).colwise().squaredNorm();
  for (Index k = 0; k < count; ++k) found.inflations[k] *= gram(found.kept[k], found.kept[k]);
  return found;
}

}  // namespace lgm
