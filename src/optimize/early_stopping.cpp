#include "optimize/early_stopping.hpp"

namespace lgm {
namespace {

constexpr struct {
  Index patience = 25;       ///< How many steps without a gain end the search.
  double least_gain = 1e-3;  ///< In nats for each row.
  double margin = 0.3;       ///< margin / sqrt(rows) is about the standard error of a difference of scores.
} kEarlyStopping;

}  // namespace

Progress EarlyStopping::advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const bool is_moving =
      (memory.search ? of_both_ : of_q_).advance(iterate, memory.lbfgs, function) == Progress::moving;
  if (is_moving && !memory.search) return Progress::moving;

  // The score is the predictive risk, even if a surrogate stands in for it in training.
  const Evaluation at = function.evaluate({{Objective::direct}, Output::loss, RowSet::validation}, iterate.point);
  const double score = at.loss / at.rows;
  if (!memory.search) {
    memory.search = ThetaSearch{iterate.point, score - kEarlyStopping.margin / std::sqrt(at.rows)};
    iterate = of_both_.initialize(std::move(iterate.point), memory.lbfgs, function);
    iterate.validation_loss = score;
    return Progress::moving;
  }
  iterate.validation_loss = score;
  ThetaSearch& search = *memory.search;
  if (score < search.score_to_beat) {
    search.chosen = iterate.point;
    search.score_to_beat = score;
  }
  const bool has_gained = score < search.least_score - kEarlyStopping.least_gain;
  if (has_gained) search.least_score = score;
  search.idle_steps = has_gained ? 0 : search.idle_steps + 1;
  if (is_moving && search.idle_steps < kEarlyStopping.patience) return Progress::moving;
  iterate = Iterate::of(search.chosen, problem_, problem_.query(Output::loss), function);
  return Progress::converged;
}

}  // namespace lgm
