#include "effects/importance.hpp"

#include <algorithm>
#include <numeric>
#include "core/random.hpp"
#include "core/threads.hpp"
#include "effects/reference_grid.hpp"
#include "predict/row_losses.hpp"

namespace lgm {

std::vector<Importance> importance_by_loss(const Model& model, const Point& point, const Columns& rows, int threads) {
  constexpr Index kRowsAtATime = 256;
  const std::unique_ptr<LatentEvaluator> evaluator = begin_forecasts(model, point, Output::total_variance);
  const Observation observation = model.observation(point);
  const auto losses_of = [&](const Columns& columns) {
    const std::unique_ptr<Panel> panel = evaluator->make_panel();
    Vector all;
    Vector part;
    Marginals latent;
    for (Index first = 0; first < columns.rows; first += kRowsAtATime) {
      const Rows some(columns, first, std::min(kRowsAtATime, columns.rows - first));
      panel->forward(some, latent);
      losses_by_row(observation, some, latent, {Objective::direct}, part);
      all = joined(all, part);
    }
    return all;
  };
  const Vector unchanged = losses_of(rows);
  Vector shares = Vector::NullaryExpr(rows.rows, [&](Index i) { return observation.weight(Rows(rows), i); });
  shares /= shares.sum();
  // A row lends its value as often as its weight says. With equal weights, this is a permutation.
  std::vector<double> ends(rows.rows);
  std::partial_sum(shares.begin(), shares.end(), ends.begin());
  const Random random(model.spec().solver.seed, Purpose::swaps);
  std::vector<Index> sources(rows.rows);
  for (Index i = 0; i < rows.rows; ++i) {
    const double place = (static_cast<double>(random.permuted(i, rows.rows)) + 0.5) / static_cast<double>(rows.rows);
    sources[i] = std::lower_bound(ends.begin(), ends.end() - 1, place) - ends.begin();
  }

  const std::vector<Index> inputs = input_columns(model.schema());
  std::vector<Importance> all(inputs.size());
  parallel_for(threads, std::ssize(inputs), [&](int /*thread*/) -> ItemTask {
    return [&](Index k) {
      const Vector rises = losses_of(with_input_from(model.schema(), rows, inputs[k], sources)) - unchanged;
      const double rise = shares.dot(rises);
      all[k] = {inputs[k], rise, (shares.array() * (rises.array() - rise)).matrix().norm()};
    };
  });
  std::ranges::stable_sort(all, {},
                           [](const Importance& each) { return std::isnan(each.rise) ? kInfinity : -each.rise; });
  return all;
}

}  // namespace lgm
