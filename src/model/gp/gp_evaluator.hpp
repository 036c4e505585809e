#pragma once

#include "model/gp/gram.hpp"
#include "model/latent.hpp"
#include "model/panel_sums.hpp"

namespace lgm {

/// The parts of a GP that training does not change: its inputs, its kernel, and the blocks of its part of theta.
struct GpShape {
  GpShape(const Spec& spec, const Schema& schema, const Record& structure)
      : inputs(schema),
        kernel(spec.gp.kernel, inputs),
        inducing(structure.integer("inducing")),
        jitter(structure.has("jitter") ? structure.number("jitter") : spec.gp.jitter),
        covers_inputs(structure.has("covers_inputs")),
        is_exact(structure.has("is_exact")),
        functions(function_count(spec, schema)) {}

  [[nodiscard]] Index theta_size() const { return layout.size(); }
  /// The constant mean of f.
  template <class Theta>
  [[nodiscard]] auto& mean_part(Theta& theta) const {
    return mean_block.of(entries(theta))[0];
  }
  template <class Theta>
  [[nodiscard]] auto kernel_part(Theta& theta) const {
    return kernel_block.of(entries(theta));
  }
  /// The inducing inputs, one to a row.
  template <class Theta>
  [[nodiscard]] auto inducing_part(Theta& theta) const {
    using Mapped = std::conditional_t<std::is_const_v<Theta>, const Matrix, Matrix>;
    return Eigen::Map<Mapped>(theta.data() + inducing_block.first, inducing, inputs.dimensions());
  }

  Inputs inputs;
  Kernel kernel;
  Index inducing;
  double jitter;
  bool covers_inputs;  ///< Whether the inducing inputs are all the distinct inputs, and so stay fixed.
  bool is_exact;       ///< Whether, besides, ExactGp gives the objective under which theta is learned.
  /// Several functions share the kernel and the inducing inputs. Each has a block of q, and only the first a mean.
  Index functions;
  Layout layout;
  Part mean_block = layout.add(true, 1);
  Part kernel_block = layout.add(true, kernel.size);
  Part inducing_block = layout.add(true, inducing* inputs.dimensions());
};

/// LL' = k(Z, Z) + jitter I, with the jitter relative to the kernel's variance and grown tenfold until L exists.
struct InducingFactor {
  Vector theta;
  Matrix inverse;  ///< L^-1; empty if no jitter helps.
  double jitter;
};
InducingFactor factor_inducing(const GpShape& shape, const Vector& theta);

/// A square matrix times each function's part of a vector, as columns.
template <class Square>
Matrix times_each(const Square& square, const Vector& parts) {
  Matrix out(square.rows(), parts.size() / square.rows());
  for (Index k = 0; k < out.cols(); ++k) out.col(k).noalias() = square * parts.segment(k * out.rows(), out.rows());
  return out;
}

/// The matrices by which a panel multiplies its kernel matrix. InducingFactor defines L, and GpEvaluator U. With
/// several functions, all but the first and the last have a block for each.
template <class Real>
struct GpOperands {
  MatrixOf<Real> to_features;  ///< L^-T, or L^-T U if the pass is folded.
  VectorOf<Real> mean;
  VectorOf<Real> kernel_weights;  ///< L^-T m
  MatrixOf<Real> cov_factor;      ///< Upper triangular, for a pass without theta's gradient and for `joint`.
  MatrixOf<Real> excess_inverse;  ///< (V - I) L^-1, for theta's gradient.
  MatrixOf<Real> inverse;         ///< L^-1, for theta's gradient under `collapsed` and `joint`.

  /// `inverse` is not sent, since a rank can transpose `to_features`.
  static void fields(auto& self, auto visit) {
    visit("to_features", self.to_features);
    visit("mean", self.mean);
    visit("kernel_weights", self.kernel_weights);
    visit("cov_factor", self.cov_factor);
    visit("excess_inverse", self.excess_inverse);
  }
};

/// With K = k(X, Z): the features are A = K L^-T, the conditional variance is k(x, x) - |a|^2, and the gradient
/// in K is g m'L^-1 + diag(lambda) A (V - I) L^-1 + diag(lambda - 2 d loss / d s) A L^-1.
///
/// The variance of f is k(x, x) - a'(I - V) a. If a pass needs only this total, and I - V = UU' has a triangular
/// factor, U is folded into L^-T so that one product gives AU. The factor exists at the variational optimum of a
/// log-concave likelihood.
class GpEvaluator final : public LatentEvaluator {
 public:
  GpEvaluator(const GpShape& shape, const Query& query, const Point& point,
              std::shared_ptr<const InducingFactor> factor);
  /// From what the root has prepared. It can make panels, but cannot `finish`.
  GpEvaluator(const GpShape& shape, const Query& query, const Vector& theta, const Record& prepared);
  [[nodiscard]] Record prepared() const override;
  [[nodiscard]] Index sum_count() const override { return layout_.size(); }
  [[nodiscard]] std::unique_ptr<Panel> make_panel() const override;
  bool try_single(double resolution) override;
  void finish(ConstSpan totals, Evaluation& out) const override;

 private:
  template <class Real>
  friend class GpPanel;
  template <class Real>
  friend class BlockPanel;
  friend class JointPanel;
  GpEvaluator(const GpShape& shape, const Query& query, const Vector& theta);
  bool fold(const Matrix& cov_factor);
  template <class Real>
  [[nodiscard]] Marginals marginals_at(const GpOperands<Real>& operands, const Matrix& inputs) const;
  [[nodiscard]] GpOperands<float> rounded_operands() const;
  [[nodiscard]] Matrix half_covariance_gradient(ConstSpan totals, const Evaluation& at) const;
  void add_inducing_gradient(const Matrix& half, Evaluation& at) const;

  const GpShape& shape_;
  Vector theta_at_;
  Matrix inducing_;
  std::shared_ptr<const InducingFactor> factor_;
  double transport_weight_;
  Objective objective_;
  bool is_folded_ = false;
  Matrix cov_factor_;  ///< Upper triangular, for a pass with theta's gradient.
  GpOperands<double> operands_;
  std::optional<GpOperands<float>> single_;
  double single_error_ = 0;  ///< The error of a row's loss in single precision.

  Layout layout_;
  Part gradient_;
  Part curvature_;
  Part mean_curvature_;
  Part conditional_gap_;  ///< G - sum 2 (d loss / d s) aa', which is zero except under `collapsed` and `joint`.
  Part theta_;
};

}  // namespace lgm
