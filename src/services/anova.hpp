// Tests of a GLM's terms, and comparisons of runs by their likelihood.
#pragma once

#include "services/refit.hpp"

namespace lgm::services {

struct AnovaOptions {
  std::optional<TestType> type;
  /// Some of "fixed", "smooth" and "random". By default it is all three, of which the last is left out if the training
  /// rows are gone.
  std::optional<Strings> tests;
  bool wants_likelihood = false;
};

struct Anova {
  std::vector<TermTest> terms;
  std::vector<std::pair<std::string, MaximumLikelihood>> runs;  ///< By path, from the fewest parameters to the most.
  Strings warnings;
};

/// Tests the terms of one run, or each of several runs against the next smaller. `data` is their training data. If it
/// names none, each run's own files are read.
Anova anova(Context& context, const std::vector<const FittedModel*>& runs, const Data& data,
            const AnovaOptions& options);

}  // namespace lgm::services
