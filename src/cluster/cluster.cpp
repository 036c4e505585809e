#include "cluster/cluster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "core/error.hpp"

namespace lgm {
namespace {

// Of several ranks' failures, that with the least precedence is reported. A fault in the input has its position.
constexpr Index kInternalFailure = -1;
constexpr Index kNoFailure = std::numeric_limits<Index>::max();
constexpr Index kStopped = kNoFailure - 1;

struct LocalFailure {
  Index precedence = kNoFailure;
  std::string message;
  std::string option;
};

LocalFailure describe_failure(const std::exception_ptr& failure, int rank) {
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    return {error.position(), error.what(), error.option()};
  } catch (const Interrupted& error) {
    return {kStopped, error.what()};
  } catch (const std::bad_alloc&) {
    return {kInternalFailure, fmt::format("rank {} ran out of memory: {}.", rank, memory_budget().describe())};
  } catch (const std::exception& error) {
    return {kInternalFailure, error.what()};
  } catch (...) {
    return {kInternalFailure, fmt::format("rank {} failed for an unknown reason.", rank)};
  }
}

/// Gives every rank the message of the first rank whose failure has this precedence. Nothing could report a failure
/// of this exchange itself, so one ends the process.
AgreedFailure agreed_failure(Index precedence, LocalFailure own, Transport& transport) noexcept {
  Index first = own.precedence == precedence ? transport.rank() : transport.size();
  transport.reduce(Reduction::least_index, &first, 1, false);
  const auto from = static_cast<int>(first);
  for (std::string* text : {&own.message, &own.option}) {
    std::size_t size = text->size();
    transport.broadcast({reinterpret_cast<char*>(&size), sizeof size}, from);
    text->resize(size);
    transport.broadcast(*text, from);
  }
  using enum AgreedFailure::Kind;
  return {std::move(own.message),
          precedence == kInternalFailure ? failure : (precedence == kStopped ? stop : bad_input),
          std::move(own.option)};
}

}  // namespace

Cluster::Cluster(Stop& stop, std::unique_ptr<Transport> transport)
    : transport_(std::move(transport)), stop_(stop), rank_(transport_->rank()), size_(transport_->size()) {}

Index Cluster::call_roll(Call call, Index number, const std::exception_ptr& own_failure) {
  if (failure_) throw AgreedFailure(*failure_);
  LocalFailure own = own_failure ? describe_failure(own_failure, rank_) : LocalFailure();
  std::array<Index, 5> least{own.precedence, -number, static_cast<Index>(call), -static_cast<Index>(call)};
  const CriticalPath::Transfer transfer(ledger_.path(), network().reduction(sizeof least));
  const Ledger::Entry waiting(ledger_, Activity::waiting);
  least[4] = -ledger_.path().bid(rank_, size_);
  transport_->reduce(Reduction::least_index, least.data(), least.size(), false);
  ledger_.path().settle(-least[4], rank_, size_);
  if (least[0] == kNoFailure && least[2] == static_cast<Index>(Call::abandonment))
    throw Interrupted(std::vector<ExactSum>());
  if (least[0] != kNoFailure) {
    failure_ = agreed_failure(least[0], std::move(own), *transport_);
  } else if (least[2] != -least[3]) {
    // A rank has caught an exception in the middle of an exchange, and gone on to another.
    failure_.emplace("the ranks fell out of step after an error on one of them.", AgreedFailure::Kind::failure);
  }
  if (failure_) throw AgreedFailure(*failure_);
  return -least[1];
}

void Cluster::run(const std::function<void()>& command) {
  try {
    together(command);
  } catch (...) {
    call_roll(Call::agreement, 0, std::current_exception());
  }
}

void Cluster::together(const std::function<void()>& local_work) {
  local_work();
  call_roll(Call::agreement);
}

void Cluster::agree_on(const Interrupted& interruption) {
  try {
    if (!interruption.is_agreed) call_roll(Call::abandonment);
  } catch (const Interrupted&) {
    // Every rank has now abandoned its work, and the next lines tell the root why.
  }
  std::array<Index, 1> asked{stop_.is_asked() ? 1 : 0};
  sum(asked);
  if (asked[0] > 0) stop_.ask(Stop::kSoon);
}

void Cluster::wait_for_all() { transport_->barrier(); }

MemoryBudget Cluster::memory_of_rank() {
  call_roll(Call::hosts);
  const MemoryBudget own = memory_budget([this] {
    const CriticalPath::Transfer transfer(ledger_.path(), network().gather(size_ * sizeof(Index)));
    return transport_->ranks_on_this_machine();
  }());
  const Index bytes = -call_roll(Call::size, -static_cast<Index>(own.bytes));
  const Index limit = call_roll(Call::size, bytes == static_cast<Index>(own.bytes) ? static_cast<Index>(own.limit) : 0);
  return {static_cast<double>(bytes), static_cast<MemoryBudget::Limit>(limit)};
}

Times Cluster::critical_path() {
  call_roll(Call::agreement);
  Times times = ledger_.path().own_part();
  reduce<double>(Reduction::sum_of_doubles, times);
  return times;
}

void Cluster::broadcast(std::string& bytes, int from) {
  bytes.resize(call_roll(Call::size, rank_ == from ? std::ssize(bytes) : 0));
  broadcast_bytes(bytes, from);
}

void Cluster::broadcast_bytes(std::span<char> bytes, int from) {
  if (bytes.empty()) return;
  call_roll(Call::broadcast);
  const CriticalPath::Transfer transfer(ledger_.path(), network().broadcast(bytes.size()));
  const Ledger::Entry sending(ledger_, Activity::communication);
  transport_->broadcast(bytes, from);
}

void Cluster::broadcast_in_place(Span values) {
  broadcast_bytes({reinterpret_cast<char*>(values.data()), values.size_bytes()}, 0);
}

template <class Element>
void Cluster::reduce(Reduction how, std::span<Element> values, bool is_for_root) {
  call_roll(Call::reduction);
  const CriticalPath::Transfer transfer(ledger_.path(), network().reduction(values.size_bytes()));
  const Ledger::Entry sending(ledger_, Activity::communication);
  transport_->reduce(how, values.data(), std::ssize(values), is_for_root);
}

void Cluster::sum_to_root(Sums sums) { reduce(Reduction::exact_sum, sums, true); }
void Cluster::sum(Sums sums) { reduce(Reduction::exact_sum, sums); }
void Cluster::sum(std::span<std::uint64_t> counts) { reduce(Reduction::sum_of_unsigned, counts); }
void Cluster::sum(std::span<Index> counts) { reduce(Reduction::sum_of_indices, counts); }
void Cluster::sum_exact_terms(Span values) { reduce(Reduction::sum_of_doubles, values); }
void Cluster::maximum(Span values) { reduce(Reduction::largest_double, values); }

Strings Cluster::gather_all(const std::string& bytes) {
  std::vector<Index> sizes(size_);
  sizes[rank_] = std::ssize(bytes);
  sum(sizes);
  const auto total = static_cast<double>(std::reduce(sizes.begin(), sizes.end()));
  // The transport also copies what has arrived.
  const CriticalPath::Transfer transfer(ledger_.path(), network().gather(total) + Network::messages(0, total));
  const Ledger::Entry sending(ledger_, Activity::communication);
  return transport_->gather_all(bytes, sizes, [this] { call_roll(Call::gather); });
}

void Cluster::stream_to_root(const std::string& bytes, const std::function<void(const std::string&)>& receive) {
  const Index longest = call_roll(Call::size, is_root() ? 0 : std::ssize(bytes));
  std::string incoming;
  if (is_root()) incoming.reserve(longest);
  call_roll(Call::gather);
  if (!is_root()) {
    const CriticalPath::Transfer transfer(ledger_.path(), 0);  // The root counts it.
    return transport_->send_to_root(bytes);
  }
  std::exception_ptr failure;
  for (int from = 0; from < size_; ++from) {
    if (from != rank_) {
      const CriticalPath::Transfer transfer(ledger_.path(), 0);
      transport_->receive(incoming, from);
      ledger_.path().add_messages(Network::messages(2, incoming.size()));
    }
    try {
      if (!failure) receive(from == rank_ ? bytes : incoming);
    } catch (...) {
      failure = std::current_exception();  // The root must keep receiving, or the later ranks would wait for ever.
    }
  }
  if (failure) std::rethrow_exception(failure);
}

Traffic Cluster::plan_exchange(std::vector<Index> sent) {
  Traffic traffic{std::move(sent), std::vector<Index>(size_)};
  call_roll(Call::counts);
  const CriticalPath::Transfer transfer(ledger_.path(), network().broadcast(size_ * sizeof(Index)));
  transport_->exchange_counts(traffic);
  return traffic;
}

void Cluster::exchange_bytes(const Traffic& traffic, Index bytes_each, const void* sent, void* received) {
  // A rank sends and receives at the same time.
  const auto seconds_for = [&](const std::vector<Index>& counts) {
    const Index partners = size_ - std::ranges::count(counts, 0) - (counts[rank_] > 0 ? 1 : 0);
    return Network::messages(partners, bytes_each * std::reduce(counts.begin(), counts.end()));
  };
  const CriticalPath::Transfer transfer(ledger_.path(), 0);
  const Ledger::Entry sending(ledger_, Activity::communication);
  transport_->exchange(traffic, bytes_each, sent, received, [this] { call_roll(Call::exchange); });
  ledger_.path().add_messages(std::max(seconds_for(traffic.sent), seconds_for(traffic.received)));
}

}  // namespace lgm
