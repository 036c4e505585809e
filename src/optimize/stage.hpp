#pragma once

#include "optimize/optimizer.hpp"

namespace lgm {

enum class Method {
  // These are optimisers of one q that all the rows share.
  natural_gradient,
  lbfgs,
  profiled,
  profiled_until_flat,
  minibatch_warm_up,
  minibatch,
  early_stopping,
  // These work on a corpus, where each document has its own q.
  lda,
  documents_at_start,  ///< Fits each q under the starting model.
  topics_validated,    ///< Learns the model and each q, while the validation loss falls.
  topics_on_all,
  documents_at_end,  ///< Fits each q under the run's own objective.
  sparse_newton,     ///< Fits a sparse q and theta together, as src/sparse does.
  eta_search,        ///< It is of the first group, and comes late because run files store these by number.
  exact_evidence,    ///< Learns a small GP's theta in closed form, as train/exact_theta does.
  lda_with_spares,   ///< It is LDA with more topics than are wanted.
};

/// A run's plan is a list of these. Each starts where the one before ended. The run file stores the plan, so a resume
/// follows it even if a later release would choose another.
struct Stage {
  std::string name;
  Method method = Method::natural_gradient;
  CovarianceForm form = CovarianceForm::full;
  Problem problem;
  bool learns_theta = false;
  bool on_prior_rows = false;  ///< Whether it trains on the rows that --certifiable splits off.
  bool learns_eta = false;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("method", self.method);
    visit("form", self.form);
    Problem::fields(self.problem, visit);
    visit("learns_theta", self.learns_theta);
    visit("on_prior_rows", self.on_prior_rows);
    visit("learns_eta", self.learns_eta);
  }
};

/// `rows` counts the training rows of the stage.
std::unique_ptr<Optimizer> make_optimizer(const Stage& stage, Index rows);

}  // namespace lgm
