#pragma once

#include "data/split.hpp"
#include "train/checkpoints.hpp"

namespace lgm {

/// A run's data, read once, with the way to fit its kind of model to any part of it. Everything here is collective.
class Subject {
 public:
  virtual ~Subject() = default;

  [[nodiscard]] virtual Index rows() const = 0;
  /// How many there are for a Split to choose from: one document has many rows, but counts as one.
  [[nodiscard]] virtual Index divisible_rows() const { return rows(); }
  [[nodiscard]] virtual std::uint64_t fingerprint() const = 0;
  /// It is nothing without --test. `fitted` must have been started.
  [[nodiscard]] virtual std::optional<std::uint64_t> test_fingerprint(const Fitted& fitted) = 0;

  /// Makes the starting model for `fitted.options`. For a warm start, `fitted` holds the model to start from.
  virtual void start(Fitted& fitted, const Split& part) = 0;
  /// One leg, of a run that was just started or else is resumed. After a fit that `is_last` the data may be gone.
  struct Fit {
    Split part;
    bool is_new;
    bool is_last;
  };
  virtual Status fit(Run& run, const Fit& what, Checkpoints& checkpoints, Observer& observer) = 0;
  /// The Bayes loss, or without `is_held_out` the loss of the variational objective.
  virtual BinnedLosses score(const Fitted& fitted, const Split& part, bool is_held_out) = 0;
};

/// For a new run, these fill in all of `fitted` that does not depend on the candidate. `leg` and `observer` must last.
std::unique_ptr<Subject> open_table(Cluster& cluster, Fitted& fitted, bool is_new, const LegSettings& leg,
                                    Observer& observer);
std::unique_ptr<Subject> open_corpus(Cluster& cluster, Fitted& fitted, bool is_new, const LegSettings& leg);

}  // namespace lgm
