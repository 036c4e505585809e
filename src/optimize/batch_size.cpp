#include "optimize/batch_size.hpp"

namespace lgm {
namespace {

/// Batches are measured in rows for each of the M weights, since both the noise of a step and the root's work grow with
/// M.
constexpr struct {
  Index fewest_weights = 128;  ///< A smaller model counts as this large.
  Index first = 4;
  double least = 8;  ///< Below it, the root's work would outweigh that on the rows.
  /// The pace is what the validation loss gains while the steps grow by the factor e. The less that is, the less noise
  /// a step may have, so a batch has (pace_of_one / pace)^power rows for each weight.
  double pace_of_one = 0.65;
  double power = 1.5;
  double most_growth = 1.4;  ///< In one iteration.
  /// Early steps gain more from their number than from their accuracy. So a batch has at most the first of these times
  /// sqrt(steps) rows for each weight or, if that is more, the second times the steps as a share of all the rows.
  double most_at_first_step = 6;
  double most_share_per_step = 3e-4;
} kBatch;

}  // namespace

Index first_batch_rows(Index weights) { return kBatch.first * std::max(weights, kBatch.fewest_weights); }

Index grown_batch_rows(Index present, Index weights, Index all_rows, Index steps, const Vector& scores) {
  const Index half = (scores.size() - 1) / 2;
  const double pace = (scores[half] - scores[scores.size() - 1]) /
                      std::log(static_cast<double>(scores.size()) / static_cast<double>(half + 1));
  const auto unit = static_cast<double>(std::max(weights, kBatch.fewest_weights));
  const auto rows = static_cast<double>(all_rows);
  const auto age = static_cast<double>(steps);
  const double most =
      std::max(kBatch.most_at_first_step * std::sqrt(age) * unit, kBatch.most_share_per_step * age * rows);
  const double for_pace = pace > 0 ? std::pow(kBatch.pace_of_one / pace, kBatch.power) * unit : most;
  const double wanted = std::max(kBatch.least * unit, std::min(for_pace, most));
  return std::max(present,
                  static_cast<Index>(std::min({wanted, kBatch.most_growth * static_cast<double>(present), rows})));
}

}  // namespace lgm
