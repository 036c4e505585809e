#pragma once

#include "cluster/cluster.hpp"
#include "core/matrix.hpp"
#include "core/threads.hpp"

namespace lgm {

/// Runs of numbers between ranks that both know what travels, and in which order.
class Parcels {
 public:
  explicit Parcels(Cluster& cluster) : cluster_(cluster), outgoing_(cluster.size()), next_(cluster.size()) {}

  void put(int to, const double* first, Index count) {
    outgoing_[to].insert(outgoing_[to].end(), first, first + count);
  }

  /// Collective.
  void exchange() {
    std::vector<Index> counts;
    for (const std::vector<double>& each : outgoing_) counts.push_back(std::ssize(each));
    std::vector<double> all;
    all.reserve(std::reduce(counts.begin(), counts.end()));
    for (std::vector<double>& each : outgoing_) {
      all.insert(all.end(), each.begin(), each.end());
      each.clear();
    }
    const Traffic traffic = cluster_.plan_exchange(std::move(counts));
    received_ = cluster_.exchange(traffic, all);
    std::exclusive_scan(traffic.received.begin(), traffic.received.end(), next_.begin(), Index{0});
  }

  /// The next so many numbers from a rank.
  const double* take(int from, Index count) {
    return received_.data() + std::exchange(next_[from], next_[from] + count);
  }

 private:
  Cluster& cluster_;
  std::vector<std::vector<double>> outgoing_;
  std::vector<double> received_;
  std::vector<Index> next_;
};

/// Collective. Puts every rank's values into the root's `all`, in rank order. The root's may be in their place already.
inline void gather_to_root(Cluster& cluster, ConstSpan own, Span all) {
  if (cluster.is_root() && own.data() != all.data()) std::ranges::copy(own, all.begin());
  char* end = cluster.is_root() ? reinterpret_cast<char*>(all.data() + own.size()) : nullptr;
  cluster.stream_to_root(
      cluster.is_root() ? "" : std::string(reinterpret_cast<const char*>(own.data()), own.size_bytes()),
      [&](const std::string& received) { end = std::ranges::copy(received, end).out; });
}

/// Collective. Gives every rank all the values, each of which is +0 on all ranks but one.
inline void unite(Cluster& cluster, Span values) {
  cluster.sum(std::span(reinterpret_cast<std::uint64_t*>(values.data()), values.size()));
}

/// Collective. A matrix whose columns are dealt out to the ranks and their threads. `fill` gets the number of a column
/// and its values, which start as 0. Unless the work `is_long`, every rank does all of it.
template <class Fill>
Matrix shared_columns(Cluster& cluster, Index rows, Index columns, bool is_long, Fill fill) {
  Matrix out = Matrix::Zero(rows, columns);
  const int ranks = is_long ? cluster.size() : 1;
  parallel_for(is_long ? SharedThreads::count() : 1, columns, [&](int /*thread*/) -> ItemTask {
    return [&](Index k) {
      if (k % ranks == cluster.rank() % ranks) fill(k, Span(out.col(k).data(), rows));
    };
  });
  if (ranks > 1) unite(cluster, entries(out));
  return out;
}

}  // namespace lgm
