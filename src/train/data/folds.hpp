#pragma once

#include "data/split.hpp"
#include "store/run.hpp"
#include "train/data/training_data.hpp"

namespace lgm {

/// The rows on which each trial of a comparison is fitted and scored.
class Folds {
 public:
  /// Collective. A fold column is read from the data.
  Folds(TrainingData& data, const Run& run);

  /// These two are for the trial that is under way.
  [[nodiscard]] Split held_out(const Comparison& comparison) const;
  [[nodiscard]] Split training(const Comparison& comparison) const;

 private:
  template <class Test>
  [[nodiscard]] Split rows_whose_part(Test passes) const;

  std::uint64_t seed_;
  /// Each row's part, if a column decides. In time order there is one more part than folds, and they count from the
  /// latest.
  std::vector<std::uint8_t> parts_;
};

}  // namespace lgm
