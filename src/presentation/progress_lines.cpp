#include "presentation/progress_lines.hpp"

#include <fmt/format.h>

namespace lgm::presentation {

namespace {

/// As in 45s, 12m or 1.5h.
std::string rough_duration(double seconds) {
  if (seconds < 90) return fmt::format("{:.0f}s", seconds);
  return seconds < 5400 ? fmt::format("{:.0f}m", seconds / 60) : fmt::format("{:.1f}h", seconds / 3600);
}

}  // namespace

/// Without an estimate of the passes, it assumes that the nats left go on falling by the same factor each second.
double ProgressLines::seconds_left(const Outlook& outlook) {
  constexpr double kNewestShare = 0.25;
  const auto& [first, first_nats] = recent_.front();
  const Iteration& last = recent_.back().first;
  const double share = std::isnan(outlook.passes)
                           ? std::log(outlook.nats / tolerance_) / std::log(first_nats / outlook.nats)
                           : outlook.passes / (last.passes - first.passes);
  const double seconds = share * (last.seconds - first.seconds);
  if (!(seconds > 0 && std::isfinite(seconds))) return kNaN;
  const double end = last.seconds + seconds;
  expected_end_ = expected_end_ > last.seconds ? std::lerp(expected_end_, end, kNewestShare) : end;
  return std::min(expected_end_ - last.seconds, outlook.seconds_allowed);
}

std::string ProgressLines::next(const Iteration& iteration, const std::string& stage, const Outlook& outlook,
                                bool with_bar) {
  constexpr std::size_t kMostRecent = 6;
  const double remaining = outlook.nats;
  if (std::exchange(stage_, stage) != stage) {
    first_remaining_ = remaining;
    expected_end_ = kNaN;
    recent_.clear();
  }
  recent_.emplace_back(iteration, remaining);
  if (recent_.size() > kMostRecent) recent_.pop_front();

  std::string line = fmt::format("{:4} {:6.1f}s  {}  objective {:.8g}", iteration.iteration, iteration.seconds, stage,
                                 iteration.objective);
  const bool is_of_corpus = !std::isnan(iteration.loss_per_token);
  if (is_of_corpus)
    line = fmt::format("{:4} {:6.1f}s  {:<17}  loss per token {:.4f}", iteration.iteration, iteration.seconds, stage,
                       iteration.loss_per_token);
  if (outlook.eta) line += fmt::format("  eta {:g}", *outlook.eta);
  if (!std::isnan(iteration.validation_risk))
    line += is_of_corpus ? fmt::format("  validation perplexity {:.1f}", std::exp(iteration.validation_risk))
                         : fmt::format("  validation {:.5f}", iteration.validation_risk);
  if (!std::isnan(iteration.test.bayes)) line += fmt::format("  test {:.5f}", iteration.test.bayes);
  if (std::isfinite(remaining)) line += fmt::format("  left {:.1e}", remaining);
  if (const double seconds = seconds_left(outlook); seconds >= 1)
    line += fmt::format("  ~{} to go{}", rough_duration(seconds), outlook.is_last_stage ? "" : " in this stage");
  if (with_bar) {
    // The bar runs over the orders of magnitude between the stage's first estimate and the tolerance.
    constexpr int kWidth = 10;
    const double done =
        remaining <= tolerance_ ? 1 : std::log(first_remaining_ / remaining) / std::log(first_remaining_ / tolerance_);
    const auto filled = static_cast<std::size_t>(std::fmin(std::fmax(done, 0), 1) * kWidth);
    line = fmt::format("[{:<{}}]{}", std::string(filled, '#'), kWidth, line);
  }
  return line;
}

}  // namespace lgm::presentation
