#pragma once

#include "predict/row_losses.hpp"

namespace lgm {

/// Refuses, in the name of `option`, a run whose q is not the product of the prior and of one site for each row.
void require_sites(const Spec& spec, const std::string& option);

/// One thread's workspace for the losses of training rows under q without their own sites. A row with the slope g and
/// the curvature lambda then has the variance v / (1 - lambda v), and its mean moves by g times that.
class LeaveOneOut {
 public:
  LeaveOneOut(const Model& model, const Observation& observation, const LatentEvaluator& evaluator);

  /// Sets the three members below.
  void compute(const Rows& rows);

  Vector losses;
  Vector leverages;  ///< lambda v, or for several functions the trace of that product.
  Marginals cavities;

 private:
  void remove_several_sites(const Vector& copies);
  void invert_moments(const Rows& rows);

  const Observation& observation_;
  std::unique_ptr<Panel> panel_;
  Objective objective_;
  double eta_;
  bool counts_copies_;
  bool inverts_moments_;  ///< Free-form levels have no Gaussian site for a row, but q has their moments.
  RowSlopes slopes_;
};

struct MeanLoss {
  double mean;
  double standard_error;
};

/// Collective. These two take one pass over the training rows.
MeanLoss leave_one_out_risk(Cluster& cluster, const Model& model, const Point& point, const Shard& shard, int threads);
BinnedLosses leave_one_out_bins(Cluster& cluster, const Model& model, const Point& point, const Shard& shard,
                                int threads);

}  // namespace lgm
