// A free-form q for the levels of the local grouping. docs/methods/glm.md has the formulas.
#pragma once

#include "loss/observation.hpp"

namespace lgm {

/// What all the levels of a pass have in common. Psi is the observation's parameters, and then the grouping's theta.
struct FreeLevelModel {
  const Observation& observation;
  Loss loss;
  /// With each free parameter moved in turn by `shift`.
  std::span<const std::pair<Index, Observation>> shifted;
  double shift;
  Index parameters;
  Index function;  ///< The latent function that has the grouping.
  Index functions;
  Matrix prior;                      ///< One level's block of Q.
  std::vector<Matrix> prior_slopes;  ///< Its derivative in each entry of the grouping's theta.
};

/// The levels of a batch of rows, each with its Gaussian N(mean, D^-1), which places the nodes.
struct BatchLevels {
  std::vector<Index> of_row;
  Matrix values;    ///< z: each row's entries for its level's effects.
  Matrix means;     ///< A row for each level.
  Matrix inverses;  ///< D^-1, as a column for each level.
  Vector is_whole;  ///< 0 for a level that has rows in other batches. It has so many that it stays Gaussian.
  Vector is_first;  ///< 0 for one that began in an earlier batch.
};

/// Given the shared weights' mean, a level's effects e have the best distribution of any shape,
/// r(e) ~ N(e; 0, Q^-1) exp(-its rows' expected loss), which Gauss-Hermite nodes represent. This is one thread's
/// workspace, and gives its results as changes to those of a Gaussian q, so that one Newton's method serves both.
class FreeLevels {
 public:
  explicit FreeLevels(const FreeLevelModel& model) : model_(model) {}

  /// Finds r, and the rows' losses under it. `latent` has their marginals under the Gaussian q. A row's slope is
  /// carried back from r's mean to the Gaussian's, so that Newton's step moves the second to the first.
  void average(const Rows& rows, const BatchLevels& levels, const Marginals& latent, RowSlopes& out);

  /// The rest is of the last `average`. With `matches_moments`, the second derivatives suit a precision whose levels
  /// have r's covariance, and r's response to the shared weights.
  void differentiate(const Rows& rows, bool matches_moments);

  Matrix moment_change;  ///< The sum of E[ee'] under r, less that under the Gaussians.
  Matrix own_moments;    ///< The sum of E[ee'] under r.
  /// For each entry of psi, the rows' slopes whose sums are its pull on the weights.
  std::vector<Matrix> pulls;
  /// What psi's information has besides the prior's expected curvature and the pulls.
  Matrix information;
  /// The part of Newton's step that only moves the nodes, times each pull.
  Vector idle_gradient;
  /// For each effect, what takes the place of lambda z in a row's curvature against its level.
  std::vector<Matrix> couplings;

  /// RowSlopes::by_row, averaged under r.
  [[nodiscard]] Matrix losses_by_row(const Rows& rows);
  /// For one function, each row's slope at each node, less its regression on e, times the root of the node's weight.
  [[nodiscard]] Matrix residual_slopes(Index function) const;

 private:
  using Table = Eigen::ArrayXXd;  ///< A column for each node.

  void place_nodes(const Marginals& latent);
  /// Evaluates the rows at every node. `sums` gets the levels' sums of the loss, and then of its slope in each
  /// parameter.
  void evaluate(const Observation& observation, const Rows& rows, std::vector<Table>& slopes, std::vector<Table>& sums,
                bool keeps_curvature);
  /// Sets `at_node_`. `latent` is a copy of `given_`.
  void evaluate_node(const Observation& observation, const Rows& rows, Index node, Marginals& latent);
  void weigh_nodes(double& loss);
  [[nodiscard]] Table quadratic(const Matrix& matrix, const std::vector<Table>& vectors) const;
  [[nodiscard]] Eigen::ArrayXd mean_of_levels(const Table& values) const { return (weights_ * values).rowwise().sum(); }
  [[nodiscard]] Eigen::ArrayXd mean_of_rows(const Table& values) const {
    return (row_weights_ * values).rowwise().sum();
  }
  [[nodiscard]] Table by_row(const Table& of_levels) const { return of_levels(levels_->of_row, Eigen::indexing::all); }
  [[nodiscard]] Eigen::ArrayXd by_level(const Eigen::ArrayXd& of_rows) const;
  [[nodiscard]] Index effects() const { return levels_->means.cols(); }
  void find_couplings(bool matches_moments);
  /// The score of each entry of psi at each node, about its mean.
  [[nodiscard]] std::vector<Table> scores() const;

  const FreeLevelModel& model_;
  const BatchLevels* levels_ = nullptr;
  Marginals given_;  ///< Those of the rows, given that e is at the Gaussian's mean.
  Matrix nodes_;     ///< Of the standard normal, with a row for each effect.
  Vector log_weights_;
  std::vector<Table> deviations_;  ///< For each effect, e less the Gaussian's mean.
  std::vector<Table> centred_;     ///< The same, less r's mean.
  Table shifts_;                   ///< z' times the deviations.
  Table weights_;
  Table row_weights_;
  Matrix gaps_;       ///< r's mean less the Gaussian's.
  Matrix variances_;  ///< r's covariance, laid out as BatchLevels::inverses.
  std::vector<Table> slopes_;
  std::vector<Table> lambdas_;  ///< For each pair of functions, and last for a GP's conditional variance.
  std::vector<Table> sums_;
  Matrix mean_lambdas_;  ///< Between each function and the grouping's.
  RowSlopes at_node_;
};

}  // namespace lgm
