#pragma once

#include "data/split.hpp"
#include "train/checkpoints.hpp"

namespace lgm {

/// A run's data, which is read once. It sets up, fits and scores a model on any Split of it. Every method is
/// collective.
class TrainingData {
 public:
  virtual ~TrainingData() = default;

  [[nodiscard]] virtual Index rows() const = 0;
  /// How many rows a Split can choose from. A single document counts as 1 here, though `rows` counts its tokens.
  [[nodiscard]] virtual Index divisible_rows() const { return rows(); }
  [[nodiscard]] virtual std::uint64_t fingerprint() const = 0;
  /// The fingerprint of the --test data, if there is any. The model must have been set up.
  [[nodiscard]] virtual std::optional<std::uint64_t> test_fingerprint(const StoredModel& stored) = 0;

  /// Makes the starting model for `stored.spec`. For a warm start, `stored` holds the model to start from.
  virtual void set_up(StoredModel& stored, const Split& part) = 0;

  struct FitScope {
    Split part;
    bool is_new;   ///< Whether the model was just set up, and is not resumed.
    bool is_last;  ///< Whether no other fit follows, so that this one may move the data instead of copying it.
  };
  /// Runs the training loop until the fit ends or must stop.
  virtual Status fit(Run& run, const FitScope& what, Checkpoints& checkpoints, Observer& observer) = 0;
  /// Scores a candidate of `select` on `part`. For the evidence, that is the loss term of the variational objective.
  virtual BinnedLosses score(const StoredModel& stored, const Split& part, Criterion criterion) = 0;
  /// Gives every rank a column's value in every row: a time or a number if `is_ordered`, and otherwise a group's code.
  virtual std::vector<double> fold_values(const Spec& /*spec*/, const std::string& /*name*/, bool /*is_ordered*/) {
    throw std::logic_error("only a table has columns");
  }
};

/// These read the data. For a new run they also fill in the part of `stored` that all candidates of `select` share.
/// `leg` and `observer` must outlast the result.
std::unique_ptr<TrainingData> open_table(Cluster& cluster, StoredModel& stored, bool is_new, const LegSettings& leg,
                                         Observer& observer);
std::unique_ptr<TrainingData> open_corpus(Cluster& cluster, StoredModel& stored, bool is_new, const LegSettings& leg,
                                          Observer& observer);

}  // namespace lgm
