#include "cluster/critical_path.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <numeric>
#include <utility>

namespace lgm {
namespace {

/// The CPU time of this thread, and of the processes that it has forked and waited for.
double cpu_seconds() {
  timespec own{};
  rusage children{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &own);
  getrusage(RUSAGE_CHILDREN, &children);
  return static_cast<double>(own.tv_sec + children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
         1e-6 * static_cast<double>(children.ru_utime.tv_usec + children.ru_stime.tv_usec) +
         1e-9 * static_cast<double>(own.tv_nsec);
}

double rounds_of_doubling(int ranks) { return std::ceil(std::log2(ranks)); }

}  // namespace

// The faster of a binomial tree, and a scatter followed by an allgather.
double Network::broadcast(double bytes) const {
  const double rounds = rounds_of_doubling(ranks);
  return std::min(messages(rounds, rounds * bytes), 2 * gather(bytes));
}

// The faster of recursive doubling, and a reduce-scatter followed by an allgather. Adding a byte costs as much as
// sending it.
double Network::reduction(double bytes) const {
  const double rounds = rounds_of_doubling(ranks);
  return std::min(messages(rounds, 2 * rounds * bytes), gather(2 * bytes) + gather(bytes));
}

double Network::gather(double bytes) const { return messages(rounds_of_doubling(ranks), bytes * (ranks - 1) / ranks); }

CriticalPath::Transfer::Transfer(CriticalPath& path, double seconds) : path_(path) {
  path.turn_to(path.present_);
  path.add_messages(seconds);
  ++path.transfers_;
}

CriticalPath::Transfer::~Transfer() {
  if (--path_.transfers_ == 0 && path_.is_on_) path_.booked_until_ = cpu_seconds();
}

CriticalPath::CriticalPath() : booked_until_(cpu_seconds()) {}

void CriticalPath::turn_to(Activity activity) {
  if (transfers_ == 0 && is_on_) {
    const double now = cpu_seconds();
    // Python can call from another thread, whose clock is another.
    interval_.at(static_cast<std::size_t>(present_)) += std::max(0.0, now - std::exchange(booked_until_, now));
  }
  present_ = activity;
}

void CriticalPath::add_messages(double seconds) {
  interval_.at(static_cast<std::size_t>(Activity::communication)) += seconds;
}

Index CriticalPath::bid(int rank, int ranks) const {
  return static_cast<Index>(1e9 * std::reduce(interval_.begin(), interval_.end())) * ranks + rank;
}

void CriticalPath::settle(Index largest_bid, int rank, int ranks) {
  const Index nanoseconds = largest_bid / ranks;
  seconds_ += 1e-9 * static_cast<double>(nanoseconds);
  if (largest_bid % ranks == rank) std::ranges::transform(own_part_, interval_, own_part_.begin(), std::plus());
  interval_ = {};
}

}  // namespace lgm
