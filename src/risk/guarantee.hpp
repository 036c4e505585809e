#pragma once

#include <optional>

#include "core/types.hpp"

namespace lgm {

struct BoundTerm {
  std::string name;
  std::string meaning;
  double value;
  double printed = kNaN;  ///< The value by the paper's printed formula, where that differs.
};

/// A risk that can be reached without learning. A bound that does not beat it is vacuous.
struct Baseline {
  double risk;
  std::string name;
};

/// A bound, or why there is none.
struct Guarantee {
  std::optional<double> value;
  std::string source;
  std::string promise;
  std::string vacuous;  ///< Why the value says nothing; empty if it does say something.
  std::vector<BoundTerm> terms;
  Strings unmet;  ///< Each names an assumption, and the options that would meet it.

  /// Returns `holds`.
  bool require(bool holds, std::string otherwise) {
    if (!holds) unmet.push_back(std::move(otherwise));
    return holds;
  }
};

struct Certification {
  Index rows = 0;
  double smoothing = 0;
  Guarantee excess;
  Guarantee loss;
  Guarantee error;
  Strings assumptions;  ///< Those that no program can check.
};

/// What is asked for, and what is known of the run besides its model.
struct CertifyOptions {
  double confidence = 0.95;
  double smoothing = 0.01;
  bool has_converged = true;
  Index candidates = 1;  ///< How many candidates `select` chose among.
  int threads = 1;
};

}  // namespace lgm
