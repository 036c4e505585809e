#include "train/distributed_objective.hpp"

#include "core/stopwatch.hpp"
#include "train/data/row_sets.hpp"

namespace lgm {

Evaluation DistributedObjective::evaluate_on_ranks(Request request) {
  request.of_prior_rows = of_prior_rows_;
  Pass pass = begin_pass(request);
  announce([&] {
    request.prepared = pass.prepared();
    if (!request.prepared.values().empty()) request.point = {.theta = request.point.theta};
    return pack(request);
  });
  request.prepared = {};
  return sum_blocks(request, std::move(pass));
}

void DistributedObjective::serve(std::string_view bytes) {
  const auto request = unpack<Request>(bytes);
  sum_blocks(request, begin_pass(request));
}

/// Every rank runs this for each pass: the root from `evaluate_on_ranks`, and the others from `serve`.
Evaluation DistributedObjective::sum_blocks(const Request& request, Pass pass) {
  const Query& query = request.query;
  const Shard& shard = query.rows == RowSet::test ? shards_.test.value() : training_shard(request.of_prior_rows);
  const Selection selection = select_blocks(shard.blocks, query.rows, query.batch, seed_);
  pass.summation.is_interruptible = pass.summation.is_for_root = true;
  const Stopwatch stopwatch;
  Totals totals = sum_over(cluster_, shard, selection.blocks, threads_, pass.summation);
  if (!cluster_.is_root()) return {};

  count(query.rows == RowSet::test ? 0 : selection.rows, totals.stop_wanted);
  const auto scale_to = [&](Index rows) { return static_cast<double>(rows) / static_cast<double>(selection.rows); };
  if (query.wants_q_gradient()) seconds_per_pass_ = stopwatch.seconds() * scale_to(shards_.training.blocks.rows);
  // Scale a minibatch's sums up to the whole set of rows. For a full pass the factor is 1.
  for (double& total : totals.values) total *= scale_to(selection.rows_in_set);
  return pass.finish(totals.values);
}

}  // namespace lgm
