// What an optimiser minimises, and how it reaches the data.
#pragma once

#include "core/request.hpp"

namespace lgm {

/// The set Q within which q must stay, in whitened coordinates.
struct Constraints {
  double max_mean_norm = kInfinity;
  double min_eigenvalue = 0;
  double max_eigenvalue = kInfinity;
  double max_covariance_norm = kInfinity;  ///< Frobenius.

  [[nodiscard]] bool bound_eigenvalues() const { return min_eigenvalue > 0 || max_eigenvalue < kInfinity; }
  [[nodiscard]] bool any() const {
    return bound_eigenvalues() || std::min(max_mean_norm, max_covariance_norm) < kInfinity;
  }
  /// The nearest point of Q.
  [[nodiscard]] Point project(Point point) const;

  static void fields(auto& self, auto visit) {
    visit("max_mean_norm", self.max_mean_norm);
    visit("min_eigenvalue", self.min_eigenvalue);
    visit("max_eigenvalue", self.max_eigenvalue);
    visit("max_covariance_norm", self.max_covariance_norm);
  }
};

/// The objective is F = the loss over `rows` + the regulariser.
struct Problem {
  Loss loss;
  double eta = 1;
  RowSet rows = RowSet::training;
  double tolerance = 0;  ///< In nats; StoppingRule says how it is used.
  Constraints constraints;
  Batch batch;  ///< It covers all the rows, except when Minibatch fits its starting q to one batch.
  /// Whether the loss ignores what is added to every function alike, so that the blocks of the best mean sum to 0.
  bool is_centred = false;

  [[nodiscard]] Query query(Output output) const { return {loss, output, rows, batch}; }
  /// A mean, a step or a gradient without the part that its blocks share, if the problem `is_centred`.
  [[nodiscard]] Vector centred(Vector along, Index blocks) const;
  /// KL(q || prior) / eta, or for the surrogate (|m|^2 + |V|^2) / (2 eta).
  [[nodiscard]] double regularizer(const Point& point) const;

  static void fields(auto& self, auto visit) {
    visit("objective", self.loss.objective);
    visit("smoothing", self.loss.smoothing);
    visit("brier", self.loss.brier);
    visit("eta", self.eta);
    visit("rows", self.rows);
    visit("tolerance", self.tolerance);
    visit("is_centred", self.is_centred);
    Constraints::fields(self.constraints, visit);
  }
};

/// All that an optimiser may ask of a model and its data, like Ceres's FirstOrderFunction.
class ObjectiveFunction {
 public:
  virtual ~ObjectiveFunction() = default;
  /// One pass over the rows of the query.
  virtual Evaluation evaluate(const Query& query, const Point& point) = 0;
  [[nodiscard]] virtual ParameterBounds bounds(const Vector& /*theta*/, Objective /*objective*/) const { return {}; }
  /// Moves a point to other hyperparameters; see Latent::transport. This and `bounds` matter only to a model that has
  /// hyperparameters.
  [[nodiscard]] virtual Point transport(Point point, const Vector& /*theta*/) const { return point; }
  /// These two are as in Latent.
  virtual double theta_penalty(const Vector& /*theta*/, Vector& /*gradient*/) const { return 0; }
  [[nodiscard]] virtual std::vector<Vector> revivals(const Vector& /*theta*/) const { return {}; }
  /// Whether minibatch steps like this one may set Query::is_rough.
  virtual bool bears_single(const Query& /*query*/, const Point& /*point*/) { return false; }
};

/// A point with its evaluation.
struct Iterate {
  Point point;
  /// The result of the pass at `point`.
  Evaluation at;
  double regularizer = 0;
  double remaining = kInfinity;  ///< An estimate of how far F is above its minimum, in nats.
  // Only some optimisers set the rest.
  double validation_loss = kNaN;  ///< The Bayes risk on the validation rows, for the standardised target.
  double passes_left = kNaN;      ///< An estimate, for this stage.
  std::optional<double> eta;      ///< The present choice of --eta auto.

  static Iterate of(Point point, const Problem& problem, const Query& query, ObjectiveFunction& function);
  [[nodiscard]] double objective() const { return at.loss + regularizer; }
  /// How much F can change through rounding and quadrature alone.
  [[nodiscard]] double noise() const;
};

}  // namespace lgm
