#include "core/linalg.hpp"
#include "posterior/posterior.hpp"

namespace lgm {
namespace {

class DensePosterior final : public Posterior {
 public:
  DensePosterior(Vector weights, const Matrix& factor) : Posterior(std::move(weights)), root_(transposed(factor)) {}

  [[nodiscard]] Matrix deviations(const Normals& normals) const override {
    const Matrix z = normals(0, mean.size());
    return is_diagonal() ? z * root_.row(0).asDiagonal() : product(z, root_);
  }

  [[nodiscard]] Matrix solve(const Matrix& vectors) const override {
    if (is_diagonal()) return vectors * root_.row(0).cwiseAbs2().asDiagonal();
    return product(outer_product(vectors, root_), root_);
  }

  [[nodiscard]] Matrix covariances(std::span<const Design> functions) const override {
    const Index count = std::ssize(functions);
    Matrix out = Matrix::Zero(functions[0].rows(), triangle_size(count));
    std::vector<Matrix> roots;
    for (Index k = 0; k < count; ++k) {
      if (is_diagonal()) {
        out.col(triangle_index(count, k, k)) = functions[k].squared().times(root_.cwiseAbs2());
        continue;
      }
      roots.push_back(functions[k].times(root_));
      for (Index l = 0; l <= k; ++l)
        out.col(triangle_index(count, k, l)) = roots[k].cwiseProduct(roots[l]).rowwise().sum();
    }
    return out;
  }

 private:
  [[nodiscard]] bool is_diagonal() const { return root_.rows() == 1; }

  Matrix root_;  ///< R'
};

}  // namespace

std::shared_ptr<const Posterior> dense_posterior(Vector mean, const Matrix& factor) {
  return std::make_shared<DensePosterior>(std::move(mean), factor);
}

}  // namespace lgm
