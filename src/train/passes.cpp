#include "train/passes.hpp"

#include "core/stopwatch.hpp"
#include "train/row_sets.hpp"

namespace lgm {

Passes::Passes(Cluster& cluster, Begin begin, std::uint64_t seed, const PassRows& rows, const LegSettings& leg,
               Derive derive)
    : Service(cluster, rows.training.blocks.rows),
      begin_(std::move(begin)),
      derive_(std::move(derive)),
      seed_(seed),
      rows_(rows),
      leg_(leg) {}

Evaluation Passes::take_part(const Request& request) {
  const Query& query = request.query;
  const Shard& shard = query.rows == RowSet::test ? rows_.test.value()
                                                  : (query.of_prior_rows ? rows_.for_prior.value() : rows_.training);
  const Selection selection = select_blocks(shard.blocks, query.rows, query.batch, seed_);
  Pass pass = begin_(request);
  pass.summation.is_interruptible = true;
  const Stopwatch stopwatch;
  Totals totals = sum_over(cluster_, shard, selection.blocks, leg_.threads, pass.summation);
  if (!cluster_.is_root()) return {};

  count(query.rows == RowSet::test ? 0 : selection.rows, totals.stop_wanted);
  const auto times_over = [&](Index rows) { return static_cast<double>(rows) / static_cast<double>(selection.rows); };
  if (query.wants.q_gradient) seconds_per_pass_ = stopwatch.seconds() * times_over(rows_.training.blocks.rows);
  for (double& total : totals.values) total *= times_over(selection.rows_in_set);
  return pass.finish(totals.values);
}

Evaluator Passes::evaluator() {
  return [this](const Query& query, const Point& point) {
    const Request request{query, point};
    announce([&] {
      const bool is_known = announced_theta_.size() > 0 && announced_theta_ == point.theta;
      announced_theta_ = point.theta;
      return Request{query, point, derive_ && !is_known ? derive_(point.theta) : Record()}.pack();
    });
    return take_part(request);
  };
}

}  // namespace lgm
