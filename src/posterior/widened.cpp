#include "core/linalg.hpp"
#include "posterior/posterior.hpp"

namespace lgm {
namespace {

class WidenedPosterior final : public Posterior {
 public:
  WidenedPosterior(std::shared_ptr<const Posterior> q, Matrix spread)
      : Posterior(q->mean), q_(std::move(q)), spread_(std::move(spread)) {}

  [[nodiscard]] Matrix deviations(const Normals& normals) const override {
    constexpr Index kUnusedNormals = Index{1} << 40;
    return q_->deviations(normals) + product(normals(kUnusedNormals, spread_.rows()), spread_);
  }

  [[nodiscard]] Matrix solve(const Matrix& vectors) const override {
    return q_->solve(vectors) + product(outer_product(vectors, spread_), spread_);
  }

  [[nodiscard]] Matrix covariances(std::span<const Design> functions) const override {
    Matrix out = q_->covariances(functions);
    add_covariances(functions, spread_, Vector::Ones(spread_.rows()), out);
    return out;
  }

 private:
  std::shared_ptr<const Posterior> q_;
  Matrix spread_;
};

}  // namespace

void add_covariances(std::span<const Design> functions, const Matrix& directions, const Vector& multiples,
                     Matrix& out) {
  const Index count = std::ssize(functions);
  std::vector<Matrix> roots;
  for (Index k = 0; k < count; ++k) {
    roots.push_back(functions[k].times(directions));
    const Matrix scaled = roots[k] * multiples.asDiagonal();
    for (Index l = 0; l <= k; ++l)
      out.col(triangle_index(count, k, l)) += scaled.cwiseProduct(roots[l]).rowwise().sum();
  }
}

std::shared_ptr<const Posterior> widened_posterior(std::shared_ptr<const Posterior> q, Matrix spread) {
  if (spread.size() == 0) return q;
  return std::make_shared<WidenedPosterior>(std::move(q), std::move(spread));
}

}  // namespace lgm
