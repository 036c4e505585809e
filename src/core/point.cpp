#include "core/point.hpp"

#include "core/linalg.hpp"

namespace lgm {

Family family_named(const std::string& name) {
  if (name == "full") return Family::full;
  return name == "diagonal" ? Family::diagonal : Family::point;
}

Matrix Point::covariance() const { return family == Family::full ? outer_square(root) : variances().asDiagonal(); }

Vector Point::variances() const { return root.rowwise().squaredNorm(); }

double Point::divergence() const {
  if (family == Family::point) return mean.squaredNorm() / 2;
  const double half_log_det = family == Family::full ? log_abs_determinant(root) : root.array().abs().log().sum();
  return (root.squaredNorm() + mean.squaredNorm() - static_cast<double>(size())) / 2 - half_log_det;
}

Point Point::in_family(Family wanted) const {
  if (wanted == family) return *this;
  Point result{wanted, mean, Matrix(size(), 0), theta};
  if (wanted == Family::point) return result;
  constexpr double kNarrow = 1e-6;
  Vector sd = Vector::Constant(size(), kNarrow);
  if (family == Family::diagonal) sd = root;
  if (family == Family::full) sd = invert(root).colwise().norm().cwiseInverse();
  result.root = wanted == Family::full ? Matrix(sd.asDiagonal()) : Matrix(sd);
  return result;
}

Record Point::save() const {
  Record record;
  record.set("family", static_cast<Index>(family)).set_vector("mean", mean);
  record.set_matrix("root", root).set_vector("theta", theta);
  return record;
}

Point Point::load(const Record& record) {
  return {static_cast<Family>(record.integer("family")), record.vector("mean"), record.matrix("root"),
          record.vector("theta")};
}

void Freedom::append(const Freedom& more) {
  lower = joined(lower, more.lower);
  upper = joined(upper, more.upper);
  scale = joined(scale, more.scale);
  local = more.local;
}

void Freedom::append(Index count, double lowest, double highest, double typical_change) {
  append({Vector::Constant(count, lowest), Vector::Constant(count, highest), Vector::Constant(count, typical_change)});
}

}  // namespace lgm
