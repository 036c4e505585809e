#include "posterior/sparse.hpp"

#include <mutex>
#include <numeric>

#include "cluster/memory.hpp"
#include "core/linalg.hpp"
#include "posterior/principal_block.hpp"
#include "posterior/sparse_variances.hpp"

namespace lgm {
namespace {

class SparsePosterior final : public Posterior {
 public:
  SparsePosterior(Vector weights, const SparseQ& q, Index dense, const Matrix& points);

  [[nodiscard]] Matrix deviations(const Normals& normals) const override;
  [[nodiscard]] Matrix solve(const Matrix& vectors) const override;
  [[nodiscard]] Matrix covariances(std::span<const Design> functions) const override;

 private:
  struct Coupling {
    Index row;
    Index column;
    double value;
  };

  /// The variance of the sum of these functions, in each row.
  [[nodiscard]] Vector variances(const std::vector<const Design*>& functions) const;
  /// The part of it that their sparse entries have among themselves.
  [[nodiscard]] Vector sparse_variances(const std::vector<const Design*>& functions) const;

  std::vector<Index> factor_starts_;
  std::vector<Coupling> coupling_;  ///< The entries of P between the common weights and the others.
  std::vector<PrincipalBlock> blocks_;
  Matrix with_dense_;  ///< The rows of V for the dense columns.
  /// One for each block. They cost twice the factor, and solves and draws do not need them.
  mutable std::vector<SparseVariances> inverses_;
  mutable std::mutex inverting_;
};

}  // namespace

std::shared_ptr<const Posterior> sparse_posterior(Vector mean, const SparseQ& q, Index dense, const Matrix& points) {
  if (q.factor_starts.empty() && !q.solved_starts.empty() && q.solved_starts.back() > kMostSharedForOneFactor)
    return solved_posterior(std::move(mean), q);
  return std::make_shared<SparsePosterior>(std::move(mean), q, dense, points);
}

SparseQ SparseQ::spherical(Index size, double sd) {
  SparseQ q{{std::vector<Index>(size + 1), std::vector<Index>(size)}, Vector::Constant(size, 1 / square(sd))};
  std::iota(q.pattern.starts.begin(), q.pattern.starts.end(), 0);
  std::iota(q.pattern.columns.begin(), q.pattern.columns.end(), 0);
  return q;
}

Record SparseQ::save() const {
  Record record;
  record.set_indices("starts", pattern.starts, "start");
  if (pattern.size() > 0)
    record.set_indices("columns", pattern.columns, "entry").set_vector("values", precision, "entry");
  if (curvature.size() > 0) record.set_vector("curvature", curvature, "entry");
  if (!solved_starts.empty()) record.set_indices("solved_starts", solved_starts, "grouping");
  if (!factor_starts.empty()) record.set_indices("factor_starts", factor_starts, "factor");
  for (const KroneckerBlock& block : products)
    record.set_group("product" + std::to_string(record.groups().size() + 1), block.save());
  return record;
}

SparseQ SparseQ::load(const Record& record) {
  KroneckerBlocks products;
  for (const auto& [name, group] : record.groups()) products.push_back(KroneckerBlock::load(group));
  return {{record.indices("starts"), record.indices("columns")},
          record.vector("values"),
          record.has("curvature") ? Vector(record.vector("curvature")) : Vector(),
          record.indices("solved_starts"),
          record.indices("factor_starts"),
          std::move(products)};
}

void SparseQ::set_entries(Record& record, const std::string& name, Slabs entries) {
  entries.dimensions = {"entry"};
  entries.whole_numbers = name == "columns";
  record.set(name, std::move(entries));
}

Record SparseQ::outline(Record record) {
  for (const char* name : kEntryArrays) record.erase(name);
  return record;
}

Record SparseQ::held(Record record) {
  // A user of the whole has these arrays, a message with them, and their SparseQ.
  constexpr double kBytesToUseEntry = 80;
  memory_budget().require(kBytesToUseEntry * static_cast<double>(record.slabs("values").shape[0]),
                          "scoring rows with the posterior's precision", "Use a machine with more memory.");
  for (const char* name : kEntryArrays) {
    if (!record.has(name) || std::holds_alternative<Array>(*record.values().at(name))) continue;
    const Slabs slabs = record.slabs(name);
    Array array{Matrix(slabs.shape[0], 1), slabs.dimensions, slabs.whole_numbers};
    slabs.each([&](Index first, const std::vector<double>& some) { std::ranges::copy(some, &array.values(first)); });
    record.set(name, std::move(array));
  }
  return record;
}

Record SparseQ::renamed(const Record& record) {
  Record out = load(outline(record).set_vector("values", {})).save();
  for (const char* name : kEntryArrays) {
    if (record.has(name)) set_entries(out, name, record.slabs(name));
  }
  return out;
}

SparsePosterior::SparsePosterior(Vector weights, const SparseQ& q, Index dense, const Matrix& points)
    : Posterior(std::move(weights)), factor_starts_(q.factor_starts) {
  const std::vector<Index>& starts = q.factor_starts;
  const Index common = starts.empty() ? q.pattern.order() : starts[0];
  q.pattern.each([&](Index row, Index column, Index at) {
    if (row >= common && column < common) coupling_.push_back({row, column, q.precision[at]});
  });
  blocks_.emplace_back(q.pattern, q.products, common, Part(), 1 - static_cast<double>(starts.size()),
                       starts.empty() ? points : Matrix());
  for (std::size_t k = 0; k < starts.size(); ++k)
    blocks_.emplace_back(q.pattern, q.products, common,
                         Part{starts[k], (k + 1 < starts.size() ? starts[k + 1] : q.pattern.order()) - starts[k]}, 1);
  for (PrincipalBlock& block : blocks_) {
    memory_budget().require(2.0 * sizeof(double) * static_cast<double>(block.cholesky().factor().value_count()),
                            "the factor of the posterior", "Use fewer ranks on each machine, with more --threads.");
    // The fit found a factor in another order. If a noise has vanished, rounding may deny this one.
    bool has_factor = block.factorize(q.precision, q.products);
    for (double ridge = 1e-15; !has_factor && ridge < 1e-10; ridge *= 10)
      has_factor = block.factorize(q.pattern.with_ridge(q.precision, ridge), q.products);
    if (!has_factor) throw std::runtime_error("the run's precision matrix is not positive definite.");
  }
  if (dense > 0) with_dense_ = solve(Matrix::Identity(dense, mean.size()));
}

Vector SparsePosterior::sparse_variances(const std::vector<const Design*>& functions) const {
  Vector sum = Vector::Zero(functions[0]->rows());
  if (with_dense_.rows() == mean.size()) return sum;
  {
    const std::scoped_lock lock(inverting_);
    while (inverses_.size() < blocks_.size()) inverses_.emplace_back(blocks_[inverses_.size()].cholesky().factor());
  }
  for (std::size_t k = 0; k < blocks_.size(); ++k) {
    sum += blocks_[k].multiple() * inverses_[k].of(sum.size(), [&](Index i, SparseVariances::Row& row) {
      for (const Design* each : functions) {
        for (Index at = each->starts[i]; at < each->starts[i + 1]; ++at) {
          if (blocks_[k].index_of(each->weights[at]) < 0) continue;
          row.indices.push_back(blocks_[k].index_of(each->weights[at]));
          row.values.push_back(each->values[at]);
        }
      }
    });
  }
  return sum;
}

Vector SparsePosterior::variances(const std::vector<const Design*>& functions) const {
  Vector out = sparse_variances(functions);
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
  Matrix out = Matrix::Zero(vectors.rows(), mean.size());
  for (const PrincipalBlock& block : blocks_) block.add_solution(vectors, out);
  return out;
}

}  // namespace lgm
