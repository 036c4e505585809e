// A latent function that is linear in the weights: f(x) = a(x)'w + b(x) + e(x), with w ~ N(0, I) under the prior and
// e of variance s(x). It knows nothing of the likelihood, MPI or HDF5.
#pragma once

#include <stdexcept>

#include "core/exact_sum.hpp"
#include "loss/observation.hpp"

namespace lgm {

/// One thread's workspace, which turns one block of rows at a time into the marginals of f, and slopes into sums.
class Panel {
 public:
  virtual ~Panel() = default;
  virtual void forward(const Rows& rows, Marginals& out) = 0;
  /// Adds the sums for the rows of the last `forward`.
  virtual void backward(const RowSlopes& slopes, Sums sums) = 0;
  /// Both at once for the `joint` objective, whose rows share gaussian noise and e. Sets the loss, the slopes and
  /// the derivative in the log noise.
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
  /// Makes the panels single precision, unless rounding would then matter to a likelihood that can tell a variance of
  /// `resolution` in f. It must come before any panel is made.
  virtual bool try_single(double resolution) = 0;
  /// Sets the gradient, the curvatures and this part of theta's gradient.
  virtual void finish(ConstSpan totals, Evaluation& out) const = 0;
};

/// In the data's own units, on the scale of the link or the transform.
struct Coefficients {
  Strings names;
  Vector mean;
  Vector sd;
  Matrix covariance;  ///< Empty unless q has a full one.
};

/// Every Point that it sees holds only its own part of theta.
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
  /// How many of the numbers that define the prior were learned from the data, or started at a value taken from it.
  [[nodiscard]] virtual Index numbers_from_data(const Vector& theta) const = 0;
  /// Sets the entries that the spec gives and that `select` may vary between two fits.
  [[nodiscard]] virtual Vector with_given_prior(Vector theta) const { return theta; }
  /// The point with other hyperparameters, and a q that still suits the data as far as that can be known.
  [[nodiscard]] virtual Point transport(Point point, const Vector& theta) const = 0;

  /// What the root has worked out from theta alone, so that the other ranks can adopt it in place of doing so again.
  [[nodiscard]] virtual Record derived(const Vector& /*theta*/) const { return {}; }
  virtual void adopt(const Vector& /*theta*/, const Record& /*derived*/) const {}
  /// Null if the point cannot be evaluated.
  [[nodiscard]] virtual std::unique_ptr<LatentEvaluator> begin(const Query& query, const Point& point) const = 0;

  [[nodiscard]] virtual std::vector<Hyperparameter> hyperparameters(const Point& point, const Warp& warp) const = 0;
  [[nodiscard]] virtual std::optional<Coefficients> coefficients(const Point& /*point*/, const Warp& /*warp*/) const {
    return std::nullopt;
  }
  /// Numerical trouble that the user should know of.
  [[nodiscard]] virtual Strings warnings(const Point& /*point*/) const { return {}; }
  /// Arrays for the readers of a run file.
  [[nodiscard]] virtual Record describe(const Point& point) const = 0;
};

/// What setting up a model on the data decides, once.
struct Setup {
  Record structure;  ///< With the options and the schema, all that is needed to make the model again.
  Point start;
  Strings notes;
};

}  // namespace lgm
