// A leg is one stretch of a run, from a start or a resume to a stop. Both functions are collective, and the root should
// hold a RunLock.
#pragma once

#include "data/views.hpp"
#include "store/run.hpp"

namespace lgm {

/// How work reports to a front end. Only the root's hears anything.
class Observer {
 public:
  virtual ~Observer() = default;
  /// The data has been read, and the model has its starting point.
  virtual void on_start(const Run& /*run*/, bool /*is_streamed*/) {}
  /// `remaining` estimates the nats left to gain in this stage, and is infinite if there is no estimate.
  virtual void on_iteration(const Iteration& /*iteration*/, const std::string& /*stage*/, double /*remaining*/) {}
  virtual void on_note(const std::string& /*message*/) {}
  virtual void on_warning(const std::string& message) = 0;
};

/// What one leg may choose without changing the result. Its time limit and signals are in the cluster's Stop.
struct LegSettings {
  std::optional<OutputPath> file;  ///< Without it there are no checkpoints.
  int threads = 1;
  double memory = 0;             ///< As in Input.
  std::string checkpoint_every;  ///< As --checkpoint-every. If it is empty, the run's own setting holds.
  DataView view;                 ///< The training data, unless that is in files.
  /// Whether the user has named the rows for this leg. They are then checked even against a run that has ended.
  bool names_data = false;

  [[nodiscard]] std::string run_name() const { return file ? file->name() : "the run"; }
};

struct LegResult {
  Run run;                  ///< Only the root has all of it.
  bool is_stopped = false;  ///< Whether a signal, a time limit or the caller ended the leg before the run.
};

/// A new run has only its spec and any comparison. With a comparison, the spec says only how to read the data.
LegResult start_run(Cluster& cluster, Run run, const LegSettings& leg, Observer& observer);

/// Continues the run in `leg.file`. On the root, `amend` may first change what `amend_for_resume` does.
LegResult resume_run(Cluster& cluster, const std::function<void(Run&)>& amend, const LegSettings& leg,
                     Observer& observer);

}  // namespace lgm
