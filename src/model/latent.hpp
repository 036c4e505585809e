// A latent function that is linear in the weights: f(x) = a(x)'w + b(x) + e(x), with w ~ N(0, I) under the prior and
// e of variance s(x). It knows nothing of the likelihood, MPI or HDF5.
#pragma once

#include <any>
#include <stdexcept>

#include "core/exact_sum.hpp"
#include "loss/observation.hpp"

namespace lgm {

struct LinearForm;
struct PredictorPart;

/// One thread's workspace for one block of rows at a time. `forward` computes the mean and variance of f for each row,
/// and `backward` turns the derivatives of the rows' losses into sums for the gradient and the curvature.
class Panel {
 public:
  virtual ~Panel() = default;
  virtual void forward(const Rows& rows, Marginals& out) = 0;
  /// Adds the sums for the rows of the last `forward`.
  virtual void backward(const RowSlopes& slopes, Sums sums) = 0;
  /// A training pass calls these around a block. In between, it gives `forward` and `backward` strips of as many rows
  /// as the first returns, which a panel chooses so that its work stays in the cache.
  virtual Index begin_block(Index rows) { return rows; }
  virtual void end_block(Sums /*sums*/) {}
  /// Replaces `forward` and `backward` for the `joint` objective, which integrates out e and the gaussian noise for a
  /// whole block at once. Sets the loss, the slopes and the derivative in the log noise.
  virtual void joint(const Rows& /*rows*/, const Vector& /*targets*/, double /*noise*/, RowSlopes& /*out*/,
                     Sums /*sums*/) {
    throw std::logic_error("without a conditional variance, joint is elbo");
  }
};

/// A latent function at one point. All the threads of a pass share it, and each makes its own panel from it.
class LatentEvaluator {
 public:
  virtual ~LatentEvaluator() = default;
  [[nodiscard]] virtual Index sum_count() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Panel> make_panel() const = 0;
  /// Switches the panels to single precision if its rounding error is harmless, and returns whether it did.
  /// `resolution` is the smallest variance of f that matters to the likelihood. Call it before making any panel.
  virtual bool try_single(double resolution) = 0;
  /// All that panels need, for Latent::adopt. If it is empty, the other ranks begin from the point as the root did.
  [[nodiscard]] virtual Record prepared() const { return {}; }
  /// Turns the sums over all ranks into the gradient, the curvatures and the latent function's part of theta's
  /// gradient.
  virtual void finish(ConstSpan totals, Evaluation& out) const = 0;
};

/// The structure of a latent function: a GLM or a GP. In every Point passed to it, theta is only the latent function's
/// part, without the likelihood's parameters.
class Latent {
 public:
  virtual ~Latent() = default;

  /// As in "GLM with 5 coefficients".
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual Index size() const = 0;
  [[nodiscard]] virtual bool has_conditional_variance() const = 0;
  /// Whether a pass for this form of covariance gives whole curvature matrices, and not only their diagonals.
  [[nodiscard]] virtual bool has_full_curvature(CovarianceForm form) const = 0;

  [[nodiscard]] virtual ParameterBounds bounds(const Vector& theta) const = 0;
  /// The least noise variance, as a share of the target's. With a conditional variance, f can interpolate.
  [[nodiscard]] virtual double noise_floor(Objective objective) const {
    return !has_conditional_variance() ? 0 : (is_predictive(objective) ? 1e-4 : 1e-6);
  }
  /// Returns minus the log prior of theta, and adds its gradient.
  virtual double theta_penalty(const Vector& /*theta*/, Span /*gradient*/) const { return 0; }
  /// A part that theta has switched off gets no gradient to switch it on. These thetas each try one such part again.
  [[nodiscard]] virtual std::vector<Vector> revivals(const Vector& /*theta*/) const { return {}; }
  /// How many of the numbers that define the prior were learned from the data, or started at a value taken from it.
  [[nodiscard]] virtual Index numbers_from_data(const Vector& theta) const = 0;
  /// Moves `point` to the hyperparameters `theta`, and adjusts the whitened q so that it still fits the data as well as
  /// possible without a pass.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the overrides change the point and return it.
  [[nodiscard]] virtual Point transport(Point /*point*/, const Vector& /*theta*/) const {
    throw std::logic_error("this model learns theta with a q of its own");
  }

  /// Prepares one pass at `point`. Returns null if the point cannot be evaluated.
  [[nodiscard]] virtual std::unique_ptr<LatentEvaluator> begin(const Query& query, const Point& point) const = 0;
  /// Joins a pass that the root has prepared, without repeating any of its M^3 work.
  [[nodiscard]] virtual std::unique_ptr<LatentEvaluator> adopt(const Query& /*query*/, const Vector& /*theta*/,
                                                               const Record& /*prepared*/) const {
    throw std::logic_error("this model prepares nothing");
  }

  /// TileJob::context for this model's tiles. If it is empty, the other ranks take none of the root's tiles.
  [[nodiscard]] virtual std::any tile_context() const { return {}; }

  [[nodiscard]] virtual std::vector<Hyperparameter> hyperparameters(const Point& point, const Warp& warp) const = 0;
  /// The joint distribution of the functions, or of the part that is one of `term_labels`.
  [[nodiscard]] virtual LinearForm linear_form(const Point& point, const PredictorPart& part) const = 0;
  /// The terms of the formulas, or of a kernel.
  [[nodiscard]] virtual Strings term_labels() const { return {}; }
  /// Bounds and numerical trouble that the user should know of.
  [[nodiscard]] virtual Strings warnings(const Point& /*point*/) const { return {}; }
  /// What must be added to the diagonal of a kernel matrix to factorise it at this point's theta.
  [[nodiscard]] virtual double find_jitter(const Point& /*point*/) const { return 0; }
  /// Arrays for the readers of a run file.
  [[nodiscard]] virtual Record describe(const Point& point) const = 0;
};

/// What is chosen from the data once, before training.
struct Setup {
  Record structure;  ///< With the options and the schema, all that is needed to make the model again.
  Point start;
  Strings notes;
};

}  // namespace lgm
