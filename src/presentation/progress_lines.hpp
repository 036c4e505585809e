#pragma once

#include <deque>
#include "services/context.hpp"

namespace lgm::presentation {

/// Makes a line of each iteration, with an estimate of the time that its stage still needs.
class ProgressLines {
 public:
  explicit ProgressLines(const Spec& spec = {}) : tolerance_(spec.solver.tolerance) {}

  std::string next(const Iteration& iteration, const std::string& stage, const Outlook& outlook, bool with_bar);
  /// Forgets the iterations so far, since the next are of another fit.
  void restart() { stage_.clear(); }

 private:
  /// NaN if there is no estimate.
  double seconds_left(const Outlook& outlook);

  double tolerance_;
  std::string stage_;
  double first_remaining_ = 0;
  double expected_end_ = kNaN;                       ///< A running mean of the estimates, which are rough one by one.
  std::deque<std::pair<Iteration, double>> recent_;  ///< The stage's last few iterations, each with the nats left.
};

}  // namespace lgm::presentation
