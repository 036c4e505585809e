#include "core/point.hpp"

#include "core/linalg.hpp"

namespace lgm {

Point Point::block(Index k) const {
  if (blocks() == 1) return {form, mean, cov_factor};
  return {form, mean.segment(k * block_size(), block_size()), block_of(cov_factor, k)};
}

Matrix Point::covariance() const {
  if (blocks() > 1) return with_blocks_changed(cov_factor, [](const Matrix& each) { return outer_square(each); });
  return form == CovarianceForm::full ? outer_square(cov_factor) : variances().asDiagonal();
}

Vector Point::variances() const {
  if (blocks() == 1) return cov_factor.rowwise().squaredNorm();
  Vector all;
  for (Index k = 0; k < blocks(); ++k) all = joined(all, block(k).variances());
  return all;
}

double Point::divergence() const {
  if (form == CovarianceForm::point) return mean.squaredNorm() / 2;
  if (blocks() > 1) {
    double sum = 0;
    for (Index k = 0; k < blocks(); ++k) sum += block(k).divergence();
    return sum;
  }
  const double half_log_det =
      form == CovarianceForm::full ? log_abs_determinant(cov_factor) : cov_factor.array().abs().log().sum();
  return (cov_factor.squaredNorm() + mean.squaredNorm() - static_cast<double>(size())) / 2 - half_log_det;
}

Point Point::in_form(CovarianceForm wanted) const {
  if (wanted == form) return *this;
  Point result{wanted, mean, Matrix(size(), 0), theta};
  if (wanted == CovarianceForm::point) return result;
  constexpr double kNarrow = 1e-6;
  Vector sd = Vector::Constant(size(), kNarrow);
  if (form == CovarianceForm::diagonal) sd = cov_factor;
  if (form == CovarianceForm::full) sd = invert(cov_factor).colwise().norm().cwiseInverse();
  result.cov_factor = wanted == CovarianceForm::full ? Matrix(sd.asDiagonal()) : Matrix(sd);
  return result;
}

void ParameterBounds::append(const ParameterBounds& more) {
  lower = joined(lower, more.lower);
  upper = joined(upper, more.upper);
  scale = joined(scale, more.scale);
  local = more.local;
}

void ParameterBounds::append(Index count, double lowest, double highest, double typical_change) {
  append({Vector::Constant(count, lowest), Vector::Constant(count, highest), Vector::Constant(count, typical_change)});
}

}  // namespace lgm
