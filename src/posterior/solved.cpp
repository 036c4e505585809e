// A stored q whose factor would cost too much.
#include "posterior/probed_inverse.hpp"
#include "posterior/sparse.hpp"

namespace lgm {
namespace {

class SolvedPosterior final : public Posterior {
 public:
  SolvedPosterior(Vector weights, SparseQ q) : Posterior(std::move(weights)), q_(std::move(q)) {
    constexpr Index kProbes = 32;
    inverse_ = ProbedInverse::of([this](const Matrix& vectors) { return q_.pattern.multiply(q_.precision, vectors); },
                                 q_.pattern.diagonal(q_.precision), q_.solved_starts, kProbes);
    if (!inverse_) throw std::runtime_error("the run's precision matrix is not positive definite.");
  }

  [[nodiscard]] Matrix deviations(const Normals& normals) const override {
    return inverse_.value().colored(normals(0, mean.size()));
  }
  [[nodiscard]] Matrix solve(const Matrix& vectors) const override { return inverse_.value().solve(vectors, 1e-6); }

  [[nodiscard]] Matrix covariances(std::span<const Design> functions) const override {
    const Index count = std::ssize(functions);
    Matrix out(functions[0].rows(), triangle_size(count));
    std::vector<Matrix> left;
    std::vector<Matrix> right;
    for (Index k = 0; k < count; ++k) {
      left.push_back(functions[k].times(inverse_.value().left));
      right.push_back(functions[k].times(inverse_.value().right));
      for (Index l = 0; l <= k; ++l)
        out.col(triangle_index(count, k, l)) =
            (left[k].cwiseProduct(right[l]) + left[l].cwiseProduct(right[k])).rowwise().sum() / 2;
      out.col(triangle_index(count, k, k)) = out.col(triangle_index(count, k, k)).cwiseMax(0);
    }
    return out;
  }

 private:
  SparseQ q_;
  std::optional<ProbedInverse> inverse_;
};

}  // namespace

std::shared_ptr<const Posterior> solved_posterior(Vector mean, const SparseQ& q) {
  return std::make_shared<SolvedPosterior>(std::move(mean), q);
}

}  // namespace lgm
