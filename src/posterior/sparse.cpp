#include "posterior/sparse.hpp"

#include <mutex>
#include <numeric>

#include "cluster/memory.hpp"
#include "core/linalg.hpp"
#include "posterior/principal_block.hpp"

namespace lgm {
namespace {

/// a'Va from the selected inverse, unless that lacks a pair of the weights.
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

class SparsePosterior final : public Posterior {
 public:
  SparsePosterior(Vector weights, const SparseQ& q, Index dense);

  [[nodiscard]] Matrix deviations(const Normals& normals) const override;
  [[nodiscard]] Matrix solve(const Matrix& vectors) const override;
  [[nodiscard]] Matrix covariances(std::span<const Design> functions) const override;

 private:
  struct Workspace {
    std::vector<Index> indices;
    std::vector<double> values;
    std::vector<Vector> of_solves;
  };
  struct Coupling {
    Index row;
    Index column;
    double value;
  };

  /// The variance of the sum of these functions, in each row.
  [[nodiscard]] Vector variances(const std::vector<const Design*>& functions) const;
  /// The part of one row's variance that its sparse entries have among themselves.
  [[nodiscard]] double sparse_variance(const std::vector<const Design*>& functions, Index row, Workspace& work) const;

  std::vector<Index> factor_starts_;
  std::vector<Coupling> coupling_;  ///< The entries of P between the common weights and the others.
  std::vector<PrincipalBlock> blocks_;
  std::vector<Vector> inverses_;
  std::vector<Matrix> tails_;
  Matrix with_dense_;  ///< The rows of V for the dense columns.
  mutable std::mutex solving_;
};

}  // namespace

std::shared_ptr<const Posterior> sparse_posterior(Vector mean, const SparseQ& q, Index dense) {
  // A fit needs many factors, and a prediction only one. Its dense part has the weights before the largest grouping.
  constexpr Index kMostForOneFactor = 2000;
  if (!q.solved_starts.empty() && q.solved_starts.back() > kMostForOneFactor)
    return solved_posterior(std::move(mean), q);
  return std::make_shared<SparsePosterior>(std::move(mean), q, dense);
}

SparseQ SparseQ::spherical(Index size, double sd) {
  SparseQ q{{std::vector<Index>(size + 1), std::vector<Index>(size)}, Vector::Constant(size, 1 / square(sd))};
  std::iota(q.pattern.starts.begin(), q.pattern.starts.end(), 0);
  std::iota(q.pattern.columns.begin(), q.pattern.columns.end(), 0);
  return q;
}

Record SparseQ::save() const {
  Record record;
  record.set_indices("starts", pattern.starts, "start").set_indices("columns", pattern.columns, "entry");
  record.set_vector("values", precision, "entry");
  if (curvature.size() > 0) record.set_vector("curvature", curvature, "entry");
  if (!solved_starts.empty()) record.set_indices("solved_starts", solved_starts, "grouping");
  if (!factor_starts.empty()) record.set_indices("factor_starts", factor_starts, "factor");
  return record;
}

SparseQ SparseQ::load(const Record& record) {
  return {{record.indices("starts"), record.indices("columns")},
          record.vector("values"),
          record.has("curvature") ? Vector(record.vector("curvature")) : Vector(),
          record.indices("solved_starts"),
          record.indices("factor_starts")};
}

SparsePosterior::SparsePosterior(Vector weights, const SparseQ& q, Index dense)
    : Posterior(std::move(weights)), factor_starts_(q.factor_starts) {
  const std::vector<Index>& starts = q.factor_starts;
  const Index common = starts.empty() ? q.pattern.order() : starts[0];
  q.pattern.each([&](Index row, Index column, Index at) {
    if (row >= common && column < common) coupling_.push_back({row, column, q.precision[at]});
  });
  blocks_.emplace_back(q.pattern, common, Part(), 1 - static_cast<double>(starts.size()));
  for (std::size_t k = 0; k < starts.size(); ++k)
    blocks_.emplace_back(q.pattern, common,
                         Part{starts[k], (k + 1 < starts.size() ? starts[k + 1] : q.pattern.order()) - starts[k]}, 1);
  for (PrincipalBlock& block : blocks_) {
    memory_budget().require(2.0 * sizeof(double) * static_cast<double>(block.cholesky().factor().value_count()),
                            "the factor of the posterior", "Use fewer ranks on each machine, with more --threads.");
    if (!block.factorize(q.precision)) throw std::runtime_error("the run's precision matrix is not positive definite.");
    if (dense == mean.size()) continue;
    inverses_.push_back(block.cholesky().factor().selected_inverse());
    tails_.push_back(block.cholesky().factor().tail_inverse());
  }
  if (dense > 0) with_dense_ = solve(Matrix::Identity(dense, mean.size()));
}

double SparsePosterior::sparse_variance(const std::vector<const Design*>& functions, Index row, Workspace& work) const {
  work.of_solves.resize(blocks_.size());
  double sum = 0;
  for (std::size_t k = 0; k < inverses_.size(); ++k) {
    work.indices.clear();
    work.values.clear();
    for (const Design* each : functions) {
      for (Index at = each->starts[row]; at < each->starts[row + 1]; ++at) {
        if (blocks_[k].index_of(each->weights[at]) < 0) continue;
        work.indices.push_back(blocks_[k].index_of(each->weights[at]));
        work.values.push_back(each->values[at]);
      }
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
  return sum;
}

Vector SparsePosterior::variances(const std::vector<const Design*>& functions) const {
  Vector out(functions[0]->rows());
  Workspace work;
  for (Index i = 0; i < out.size(); ++i) out[i] = sparse_variance(functions, i, work);
  if (with_dense_.size() == 0) return out;
  // For the dense part d and the sparse part s of a row, the rest is d'(V d + 2 V s).
  Design sum = Design::of(Matrix::Zero(out.size(), with_dense_.rows()));
  Matrix spread = sum.dense;
  for (const Design* each : functions) {
    sum.dense += each->dense;
    spread += 2 * Design{Matrix(out.size(), 0), each->starts, each->weights, each->values}.times(with_dense_);
  }
  return out + sum.dense.cwiseProduct(spread + sum.times(with_dense_)).rowwise().sum();
}

/// cov(a, b) = (var(a + b) - var(a) - var(b)) / 2
Matrix SparsePosterior::covariances(std::span<const Design> functions) const {
  const Index count = std::ssize(functions);
  Matrix out(functions[0].rows(), triangle_size(count));
  const auto pair = [&](Index k, Index l) { return out.col(triangle_index(count, k, l)); };
  for (Index k = 0; k < count; ++k) {
    pair(k, k) = variances({&functions[k]}).cwiseMax(0);
    for (Index l = 0; l < k; ++l)
      pair(k, l) = (variances({&functions[k], &functions[l]}) - pair(k, k) - pair(l, l)) / 2;
  }
  return out;
}

/// Each independent set comes from its own block. The common weights c then follow from the others u, with the mean
/// -P_cc^-1 P_cu u and the precision P_cc.
Matrix SparsePosterior::deviations(const Normals& normals) const {
  const Index common = factor_starts_.empty() ? mean.size() : factor_starts_[0];
  Matrix out = blocks_[0].cholesky().factor().colored(normals(0, common));
  out.conservativeResize(Eigen::NoChange, mean.size());
  for (Index k = 1; k < std::ssize(blocks_); ++k) {
    const SparseCholesky& block = blocks_[k].cholesky();
    const Index own = block.pattern().order() - common;
    out.middleCols(factor_starts_[k - 1], own) =
        block.factor().colored(normals(k * mean.size(), common + own)).rightCols(own);
  }
  if (coupling_.empty()) return out;
  Matrix pull = Matrix::Zero(out.rows(), common);
  for (const Coupling& entry : coupling_) pull.col(entry.column) += entry.value * out.col(entry.row);
  out.leftCols(common) -= blocks_[0].cholesky().solve(pull);
  return out;
}

Matrix SparsePosterior::solve(const Matrix& vectors) const {
  // A solve uses the workspace of its factor.
  const std::scoped_lock lock(solving_);
  Matrix out = Matrix::Zero(vectors.rows(), mean.size());
  for (const PrincipalBlock& block : blocks_) block.add_solution(vectors, out);
  return out;
}

}  // namespace lgm
