#pragma once

#include "services/context.hpp"

namespace lgm::cli {

/// Prints notes, warnings, what a run understood of its data, and a line for each iteration.
class ProgressPrinter final : public Observer {
 public:
  void on_start(const Run& run, bool is_streamed) override;
  void on_iteration(const Iteration& iteration, const std::string& stage, double remaining) override;
  void on_note(const std::string& message) override;
  void on_warning(const std::string& message) override;

 private:
  double tolerance_ = 0;
  std::string stage_;
  double first_remaining_ = 0;
};

}  // namespace lgm::cli
