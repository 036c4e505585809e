// What predict, evaluate and simulate do for a topic model. All are collective.
#pragma once

#include "cli/command.hpp"
#include "risk/predictions.hpp"
#include "store/run.hpp"

namespace lgm::cli {

/// What `predict` has written, for any model.
struct Output {
  Strings names;
  Index rows;
  Strings warnings;
};
Output predict_corpus(Cluster& cluster, const Arguments& arguments, const Fitted& fitted, const OutputPath& out);

/// What `evaluate` reports, for any model.
struct Report {
  std::vector<std::pair<std::string, Index>> counts;
  Scores scores;
  Strings warnings;
};
Report score_corpus(Cluster& cluster, const Arguments& arguments, const Fitted& fitted);

/// Writes documents [first, first + count) to `out`, and returns the truth as JSON.
std::string simulate_corpus(Cluster& cluster, const Arguments& arguments, const OutputPath& out, Index first,
                            Index count);

}  // namespace lgm::cli
