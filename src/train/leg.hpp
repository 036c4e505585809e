// A leg is one stretch of a run, from a start or a resume to a stop. Both functions are collective, and the root should
// hold a RunLock.
#pragma once

#include "data/views.hpp"
#include "store/run.hpp"

namespace lgm {

/// What is left of a stage. Any of the estimates may be infinite or NaN, if there is none.
struct Outlook {
  double nats = kInfinity;
  double passes = kNaN;
  double seconds_allowed = kInfinity;  ///< Until --time-limit.
  std::optional<double> eta;           ///< The present choice of --eta auto.
  bool is_last_stage = true;
};

/// Receives progress and warnings for a front end. Only the root's observer is called.
class Observer {
 public:
  virtual ~Observer() = default;
  /// The data has been read, and the model has its starting point.
  virtual void on_start(const Run& /*run*/, bool /*is_streamed*/) {}
  virtual void on_iteration(const Iteration& /*iteration*/, const std::string& /*stage*/, const Outlook& /*outlook*/) {}
  virtual void on_note(const std::string& /*message*/) {}
  virtual void on_warning(const std::string& message) = 0;
};

/// What one leg may choose without changing the result. Its time limit and signals are in the cluster's Stop.
struct LegSettings {
  std::optional<OutputPath> file;  ///< Without it there are no checkpoints.
  int threads = 1;
  double memory = 0;             ///< --memory in bytes, or 0 if it was not given.
  std::string checkpoint_every;  ///< The value of --checkpoint-every, or empty to keep the run's own.
  DataView view;                 ///< The training data, unless that is in files.
  /// Whether --data or --test was given for this leg. If so, the data is checked even if the run has ended.
  bool names_data = false;
  std::string* image = nullptr;  ///< Without a `file`, the root puts the bytes of the last checkpoint here.

  [[nodiscard]] std::string run_name() const { return file ? file->name() : "the run"; }
};

struct LegResult {
  Run run;                  ///< Complete only on the root. If the leg had a file, only that has a sparse q's entries.
  bool is_stopped = false;  ///< Whether a signal, a time limit or the caller stopped the run early.
};

/// Reads the data and trains a new run. `run` holds only a spec and, for `select`, the comparison of candidates; the
/// spec then says only how to read the data.
LegResult start_run(Cluster& cluster, Run run, const LegSettings& leg, Observer& observer);

/// Continues the run in `leg.file`. On the root, `amend` is called first, and may change the options that
/// `amend_for_resume` sets.
LegResult resume_run(Cluster& cluster, const std::function<void(Run&)>& amend, const LegSettings& leg,
                     Observer& observer);

}  // namespace lgm
