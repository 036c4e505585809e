// What the root asks of one pass over the data, and what comes back.
#pragma once

#include <functional>

#include "core/objective.hpp"
#include "core/point.hpp"

namespace lgm {

/// `fitting` and `validation` split the training rows between them.
enum class RowSet { training, fitting, validation, test };

/// The sums wanted besides the loss.
struct Wants {
  bool q_gradient = false;
  bool mean_curvature = false;       ///< Needs q_gradient.
  bool theta_gradient = false;       ///< Needs q_gradient.
  bool risks = false;                ///< The three risks, and nothing else.
  bool only_total_variance = false;  ///< A panel may count all of f's variance as conditional. Needs no gradient.
};

/// Minibatch number `number`: about `rows` random rows, with the sums scaled up to the whole set. 0 rows: all.
struct Batch {
  Index rows = 0;
  Index number = 0;
};

struct Query {
  Loss loss;
  Wants wants;
  RowSet rows = RowSet::training;
  Batch batch;
  /// If positive, theta's gradient is that of loss + carried |m|^2 / 2 while m follows Latent::moved. For a GP.
  double carried = 0;
  /// `rows` are then taken from those that --certifiable splits off.
  bool of_prior_rows = false;
  bool needs_double = false;   ///< Whatever the options allow.
  bool allows_single = false;  ///< Panels in single precision, where the model finds that safe.
};

struct Request {
  Query query;
  Point point;
  Record derived;  ///< As Latent::derived. Empty if the ranks have it already.

  [[nodiscard]] std::string pack() const;
  static Request unpack(std::string_view bytes);
};

/// Means per row, in the target's own units, under the plain log loss.
struct Risks {
  double bayes = kNaN;
  double gibbs = kNaN;
  double two_a = kNaN;
};

/// With a the whitened features of a row, g = d loss / d mu, lambda = 2 d loss / d v and h = d^2 loss / d mu^2.
/// The regulariser is not included. A curvature with one column is the matrix's diagonal.
struct Evaluation {
  double loss = kInfinity;  ///< Infinite where the point cannot be evaluated.
  double rows = 0;          ///< The sum of their weights.
  Vector gradient;          ///< sum g a
  Matrix curvature;         ///< G = sum lambda aa'
  Matrix mean_curvature;    ///< B = sum max(h, 0) aa'
  Vector theta_gradient;    ///< d loss / d theta at a fixed whitened q.
  Risks risks;
  double rounding = 0;  ///< About how far single precision has moved the loss.

  [[nodiscard]] bool is_finite() const;
  /// B if it was asked for. Otherwise G, which is the Hessian in the mean of any loss that is an expectation under q.
  [[nodiscard]] const Matrix& curvature_in_mean() const {
    return mean_curvature.size() > 0 ? mean_curvature : curvature;
  }

  [[nodiscard]] Record save() const;
  static Evaluation load(const Record& record);
};

using Evaluator = std::function<Evaluation(const Query&, const Point&)>;

}  // namespace lgm
