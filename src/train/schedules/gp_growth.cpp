#include "train/schedules/gp_growth.hpp"

#include <fmt/format.h>

#include "train/data/row_sets.hpp"
#include "train/schedules/diagnosis.hpp"
#include "train/schedules/plan.hpp"

namespace lgm {
namespace {

constexpr struct {
  Index most_inducing = 2048;
  double least_gain = 0.02;  ///< In nats for each row.
  /// A size M has the work M^2 (rows + rows_per_input M): the final fit, and the steps before it.
  double rows_per_input = 100;
  double work_per_nat = 1e13;
  /// A step costs M^3, and the larger models start nearer to their optima. So a stage has at most this over M steps.
  Index steps_times_inducing = 49'152;
  Index fewest_steps = 24;
} kGrowth;

double gain_worth_size(Index inducing, Index rows) {
  const auto size = static_cast<double>(inducing);
  const double work = square(size) * (static_cast<double>(rows) + kGrowth.rows_per_input * size);
  return std::max(kGrowth.least_gain, work / kGrowth.work_per_nat);
}

}  // namespace

bool chooses_inducing(const Spec& spec, const Blocks& blocks) {
  // The other objectives use the conditional variance as noise, and several functions do not report it.
  return spec.gp.picks_inducing && spec.objective.kind == Objective::elbo && !spec.has_several_functions() &&
         !spec.is_fixed(Fixed::inducing) && !spec.solver.certifiable && has_validation(blocks);
}

std::optional<WantedSize> wanted_size(const GrowthSigns& signs) {
  if (signs.inputs_if_exact && signs.is_at_noise_floor) return WantedSize{*signs.inputs_if_exact, true};
  if (!(signs.cost > kLargestHarmlessCost)) return std::nullopt;
  const double gain_of_doubling = std::isnan(signs.last_gain) ? signs.cost : signs.last_gain;
  if (const std::optional<Index> all = signs.inputs_if_exact) {
    const double doublings = std::log2(static_cast<double>(*all) / static_cast<double>(signs.inducing));
    if (doublings * gain_of_doubling > gain_worth_size(*all, signs.rows)) return WantedSize{*all, true};
  }
  const Index doubled = 2 * signs.inducing;
  if (doubled > kGrowth.most_inducing || gain_of_doubling <= gain_worth_size(doubled, signs.rows)) return std::nullopt;
  return WantedSize{doubled};
}

Stage stage_after_growth(const Spec& spec, const WantedSize& size) {
  Stage stage{fmt::format("{} inducing inputs", size.inducing), Method::exact_evidence, CovarianceForm::full,
              variational_problem(spec), true};
  if (size.is_exact) return stage;
  stage.method = Method::minibatch;
  stage.problem.rows = RowSet::fitting;
  stage.may_grow = true;
  stage.most_steps = std::max(kGrowth.fewest_steps, kGrowth.steps_times_inducing / size.inducing);
  return stage;
}

}  // namespace lgm
