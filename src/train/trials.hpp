// The steps of one trial of `select`. All that has a Cluster is collective.
#pragma once

#include "train/data/folds.hpp"

namespace lgm {

/// All that a comparison keeps of a trial.
struct TrialScore {
  BinnedLosses bins;
  double passes = 0;
  bool has_converged = false;

  static void fields(auto& self, auto visit) {
    visit("losses", self.bins.losses);
    visit("weights", self.bins.weights);
    visit("passes", self.passes);
    visit("has_converged", self.has_converged);
  }
};

/// Forwards a trial's progress to another observer, and labels its warnings with the trial's number.
class TrialObserver final : public Observer {
 public:
  explicit TrialObserver(Observer& outer) : outer_(outer) {}

  void on_start(const Run& run, bool is_streamed) override;
  void on_iteration(const Iteration& iteration, const std::string& stage, const Outlook& outlook) override {
    outer_.on_iteration(iteration, stage, outlook);
  }
  void on_note(const std::string& message) override { outer_.on_note(message); }
  void on_warning(const std::string& message) override;

 private:
  Observer& outer_;
  bool has_started_ = false;
  std::string trial_;
};

/// Whether the trial with this number starts from the result of the one before it. That needs the same rows and a
/// compatible model.
bool follows_previous(const Comparison& comparison, Index trial);

/// Fits and scores a comparison's next trial, or its chosen candidate, on some ranks and their data.
struct Trials {
  Cluster& cluster;
  TrainingData& data;
  const Folds& folds;
  Run& run;

  /// Resets `run` for the next fit.
  void start_next() const;
  Status fit(bool is_new, Checkpoints& checkpoints, Observer& observer) const;
  /// It also gives every rank the trial's model.
  [[nodiscard]] TrialScore score() const;
  /// Adds the next trial's score to the comparison.
  void add(const TrialScore& score) const;
};

}  // namespace lgm
