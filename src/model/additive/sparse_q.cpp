#include "model/additive/sparse_q.hpp"

#include <stdexcept>

#include "cluster/memory.hpp"

namespace lgm {
namespace {

Array index_array(const std::vector<Index>& indices, const std::string& dimension) {
  Array array{Matrix(indices.size(), 1), {dimension}, true};
  std::ranges::copy(indices, array.values.data());
  return array;
}

std::vector<Index> load_indices(const Record& record, const std::string& name) {
  const auto values = record.vector(name);
  return {values.data(), values.data() + values.size()};
}

/// a'Va from the selected inverse. It is nothing if that lacks a pair of the weights.
std::optional<double> quadratic_on_pattern(const Supernodes& factor, const Vector& inverse,
                                           std::span<const Index> indices, ConstSpan values) {
  double sum = 0;
  for (std::size_t a = 0; a < indices.size(); ++a) {
    for (std::size_t b = 0; b <= a; ++b) {
      const Index place = factor.place(indices[a], indices[b]);
      if (place < 0) return std::nullopt;
      sum += (a == b ? 1 : 2) * values[a] * values[b] * inverse[place];
    }
  }
  return sum;
}

}  // namespace

Record SparseQ::save() const {
  Record record;
  record.set("starts", index_array(pattern.starts, "start")).set("columns", index_array(pattern.columns, "entry"));
  record.set_vector("values", precision, "entry");
  if (curvature.size() > 0) record.set_vector("curvature", curvature, "entry");
  if (!factor_starts.empty()) record.set("factor_starts", index_array(factor_starts, "factor"));
  return record;
}

SparseQ SparseQ::load(const Record& record) {
  return {{load_indices(record, "starts"), load_indices(record, "columns")},
          record.vector("values"),
          record.has("curvature") ? Vector(record.vector("curvature")) : Vector(),
          record.has("factor_starts") ? load_indices(record, "factor_starts") : std::vector<Index>()};
}

SparseCovariance::SparseCovariance(const SparseQ& q) {
  const std::vector<Index>& starts = q.factor_starts;
  const Index common = starts.empty() ? q.pattern.order() : starts[0];
  blocks_.emplace_back(q.pattern, common, Part(), 1 - static_cast<double>(starts.size()));
  for (std::size_t k = 0; k < starts.size(); ++k)
    blocks_.emplace_back(q.pattern, common,
                         Part{starts[k], (k + 1 < starts.size() ? starts[k + 1] : q.pattern.order()) - starts[k]}, 1);
  for (PrincipalBlock& block : blocks_) {
    memory_budget().require(2.0 * sizeof(double) * static_cast<double>(block.cholesky().factor().value_count()),
                            "the factor of the posterior", "Use fewer ranks on each machine, with more --threads.");
    if (!block.factorize(q.precision)) throw std::runtime_error("the run's precision matrix is not positive definite.");
    inverses_.push_back(block.cholesky().factor().selected_inverse());
  }
}

double SparseCovariance::variance(std::span<const Index> weights, ConstSpan values, Workspace& work) const {
  work.of_solves.resize(blocks_.size());
  double sum = 0;
  for (std::size_t k = 0; k < blocks_.size(); ++k) {
    work.indices.clear();
    work.values.clear();
    for (std::size_t a = 0; a < weights.size(); ++a) {
      if (blocks_[k].index_of(weights[a]) < 0) continue;
      work.indices.push_back(blocks_[k].index_of(weights[a]));
      work.values.push_back(values[a]);
    }
    const Supernodes& factor = blocks_[k].cholesky().factor();
    const std::optional<double> found = quadratic_on_pattern(factor, inverses_[k], work.indices, work.values);
    sum += blocks_[k].multiple() *
           (found ? *found : factor.inverse_quadratic(work.indices, work.values, work.of_solves[k]));
  }
  return std::max(sum, 0.0);
}

}  // namespace lgm
