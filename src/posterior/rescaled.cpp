#include "core/linalg.hpp"
#include "posterior/posterior.hpp"

namespace lgm {
namespace {

/// With V_ff = LL', the first weights are Lz for standard normals z, and all the weights follow z by Z = L^-1 V_f. . A
/// new covariance C gives z the covariance S = L^-1 C L^-T, so V gains Z'(S - I)Z.
class RescaledPosterior final : public Posterior {
 public:
  RescaledPosterior(std::shared_ptr<const Posterior> q, const Matrix& covariance)
      : Posterior(q->mean), q_(std::move(q)) {
    const Matrix first = q_->solve(Matrix::Identity(covariance.rows(), mean.size()));
    const Matrix inverse = invert_lower(cholesky(first.leftCols(covariance.rows())).value());
    const Spectrum spectrum = symmetric_spectrum(congruence(inverse.transpose(), covariance));
    to_axes_ = inner_product(spectrum.vectors, inverse);
    along_axes_ = product(to_axes_, first);
    variances_ = spectrum.values.cwiseMax(0);
  }

  [[nodiscard]] Matrix deviations(const Normals& normals) const override {
    const Matrix own = q_->deviations(normals);
    const Vector stretches = variances_.array().sqrt() - 1;
    return own + product(outer_product(own.leftCols(to_axes_.cols()), to_axes_) * stretches.asDiagonal(), along_axes_);
  }

  [[nodiscard]] Matrix solve(const Matrix& vectors) const override {
    return q_->solve(vectors) + product(outer_product(vectors, along_axes_) * gains().asDiagonal(), along_axes_);
  }

  [[nodiscard]] Matrix covariances(std::span<const Design> functions) const override {
    Matrix out = q_->covariances(functions);
    add_covariances(functions, along_axes_, gains(), out);
    return out;
  }

 private:
  [[nodiscard]] Vector gains() const { return variances_.array() - 1; }

  std::shared_ptr<const Posterior> q_;
  // These three are for the principal axes of S.
  Matrix to_axes_;
  Matrix along_axes_;
  Vector variances_;
};

}  // namespace

std::shared_ptr<const Posterior> rescaled_posterior(std::shared_ptr<const Posterior> q, const Matrix& covariance) {
  return std::make_shared<RescaledPosterior>(std::move(q), covariance);
}

}  // namespace lgm
