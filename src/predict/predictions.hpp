#pragma once

#include "model/infer.hpp"
#include "model/terms/summary.hpp"
#include "predict/forecast.hpp"
#include "predict/joint.hpp"

namespace lgm {

/// Gives the columns that docs/reference/outputs.md lists under Predictions.
class RowPredictor {
 public:
  struct Wanted {
    std::vector<double> quantiles;
    bool has_target = false;
    bool allows_single = false;
    // `groups` and `by_term` need a GLM.
    Groups groups = Groups::fitted;
    bool by_term = false;  ///< Adds the mean and the sd of each term of the latent function.
    std::vector<double> survival_times = {};
    std::optional<double> interval = {};  ///< The probability of an interval for the mean response.
    std::shared_ptr<const JointPredictor> joint = {};

    bool operator==(const Wanted&) const = default;
  };
  /// `model` and `point` must outlast it. `schema` is the one by which the rows are read.
  RowPredictor(const Model& model, const Point& point, const Schema& schema, Wanted wanted);

  [[nodiscard]] const Strings& names() const { return names_; }
  /// The matrices of a JointPredictor follow the named columns.
  [[nodiscard]] Index width() const { return std::ssize(names_) + (joint_ ? joint_->width() : 0); }
  /// One row for each row of a shard that is held, in the target's own units. A row that lacks an input is NaN
  /// throughout. It does not communicate.
  [[nodiscard]] Matrix predict(Shard shard, int threads) const;

 private:
  void write_row(const Forecast& forecast, bool has_target, double dof, Index row, Matrix& out) const;
  void add_interval(const Rows& rows, Index first_row, Forecaster& forecaster, Matrix& out) const;
  void add_terms(const Rows& rows, Index first_row, const std::vector<std::shared_ptr<Panel>>& panels,
                 Matrix& out) const;

  const Model& model_;
  const Point& point_;
  const Schema& schema_;
  Schema read_by_;
  std::shared_ptr<const JointPredictor> joint_;
  std::optional<double> interval_;
  std::optional<LinearForm> form_;  ///< For the degrees of freedom of a GLM's interval.
  std::vector<std::unique_ptr<LatentEvaluator>> terms_;
  std::vector<Index> functions_of_terms_;
  bool has_intercept_;
  Observation observation_;
  std::unique_ptr<LatentEvaluator> evaluator_;
  std::vector<double> quantiles_;
  std::vector<double> survival_times_;
  bool has_cdf_;
  bool has_cdf_below_;
  bool has_trials_;
  bool has_t_tails_ = false;        ///< Whether the quantiles and the cdf are those of a t distribution.
  Groups groups_ = Groups::fitted;  ///< A formula computes them, so the input does not show them.
  Strings names_;
};

/// Refuses quantiles that a RowPredictor would refuse.
void require_levels(const std::vector<double>& quantiles);

}  // namespace lgm
