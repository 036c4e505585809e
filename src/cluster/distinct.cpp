#include "cluster/distinct.hpp"

#include <boost/sort/pdqsort/pdqsort.hpp>

namespace lgm {
namespace {

/// Collective. Every rank's numbers, in rank order.
Vector numbers_of_all(Cluster& cluster, ConstSpan own) {
  const Strings messages = cluster.gather_all({reinterpret_cast<const char*>(own.data()), own.size_bytes()});
  std::size_t bytes = 0;
  for (const std::string& message : messages) bytes += message.size();
  Vector all(bytes / sizeof(double));
  for (char* end = reinterpret_cast<char*>(all.data()); const std::string& message : messages)
    end = std::ranges::copy(message, end).out;
  return all;
}

}  // namespace

void DistinctNumbers::compact() {
  boost::sort::pdqsort(numbers_.begin() + sorted_, numbers_.end());
  std::inplace_merge(numbers_.begin(), numbers_.begin() + sorted_, numbers_.end());
  numbers_.erase(std::unique(numbers_.begin(), numbers_.end()), numbers_.end());
  sorted_ = std::ssize(numbers_);
}

Vector DistinctNumbers::united(Cluster& cluster) && {
  constexpr Index kMostInSample = 64;
  compact();
  if (cluster.size() == 1) return as_vector(numbers_);
  std::vector<double> own_sample(std::min(sorted_, kMostInSample));
  for (Index k = 0; k < std::ssize(own_sample); ++k) own_sample[k] = numbers_[k * sorted_ / std::ssize(own_sample)];
  Vector sample = numbers_of_all(cluster, own_sample);
  std::ranges::sort(sample);

  std::vector<Index> counts;
  for (auto first = numbers_.begin(); std::ssize(counts) < cluster.size();) {
    const Index place = (std::ssize(counts) + 1) * sample.size() / cluster.size();
    const auto end = place < sample.size() ? std::lower_bound(first, numbers_.end(), sample[place]) : numbers_.end();
    counts.push_back(end - std::exchange(first, end));
  }
  numbers_ = cluster.exchange(cluster.plan_exchange(std::move(counts)), numbers_);
  sorted_ = 0;
  compact();
  return numbers_of_all(cluster, numbers_);
}

}  // namespace lgm
