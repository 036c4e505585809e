// Training and resuming. Both are collective, the root should hold a RunLock, and only the root's Observer hears
// anything.
#pragma once

#include "store/run.hpp"

namespace lgm {

class Source;

class Observer {
 public:
  virtual ~Observer() = default;
  virtual void on_start(const Run& run, bool is_streamed) = 0;
  /// `remaining` is the estimate of the nats left to gain in this stage; infinite if there is none.
  virtual void on_iteration(const Iteration& iteration, const std::string& stage, double remaining) = 0;
  virtual void on_note(const std::string& message) = 0;
  virtual void on_warning(const std::string& message) = 0;
  /// The run file has been written, unless a trial of `select` has ended.
  virtual void on_finish(const Run& run) = 0;
};

/// What one leg may choose without changing the result. Its time limit and signals are in the cluster's Stop.
struct LegSettings {
  OutputPath path;
  int threads = 1;
  double memory = 0;             ///< As in Input.
  std::string checkpoint_every;  ///< As --checkpoint-every; empty for the run's own, or the default.
  Source* table = nullptr;       ///< As in Input, for the training rows.
  /// Whether the user has named the rows for this leg. They are then checked even against a run that has ended.
  bool names_data = false;
};

/// With a comparison, `options` say only how to read the data, in a way that suits every candidate.
Status train(Cluster& cluster, Options options, std::optional<Comparison> comparison, const LegSettings& leg,
             Observer& observer);

/// `amend` may change the run's options in ways that keep its course: where the data is, and max_iterations.
Status resume(Cluster& cluster, const std::function<void(Run&)>& amend, const LegSettings& leg, Observer& observer);

/// "90s", "10m", "4h" or "2d" in seconds.
std::optional<double> parse_duration(const std::string& text);

}  // namespace lgm
