#pragma once

#include "model/gp/gram.hpp"
#include "model/latent.hpp"
#include "model/panel_sums.hpp"

namespace lgm {

/// A GP's part of theta: its constant mean, the kernel's parameters, then the inducing inputs, column by column.
struct GpShape {
  GpShape(const Options& options, const Schema& schema, Index count)
      : inputs(schema), kernel(options.kernel, inputs), inducing(count), jitter(options.jitter) {}

  [[nodiscard]] Index theta_size() const { return 1 + kernel.size + inducing * inputs.dimensions(); }
  template <class Theta>
  [[nodiscard]] auto kernel_part(Theta& theta) const {
    return entries(theta).subspan(1, kernel.size);
  }
  template <class Theta>
  [[nodiscard]] auto inducing_part(Theta& theta) const {
    using Mapped = std::conditional_t<std::is_const_v<Theta>, const Matrix, Matrix>;
    return Eigen::Map<Mapped>(theta.data() + 1 + kernel.size, inducing, inputs.dimensions());
  }

  Inputs inputs;
  Kernel kernel;
  Index inducing;
  double jitter;
};

/// LL' = k(Z, Z) + jitter I, with the jitter relative to the kernel's variance and grown tenfold until L exists.
struct InducingFactor {
  Vector theta;
  Matrix inverse;  ///< L^-1; empty if no jitter helps.
  double jitter;
};
InducingFactor factor_inducing(const GpShape& shape, const Vector& theta);

/// What a panel multiplies by.
template <class Real>
struct GpOperands {
  MatrixOf<Real> to_features;  ///< L^-T, or L^-T U if the pass is folded.
  VectorOf<Real> mean;
  VectorOf<Real> kernel_weights;  ///< L^-T m
  MatrixOf<Real> root;            ///< Upper triangular, for a pass without theta's gradient and for `joint`.
  MatrixOf<Real> excess_inverse;  ///< (V - I) L^-1, for theta's gradient.
  MatrixOf<Real> inverse;         ///< L^-1, for that gradient where the objective collapses.
};

/// With K = k(X, Z): the features are A = K L^-T, the conditional variance is k(x, x) - |a|^2, and the gradient
/// in K is g m'L^-1 + diag(lambda) A (V - I) L^-1 + diag(lambda - 2 d loss / d s) A L^-1.
///
/// The variance of f is k(x, x) - a'(I - V) a. A pass that needs no more is folded if I - V = UU' has a triangular
/// factor, as it has at the variational optimum of a log-concave likelihood: one product then gives AU.
class GpPass final : public LatentPass {
 public:
  GpPass(const GpShape& shape, const Query& query, Point point, std::shared_ptr<const InducingFactor> factor);
  [[nodiscard]] Index sum_count() const override { return layout_.size(); }
  [[nodiscard]] std::unique_ptr<Panel> make_panel() const override;
  bool try_single(double resolution) override;
  void finish(ConstSpan totals, Evaluation& out) const override;

 private:
  template <class Real>
  friend class GpPanel;
  friend class JointPanel;
  bool fold();
  void add_inducing_gradient(const Evaluation& at, Matrix lower_part, Gram<double>& gram, Vector& d_theta) const;
  void add_carried_values(const Vector& d_mean, Gram<double> gram, Vector& d_theta) const;

  const GpShape& shape_;
  Point point_;
  Matrix inducing_;
  std::shared_ptr<const InducingFactor> factor_;
  double carried_;
  Objective objective_;
  bool is_folded_ = false;
  Matrix excess_;  ///< V - I, for a pass with theta's gradient.
  GpOperands<double> operands_;
  std::optional<GpOperands<float>> single_;
  double single_error_ = 0;  ///< In a row's loss.

  Layout layout_;
  Part gradient_;
  Part curvature_;
  Part mean_curvature_;
  Part conditional_gap_;  ///< G - sum 2 (d loss / d s) aa', which is zero unless the objective collapses.
  Part theta_;
};

}  // namespace lgm
