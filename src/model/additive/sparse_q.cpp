#include "model/additive/sparse_q.hpp"

#include <map>
#include <numeric>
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

SparseQ SparseQ::spherical(Index size, double sd) {
  SparseQ q{{std::vector<Index>(size + 1), std::vector<Index>(size)}, Vector::Constant(size, 1 / square(sd))};
  std::iota(q.pattern.starts.begin(), q.pattern.starts.end(), 0);
  std::iota(q.pattern.columns.begin(), q.pattern.columns.end(), 0);
  return q;
}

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

SparseCovariance::SparseCovariance(const SparseQ& q) : order_(q.pattern.order()), factor_starts_(q.factor_starts) {
  const std::vector<Index>& starts = q.factor_starts;
  const Index common = starts.empty() ? q.pattern.order() : starts[0];
  q.pattern.each([&](Index row, Index column, Index at) {
    if (row >= common && column < common) coupling_.push_back(PenaltyEntry::at(row, column, 0, q.precision[at]));
  });
  blocks_.emplace_back(q.pattern, common, Part(), 1 - static_cast<double>(starts.size()));
  for (std::size_t k = 0; k < starts.size(); ++k)
    blocks_.emplace_back(q.pattern, common,
                         Part{starts[k], (k + 1 < starts.size() ? starts[k + 1] : q.pattern.order()) - starts[k]}, 1);
  for (PrincipalBlock& block : blocks_) {
    memory_budget().require(2.0 * sizeof(double) * static_cast<double>(block.cholesky().factor().value_count()),
                            "the factor of the posterior", "Use fewer ranks on each machine, with more --threads.");
    if (!block.factorize(q.precision)) throw std::runtime_error("the run's precision matrix is not positive definite.");
    inverses_.push_back(block.cholesky().factor().selected_inverse());
    tails_.push_back(block.cholesky().factor().tail_inverse());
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
    // A row with many weights finds them sooner in a dense inverse than by searching the pattern for each pair.
    constexpr std::size_t kMostSearched = 32;
    const bool is_dense =
        work.indices.size() > kMostSearched && tails_[k].rows() == blocks_[k].cholesky().pattern().order();
    const std::optional<double> found =
        is_dense ? std::nullopt : quadratic_on_pattern(factor, inverses_[k], work.indices, work.values);
    sum += blocks_[k].multiple() *
           (found ? *found : factor.inverse_quadratic(tails_[k], work.indices, work.values, work.of_solves[k]));
  }
  return std::max(sum, 0.0);
}

/// Each independent set comes from its own block. The common weights c then follow from the others u, with the mean
/// -P_cc^-1 P_cu u and the precision P_cc.
Matrix SparseCovariance::draws(const Normals& normals) const {
  const Index common = factor_starts_.empty() ? order_ : factor_starts_[0];
  Matrix out = blocks_[0].cholesky().factor().colored(normals(0, common));
  out.conservativeResize(Eigen::NoChange, order_);
  for (Index k = 1; k < std::ssize(blocks_); ++k) {
    const SparseCholesky& block = blocks_[k].cholesky();
    const Index own = block.pattern().order() - common;
    out.middleCols(factor_starts_[k - 1], own) =
        block.factor().colored(normals(k * order_, common + own)).rightCols(own);
  }
  if (coupling_.empty()) return out;
  Matrix pull = Matrix::Zero(out.rows(), common);
  for (const PenaltyEntry& entry : coupling_) pull.col(entry.column) += entry.value * out.col(entry.row);
  out.leftCols(common) -= blocks_[0].cholesky().solve(pull);
  return out;
}

Matrix SparseCovariance::times(const Matrix& vectors) const {
  // A solve uses the workspace of its factor.
  const std::scoped_lock lock(solving_);
  Matrix out = Matrix::Zero(vectors.rows(), order_);
  for (const PrincipalBlock& block : blocks_) block.add_solution(vectors, out);
  return out;
}

Matrix SparseCovariance::covariances(std::span<const RowEntries> functions, const Vector& shares) const {
  const RowEntries& found = functions[0];
  Vector out(found.values.rows() / shares.size());
  Workspace work;
  for (Index g = 0; g < out.size(); ++g) {
    std::map<Index, double> sum;
    for (Index r = 0, i = g * shares.size(); r < shares.size(); ++r, ++i) {
      for (Index slot = 0; slot < found.values.cols(); ++slot) {
        if (found.values(i, slot) != 0) sum[found.weights(i, slot)] += shares[r] * found.values(i, slot);
      }
    }
    std::vector<Index> weights;
    std::vector<double> values;
    for (const auto& [weight, value] : sum) {
      weights.push_back(weight);
      values.push_back(value);
    }
    out[g] = variance(weights, values, work);
  }
  return out;
}

}  // namespace lgm
