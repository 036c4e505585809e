// What the root asks of one pass over the data, and what comes back.
#pragma once

#include "core/curvature.hpp"
#include "core/point.hpp"

namespace lgm {

/// `fitting` and `validation` split the training rows between them.
enum class RowSet { training, fitting, validation, test };

/// What a pass computes.
enum class Output {
  loss,
  q_gradient,      ///< The loss, and its gradient and curvature in q.
  all_gradients,   ///< Those, and the gradient in theta.
  risks,           ///< The three risks alone.
  total_variance,  ///< For predictions, which need only f's total variance. A panel may report it all as conditional.
  scores,          ///< The risks, the squared error and the hits.
};

/// Selects minibatch `number`, of about `rows` random rows, whose sums are scaled up to the whole set. If `rows` is 0,
/// the pass covers every row.
struct Batch {
  Index rows = 0;
  Index number = 0;
};

/// What an optimiser asks of a pass: which loss, which outputs, and over which rows.
struct Query {
  Loss loss;
  Output output = Output::loss;
  RowSet rows = RowSet::training;
  Batch batch;
  bool with_mean_curvature = false;  ///< Adds Evaluation::mean_curvature to a gradient.
  /// If it is positive, a GP's gradient in theta is that of loss + transport_weight |m|^2 / 2, while m follows
  /// Latent::transport.
  double transport_weight = 0;
  /// Whether the result only steers a minibatch step, and so can bear single precision. It is unset for other passes.
  std::optional<bool> is_rough;

  [[nodiscard]] bool wants_q_gradient() const { return output == Output::q_gradient || wants_theta_gradient(); }
  [[nodiscard]] bool wants_theta_gradient() const { return output == Output::all_gradients; }
  [[nodiscard]] bool wants_risks() const { return output == Output::risks; }
};

/// The message that starts a pass.
struct Request {
  Query query;
  Point point;
  bool allows_single = false;  ///< Whether the panels may use single precision, if the model finds that safe.
  bool of_prior_rows = false;  ///< Whether the rows are taken from those that --certifiable splits off.
  Record prepared;             ///< See LatentEvaluator::prepared. If it is not empty, the point has only theta.

  static void fields(auto& self, auto visit) {
    visit("query", self.query);
    visit("point", self.point);
    visit("allows_single", self.allows_single);
    visit("of_prior_rows", self.of_prior_rows);
    visit("prepared", self.prepared);
  }
};

/// Mean log losses per row, in the target's own units. docs/reference/glossary.md defines the three.
struct Risks {
  double bayes = kNaN;
  double gibbs = kNaN;
  double two_a = kNaN;
};

/// The result of a pass, without the regulariser. A row has the whitened features a, and under q its latent function
/// has the mean mu and the variance v. Then g = d loss / d mu, lambda = 2 d loss / d v and h = d^2 loss / d mu^2.
struct Evaluation {
  double loss = kInfinity;   ///< Infinite where the point cannot be evaluated.
  double rows = 0;           ///< The total weight of the rows.
  Vector gradient;           ///< sum g a
  Curvature curvature;       ///< G = sum lambda aa'
  Curvature mean_curvature;  ///< B = sum max(h, 0) aa'
  Vector theta_gradient;     ///< d loss / d theta at a fixed whitened q.
  Risks risks;
  double squared_error = kNaN;  ///< That of the predictive mean, for each row.
  double hits = kNaN;  ///< The share of rows whose label is the likelier one, or whose target is in its 90% interval.
  double calibrated_hits = kNaN;  ///< The same where each count is spread over its step of the cdf.
  double auc = kNaN;
  double rounding = 0;  ///< About how far single precision has moved the loss.

  [[nodiscard]] bool is_finite() const {
    return std::isfinite(loss + gradient.sum() + curvature.sum() + mean_curvature.sum() + theta_gradient.sum());
  }
  /// The part that concerns one block of q.
  [[nodiscard]] Evaluation block(Index k) const {
    const Index size = curvature.dense().rows();
    return {loss, rows, gradient.segment(k * size, size), curvature.block(k), mean_curvature.block(k)};
  }
  /// B if it was asked for. Otherwise G, which is the Hessian in the mean of any loss that is an expectation under q.
  [[nodiscard]] const Curvature& curvature_in_mean() const {
    return mean_curvature.empty() ? curvature : mean_curvature;
  }

  static void fields(auto& self, auto visit) {
    visit("loss", self.loss);
    visit("rows", self.rows);
    visit("gradient", self.gradient);
    visit("curvature", self.curvature);
    visit("mean_curvature", self.mean_curvature);
    visit("theta_gradient", self.theta_gradient);
    visit("rounding", self.rounding);
  }
};

}  // namespace lgm
