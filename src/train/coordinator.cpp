#include "train/coordinator.hpp"

#include "cluster/tile_sharing.hpp"
#include "core/threads.hpp"

namespace lgm {
namespace {

// The last byte of a broadcast message says which kind it is.
constexpr char kRequest = 'r';
constexpr char kTask = 'k';
constexpr char kTimes = 't';
constexpr char kTiles = 'm';

}  // namespace

void Coordinator::drive(const std::function<void()>& work) {
  std::string bytes;  // An empty request ends the loop.
  const Ledger::Entry entry(cluster_.ledger(), Activity::step);
  const InterruptibleScope
      unless_chosen;  // Checkpoints must be finished, so each kind of work opens a scope of its own.
  if (cluster_.is_root()) {
    const SharedThreads helpers(SharedThreads::count(), cluster_.size() > 1 && tile_context_.has_value()
                                                            ? static_cast<TileCrew*>(this)
                                                            : nullptr);
    work();
    return cluster_.broadcast(bytes);
  }
  while (true) {
    try {
      cluster_.broadcast(bytes);
      if (bytes.empty()) return;
      if (bytes.back() == kTimes) share_times();
      if (bytes.back() == kRequest) serve(std::string_view(bytes).substr(0, bytes.size() - 1));
      if (bytes.back() == kTiles) follow_tiles(cluster_, bytes, tile_context_);
      if (bytes.back() == kTask) serve_task(std::string_view(bytes).substr(0, bytes.size() - 1));
    } catch (const Interrupted& interruption) {
      cluster_.agree_on(interruption);  // The root does the same, and then writes a checkpoint.
    }
  }
}

void Coordinator::announce(const std::function<std::string()>& pack) {
  if (cluster_.size() == 1) return;
  std::string bytes = pack() + kRequest;
  cluster_.broadcast(bytes);
}

void Coordinator::announce_task(const std::function<std::string()>& pack) {
  if (cluster_.size() == 1) return;
  std::string bytes = pack() + kTask;
  cluster_.broadcast(bytes);
}

void Coordinator::share(const TileJob& job, const PlaceTile& place) {
  std::string bytes = outline_of(job) + kTiles;
  cluster_.broadcast(bytes);
  lead_tiles(cluster_, job, place);
}

std::vector<Times> Coordinator::times_of_ranks() {
  std::string bytes(1, kTimes);
  cluster_.broadcast(bytes);
  return share_times();
}

std::vector<Times> Coordinator::share_times() {
  constexpr std::size_t kEach = kActivityNames.size();
  std::vector<double> all(cluster_.size() * kEach);
  std::ranges::copy(cluster_.ledger().seconds(), &all[cluster_.rank() * kEach]);
  cluster_.sum_exact_terms(all);
  std::vector<Times> times(cluster_.size());
  for (std::size_t rank = 0; rank < times.size(); ++rank) std::copy_n(&all[rank * kEach], kEach, times[rank].begin());
  return times;
}

void Coordinator::count(Index rows_evaluated, bool stop_wanted) {
  rows_evaluated_ += rows_evaluated;
  stop_wanted_ = stop_wanted_ || stop_wanted;
}

}  // namespace lgm
