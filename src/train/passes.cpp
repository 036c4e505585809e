#include "train/passes.hpp"

#include "core/stopwatch.hpp"
#include "train/row_sets.hpp"

namespace lgm {

Passes::Passes(Cluster& cluster, const Model& model, const Shard& training, const std::optional<Shard>& test,
               int threads, std::function<bool()> wants_stop)
    : cluster_(cluster),
      model_(model),
      training_(training),
      test_(test),
      threads_(threads),
      wants_stop_(std::move(wants_stop)) {}

Evaluation Passes::take_part(const Request& request) {
  const Query& query = request.query;
  const Shard& shard = query.rows == RowSet::test ? test_.value() : training_;
  const Selection selection = select_blocks(shard.blocks, query.rows, query.batch, model_.options().seed);
  const Pass pass = model_.begin(request);
  const Stopwatch stopwatch;
  Totals totals = sum_over(cluster_, shard, selection.blocks, threads_, pass.summation, wants_stop_);
  if (!cluster_.is_root()) return {};

  stop_wanted_ = stop_wanted_ || totals.stop_wanted;
  if (query.rows != RowSet::test) rows_evaluated_ += selection.rows;
  const auto times_over = [&](Index rows) { return static_cast<double>(rows) / static_cast<double>(selection.rows); };
  if (query.wants.q_gradient) seconds_per_pass_ = stopwatch.seconds() * times_over(shard.blocks.rows);
  for (double& total : totals.values) total *= times_over(selection.rows_in_set);
  return pass.finish(totals.values);
}

Landscape Passes::landscape() {
  return {[this](const Query& query, const Point& point) {
            const Request request{query, point};
            if (cluster_.size() > 1) {
              std::string bytes = request.pack();
              cluster_.broadcast(bytes);
            }
            return take_part(request);
          },
          [this](const Vector& theta, Objective objective) { return model_.freedom(theta, objective); },
          [this](const Point& point, const Vector& theta) { return model_.moved(point, theta); }};
}

void Passes::drive(const std::function<void()>& work) {
  std::string bytes;  // An empty request ends the service.
  if (cluster_.is_root()) {
    cluster_.together([&] {
      try {
        work();
      } catch (...) {
        cluster_.broadcast(bytes);
        throw;
      }
      cluster_.broadcast(bytes);
    });
    return;
  }
  for (cluster_.broadcast(bytes); !bytes.empty(); cluster_.broadcast(bytes)) {
    try {
      take_part(Request::unpack(bytes));
    } catch (const AgreedFailure&) {
      continue;  // The root has it too, and will end the service.
    }
  }
  cluster_.together([] {});
}

}  // namespace lgm
