// A stored q whose factor would cost too much.
#include <mutex>
#include "core/linalg.hpp"
#include "core/random.hpp"
#include "posterior/probed_inverse.hpp"
#include "posterior/sparse.hpp"

namespace lgm {
namespace {

class SolvedPosterior final : public Posterior {
 public:
  SolvedPosterior(Vector weights, SparseQ q) : Posterior(std::move(weights)), q_(std::move(q)) {
    inverse_ = ProbedInverse::of([this](const Matrix& vectors) { return q_.pattern.multiply(q_.precision, vectors); },
                                 q_.pattern.diagonal(q_.precision), q_.solved_starts, 0);
    if (!inverse_) throw std::runtime_error("the run's precision matrix is not positive definite.");
  }

  [[nodiscard]] Matrix deviations(const Normals& normals) const override {
    return inverse_.value().colored(normals(0, mean.size()));
  }
  [[nodiscard]] Matrix solve(const Matrix& vectors) const override { return inverse_.value().solve(vectors, 1e-6); }

  /// Given the common weights, a row's large weights S have the covariance P_SS^-1 + E[cc'], where c is their mean
  /// given all the others. Only that last part is estimated from draws (Siden, Lindgren, Bolin and Villani 2018).
  [[nodiscard]] Matrix covariances(std::span<const Design> functions) const override {
    std::call_once(has_drawn_, [this] { draw(); });
    const Index count = std::ssize(functions);
    std::vector<Matrix> of_common;
    for (const Design& each : functions) of_common.push_back(each.times(inverse_.value().of_common()));
    Matrix out(functions[0].rows(), triangle_size(count));
    for (Index i = 0; i < out.rows(); ++i) {
      const auto [weights, entries] = large_entries(functions, i);
      const Matrix solved =
          weights.empty() ? entries : Matrix(invert(block_of_precision(weights)).lazyProduct(entries));
      const Matrix means = draws_(Eigen::indexing::all, weights).lazyProduct(entries) -
                           pulls_(Eigen::indexing::all, weights).lazyProduct(solved);
      for (Index k = 0; k < count; ++k) {
        for (Index l = 0; l <= k; ++l)
          out(i, triangle_index(count, k, l)) = of_common[k].row(i).dot(of_common[l].row(i)) +
                                                entries.col(k).dot(solved.col(l)) +
                                                means.col(k).dot(means.col(l)) / kDraws;
      }
    }
    return out;
  }

 private:
  static constexpr Index kDraws = 64;

  void draw() const {
    const Random random(0, Purpose::probes);
    Matrix signs = Matrix::Zero(kDraws, mean.size());
    for (Index j = q_.solved_starts[0]; j < mean.size(); ++j) {
      const std::uint64_t bits = random.bits(j);
      for (Index k = 0; k < kDraws; ++k) signs(k, j) = (bits >> k & 1) != 0 ? 1 : -1;
    }
    draws_ = inverse_.value().colored(signs);
    pulls_ = q_.pattern.multiply(q_.precision, draws_);
  }

  /// A row's large weights, and a column of its entries on them for each function.
  [[nodiscard]] std::pair<std::vector<Index>, Matrix> large_entries(std::span<const Design> functions, Index i) const {
    std::vector<Index> weights;
    for (const Design& each : functions) {
      for (const Index weight : each.weights_of(i, 0)) {
        if (weight >= q_.solved_starts[0] && !contains(weights, weight)) weights.push_back(weight);
      }
    }
    Matrix entries = Matrix::Zero(std::ssize(weights), std::ssize(functions));
    for (Index k = 0; k < entries.cols(); ++k) {
      for (Index at = functions[k].starts[i]; at < functions[k].starts[i + 1]; ++at) {
        const Index place = std::ranges::find(weights, functions[k].weights[at]) - weights.begin();
        if (place < entries.rows()) entries(place, k) += functions[k].values[at];
      }
    }
    return {std::move(weights), std::move(entries)};
  }

  [[nodiscard]] Matrix block_of_precision(const std::vector<Index>& weights) const {
    return Matrix::NullaryExpr(std::ssize(weights), std::ssize(weights), [&](Index a, Index b) {
      const auto [column, row] = std::minmax(weights[a], weights[b]);
      const Index at = q_.pattern.place(row, column);
      return q_.pattern.columns[at] == column ? q_.precision[at] : 0;
    });
  }

  SparseQ q_;
  std::optional<ProbedInverse> inverse_;
  mutable std::once_flag has_drawn_;
  mutable Matrix draws_;  ///< Of the large weights, given the common ones.
  mutable Matrix pulls_;  ///< P times those.
};

}  // namespace

std::shared_ptr<const Posterior> solved_posterior(Vector mean, const SparseQ& q) {
  return std::make_shared<SolvedPosterior>(std::move(mean), q);
}

}  // namespace lgm
