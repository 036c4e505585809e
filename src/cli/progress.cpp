#include "cli/progress.hpp"

#include <fmt/format.h>
#include <sched.h>

#include "cli/console.hpp"
#include "services/fitted_model.hpp"

namespace lgm::cli {

void ProgressPrinter::on_warning(const std::string& message) { print_warning(message); }

void ProgressPrinter::on_start(const Run& run, bool is_streamed) {
  tolerance_ = run.model.spec.solver.tolerance;
  const auto model = services::FittedModel::of(run);
  print_message(fmt::format(
      "{}{}\n{}", run.trajectory.empty() ? "" : fmt::format("resuming after iteration {}: ", run.trajectory.size()),
      run.comparison ? fmt::format("choosing among {} candidates", run.comparison->size()) : model->describe(),
      model->describe_data(is_streamed)));
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) < run.legs.back().threads) {
    print_warning(fmt::format("{} threads share {} core(s). Under mpirun, add --bind-to none.", run.legs.back().threads,
                              CPU_COUNT(&cores)));
  }
}

void ProgressPrinter::on_iteration(const Iteration& iteration, const std::string& stage, double remaining) {
  std::string line = fmt::format("{:4} {:6.1f}s  {}  objective {:.8g}", iteration.iteration, iteration.seconds, stage,
                                 iteration.objective);
  if (!std::isnan(iteration.test.bayes)) line += fmt::format("  test {:.5f}", iteration.test.bayes);
  if (std::isfinite(remaining)) line += fmt::format("  left {:.1e}", remaining);
  if (std::exchange(stage_, stage) != stage) first_remaining_ = remaining;
  if (is_terminal()) {
    // The bar runs over the orders of magnitude between the stage's first estimate and the tolerance.
    constexpr int kWidth = 10;
    const double done =
        remaining <= tolerance_ ? 1 : std::log(first_remaining_ / remaining) / std::log(first_remaining_ / tolerance_);
    const auto filled = static_cast<std::size_t>(std::fmin(std::fmax(done, 0), 1) * kWidth);
    line = fmt::format("[{:<{}}]{}", std::string(filled, '#'), kWidth, line);
  }
  print_progress(line);
}

void ProgressPrinter::on_note(const std::string& message) {
  stage_.clear();
  print_message(message);
}

}  // namespace lgm::cli
