#include "optimize/eta_search.hpp"

namespace lgm {
namespace {

constexpr struct {
  double factor = 4;
  double widest = 1024;      ///< Eta stays between 1 / this and this.
  double least_gain = 1e-3;  ///< In nats for each row.
} kEtaSearch;

}  // namespace

Problem EtaSearch::problem_at(double eta) const {
  Problem problem = problem_;
  problem.eta = eta;
  return problem;
}

Iterate EtaSearch::initialize(Point point, Memory& memory, ObjectiveFunction& function) const {
  return Lbfgs(problem_at(memory.eta)).initialize(std::move(point), memory.lbfgs, function);
}

Progress EtaSearch::advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const Progress progress = Lbfgs(problem_at(memory.eta)).advance(iterate, memory.lbfgs, function);
  iterate.eta = memory.eta;
  if (progress == Progress::moving) return progress;

  const Evaluation at = function.evaluate({{Objective::direct}, Output::loss, RowSet::validation}, iterate.point);
  const double score = at.loss / at.rows;
  const bool has_gained = memory.eta == 1 || score < memory.best_score - kEtaSearch.least_gain;
  if (has_gained) {
    memory.best = iterate.point;
    memory.best_eta = memory.eta;
    memory.best_score = score;
  }
  const bool turns = !has_gained && memory.best_eta == 1 && !std::exchange(memory.goes_down, true);
  memory.eta = memory.goes_down ? memory.best_eta / kEtaSearch.factor : memory.best_eta * kEtaSearch.factor;
  const bool goes_on = (has_gained || turns) && std::max(memory.eta, 1 / memory.eta) <= kEtaSearch.widest;
  if (!goes_on) memory.eta = memory.best_eta;
  iterate = initialize(memory.best, memory, function);
  iterate.eta = memory.eta;
  iterate.validation_loss = score;
  return goes_on ? Progress::moving : Progress::converged;
}

}  // namespace lgm
