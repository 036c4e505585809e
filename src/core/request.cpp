#include "core/request.hpp"

#include <cmath>

#include "core/bytes.hpp"

namespace lgm {

std::string Request::pack() const {
  std::string bytes;
  put(bytes, query);
  return bytes + point.save().set_group("derived", derived).pack();
}

Request Request::unpack(std::string_view bytes) {
  const auto query = take<Query>(bytes);
  const Record record = Record::unpack(bytes);
  return {query, Point::load(record), record.group("derived")};
}

bool Evaluation::is_finite() const {
  return std::isfinite(loss + gradient.sum() + curvature.sum() + mean_curvature.sum() + theta_gradient.sum());
}

Record Evaluation::save() const {
  Record record;
  record.set("loss", loss).set("rows", rows).set_vector("gradient", gradient).set_matrix("curvature", curvature);
  record.set_matrix("mean_curvature", mean_curvature).set_vector("theta_gradient", theta_gradient);
  return record.set("rounding", rounding);
}

Evaluation Evaluation::load(const Record& record) {
  return {record.number("loss"),
          record.number("rows"),
          record.vector("gradient"),
          record.matrix("curvature"),
          record.matrix("mean_curvature"),
          record.vector("theta_gradient"),
          Risks{},
          record.number("rounding")};
}

}  // namespace lgm
