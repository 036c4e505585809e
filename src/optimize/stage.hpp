#pragma once

#include "optimize/optimizer.hpp"

namespace lgm {

enum class Method {
  newton,  ///< Fits a GLM's q and theta together, as src/profile does.
  // These are optimisers of one dense q that all the rows share.
  natural_gradient,
  lbfgs,
  eta_search,
  early_stopping,
  exact_evidence,  ///< Learns a small GP's theta in closed form, as train/exact_theta does.
  profiled,
  minibatch_warm_up,
  minibatch,
  // These work on a corpus, where each document has its own q.
  lda_with_spares,  ///< LDA with more topics than are wanted.
  lda,
  documents_at_start,  ///< Fits each q under the starting model.
  topics_validated,    ///< Learns the model and each q, while the validation loss falls.
  topics_on_all,
  documents_at_end,  ///< Fits each q under the run's own objective.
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
  bool may_grow = false;               ///< Whether Schedule::grow is still to be asked, once this stage has ended.
  Index most_steps = 0;                ///< If it is positive, a minibatch stage ends within so many steps.
  std::optional<double> score_before;  ///< The validation loss of the smaller model from which this stage grew.

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("method", self.method);
    visit("form", self.form);
    Problem::fields(self.problem, visit);
    visit("learns_theta", self.learns_theta);
    visit("on_prior_rows", self.on_prior_rows);
    visit("learns_eta", self.learns_eta);
    visit("may_grow", self.may_grow);
    visit("most_steps", self.most_steps);
    visit("score_before", self.score_before);
  }
};

/// `rows` counts the training rows of the stage.
std::unique_ptr<Optimizer> make_optimizer(const Stage& stage, Index rows);

}  // namespace lgm
