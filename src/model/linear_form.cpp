#include "model/linear_form.hpp"

namespace lgm {

std::vector<Design> LinearForm::designs(const Rows& rows) const {
  std::vector<Design> all;
  for (Index k = 0; k < (is_independent() ? 1 : functions); ++k) all.push_back(design(rows, k));
  return all;
}

VectorMarginals LinearForm::marginals(std::span<const Design> rows, double constant_times) const {
  const Index count = rows[0].rows();
  VectorMarginals out{Matrix(count, functions),
                      is_independent() ? Matrix(count, functions) : blocks[0]->covariances(rows)};
  for (Index k = 0; k < functions; ++k) {
    out.means.col(k) = rows[is_independent() ? 0 : k].times_vector(blocks[is_independent() ? k : 0]->mean);
    if (is_independent()) out.covariances.col(k) = blocks[k]->covariances(rows);
  }
  out.means.col(0).array() += constant * constant_times;
  return out;
}

}  // namespace lgm
