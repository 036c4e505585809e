#include "cluster/cluster.hpp"

#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <limits>

#include "cluster/communicator.hpp"
#include "core/error.hpp"

namespace lgm {
namespace {

/// MPI counts are ints, and a reduction holds a second copy of what it is given, so long buffers go in pieces.
constexpr Index kPieceBytes = Index{1} << 28;

template <class Element, class Send>
void in_pieces(std::span<Element> buffer, Send send) {
  constexpr std::size_t kPiece = kPieceBytes / sizeof(Element);
  for (std::size_t first = 0; first < buffer.size(); first += kPiece) {
    send(buffer.data() + first, static_cast<int>(std::min(kPiece, buffer.size() - first)));
  }
}

void broadcast_bytes(std::span<char> bytes, int from, MPI_Comm ranks) {
  in_pieces(bytes, [&](char* data, int count) { MPI_Bcast(data, count, MPI_CHAR, from, ranks); });
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
void merge_sums(void* others, void* sums, int* count, MPI_Datatype* /*type*/) {
  const auto size = static_cast<std::size_t>(*count);
  merge_each({static_cast<ExactSum*>(sums), size}, {static_cast<const ExactSum*>(others), size});
}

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
AgreedFailure agree_on(Index precedence, LocalFailure own, int rank, MPI_Comm ranks) noexcept {
  int from = own.precedence == precedence ? rank : std::numeric_limits<int>::max();
  MPI_Allreduce(MPI_IN_PLACE, &from, 1, MPI_INT, MPI_MIN, ranks);
  for (std::string* text : {&own.message, &own.option}) {
    std::uint64_t size = text->size();
    MPI_Bcast(&size, 1, MPI_UINT64_T, from, ranks);
    text->resize(size);
    broadcast_bytes(*text, from, ranks);
  }
  using enum AgreedFailure::Kind;
  return {std::move(own.message),
          precedence == kInternalFailure ? failure : (precedence == kStopped ? stop : bad_input),
          std::move(own.option)};
}

}  // namespace

struct Cluster::Handles {
  MPI_Comm ranks = MPI_COMM_NULL;
  MPI_Datatype exact_sum = MPI_DATATYPE_NULL;
  MPI_Op merge = MPI_OP_NULL;
};

Cluster::Cluster(Stop& stop) : Cluster(stop, {MPI_COMM_WORLD}) {}

Cluster::Cluster(Stop& stop, const Communicator& ranks) : mpi_(std::make_unique<Handles>()), stop_(stop) {
  MPI_Comm_dup(ranks.handle, &mpi_->ranks);
  MPI_Comm_set_errhandler(mpi_->ranks, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(mpi_->ranks, &rank_);
  MPI_Comm_size(mpi_->ranks, &size_);
  MPI_Type_contiguous(sizeof(ExactSum) / sizeof(std::int64_t), MPI_INT64_T, &mpi_->exact_sum);
  MPI_Type_commit(&mpi_->exact_sum);
  MPI_Op_create(merge_sums, /*commute=*/1, &mpi_->merge);
}

Cluster::~Cluster() {
  MPI_Op_free(&mpi_->merge);
  MPI_Type_free(&mpi_->exact_sum);
  MPI_Comm_free(&mpi_->ranks);
}

Index Cluster::call_roll(Call call, Index number, const std::exception_ptr& own_failure) {
  if (failure_) throw AgreedFailure(*failure_);
  LocalFailure own = own_failure ? describe_failure(own_failure, rank_) : LocalFailure();
  const Ledger::Entry waiting(ledger_, Activity::waiting);
  std::array<Index, 4> least{own.precedence, -number, static_cast<Index>(call), -static_cast<Index>(call)};
  MPI_Allreduce(MPI_IN_PLACE, least.data(), least.size(), MPI_INT64_T, MPI_MIN, mpi_->ranks);
  if (least[0] != kNoFailure) {
    failure_ = agree_on(least[0], std::move(own), rank_, mpi_->ranks);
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

void Cluster::wait_for_all() { MPI_Barrier(mpi_->ranks); }

MemoryBudget Cluster::memory_of_rank() {
  call_roll(Call::hosts);
  MPI_Comm machine = MPI_COMM_NULL;
  int neighbours = 1;
  MPI_Comm_split_type(mpi_->ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_size(machine, &neighbours);
  MPI_Comm_free(&machine);
  const MemoryBudget own = memory_budget(neighbours);
  const Index bytes = -call_roll(Call::size, -static_cast<Index>(own.bytes));
  const Index limit = call_roll(Call::size, bytes == static_cast<Index>(own.bytes) ? static_cast<Index>(own.limit) : 0);
  return {static_cast<double>(bytes), static_cast<MemoryBudget::Limit>(limit)};
}

void Cluster::broadcast(std::string& bytes, int from) {
  bytes.resize(call_roll(Call::size, rank_ == from ? std::ssize(bytes) : 0));
  if (bytes.empty()) return;
  call_roll(Call::broadcast);
  const Ledger::Entry sending(ledger_, Activity::communication);
  broadcast_bytes(bytes, from, mpi_->ranks);
}

template <class Element>
void Cluster::reduce(std::span<Element> values, bool is_maximum) {
  call_roll(Call::reduction);
  const Ledger::Entry sending(ledger_, Activity::communication);
  MPI_Datatype type = mpi_->exact_sum;
  if constexpr (std::is_same_v<Element, double>) type = MPI_DOUBLE;
  if constexpr (std::is_integral_v<Element>) type = std::is_signed_v<Element> ? MPI_INT64_T : MPI_UINT64_T;
  MPI_Op op = std::is_same_v<Element, ExactSum> ? mpi_->merge : (is_maximum ? MPI_MAX : MPI_SUM);
  in_pieces(values, [&](Element* data, int count) { MPI_Allreduce(MPI_IN_PLACE, data, count, type, op, mpi_->ranks); });
}

void Cluster::sum_to_root(Sums sums) {
  call_roll(Call::reduction);
  const Ledger::Entry sending(ledger_, Activity::communication);
  in_pieces(sums, [&](ExactSum* data, int count) {
    MPI_Reduce(is_root() ? MPI_IN_PLACE : data, is_root() ? data : nullptr, count, mpi_->exact_sum, mpi_->merge, 0,
               mpi_->ranks);
  });
}

void Cluster::sum(Sums sums) { reduce(sums); }
void Cluster::sum(std::span<std::uint64_t> counts) { reduce(counts); }
void Cluster::sum(std::span<Index> counts) { reduce(counts); }
void Cluster::sum_exact_terms(Span values) { reduce(values); }
void Cluster::maximum(Span values) { reduce(values, true); }

Strings Cluster::gather_all(const std::string& bytes) {
  std::vector<Index> sizes(size_);
  sizes[rank_] = std::ssize(bytes);
  sum(sizes);
  Strings all(size_);
  // MPI counts the whole result in an int, so each rank gives at most its share of a piece in one round.
  const Index share = kPieceBytes / size_;
  for (Index done = 0; done < std::ranges::max(sizes); done += share) {
    std::vector<int> counts(size_);
    std::vector<int> starts(size_ + 1);
    for (int from = 0; from < size_; ++from) {
      counts[from] = static_cast<int>(std::clamp<Index>(sizes[from] - done, 0, share));
      starts[from + 1] = starts[from] + counts[from];
    }
    std::string round(starts.back(), '\0');
    call_roll(Call::gather);
    MPI_Allgatherv(bytes.data() + std::min(done, sizes[rank_]), counts[rank_], MPI_CHAR, round.data(), counts.data(),
                   starts.data(), MPI_CHAR, mpi_->ranks);
    for (int from = 0; from < size_; ++from) all[from].append(round, starts[from], counts[from]);
  }
  return all;
}

void Cluster::stream_to_root(const std::string& bytes, const std::function<void(const std::string&)>& receive) {
  const Index longest = call_roll(Call::size, is_root() ? 0 : std::ssize(bytes));
  std::string incoming;
  if (is_root()) incoming.reserve(longest);
  call_roll(Call::gather);

  Index size = std::ssize(bytes);
  if (!is_root()) {
    MPI_Ssend(&size, 1, MPI_INT64_T, 0, 0, mpi_->ranks);
    in_pieces(std::span(bytes),
              [&](const char* data, int count) { MPI_Send(data, count, MPI_CHAR, 0, 0, mpi_->ranks); });
    return;
  }
  std::exception_ptr failure;
  for (int from = 0; from < size_; ++from) {
    if (from != rank_) {
      MPI_Recv(&size, 1, MPI_INT64_T, from, 0, mpi_->ranks, MPI_STATUS_IGNORE);
      incoming.resize(size);
      in_pieces(std::span(incoming), [&](char* data, int count) {
        MPI_Recv(data, count, MPI_CHAR, from, 0, mpi_->ranks, MPI_STATUS_IGNORE);
      });
    }
    try {
      if (!failure) receive(from == rank_ ? bytes : incoming);
    } catch (...) {
      failure = std::current_exception();  // The root must keep receiving, or the later ranks would wait for ever.
    }
  }
  if (failure) std::rethrow_exception(failure);
}

Cluster::Traffic Cluster::plan_exchange(std::vector<Index> sent) {
  std::vector<Index> received(size_);
  call_roll(Call::counts);
  MPI_Alltoall(sent.data(), 1, MPI_INT64_T, received.data(), 1, MPI_INT64_T, mpi_->ranks);
  return {std::move(sent), std::move(received)};
}

/// The int offsets of MPI_Alltoallv could overflow, so each pair of ranks exchanges its own pieces.
void Cluster::exchange(const Traffic& traffic, Index bytes_each, const void* sent, void* received) {
  std::vector<MPI_Request> requests;
  const Index values = std::reduce(traffic.sent.begin(), traffic.sent.end(), Index{0}) +
                       std::reduce(traffic.received.begin(), traffic.received.end(), Index{0});
  requests.reserve(2 * size_ + values * bytes_each / kPieceBytes);
  call_roll(Call::exchange);

  const auto post = [&](const std::vector<Index>& counts, auto* next, auto start_transfer) {
    for (int other = 0; other < size_; next += counts[other++] * bytes_each) {
      in_pieces(std::span(next, counts[other] * bytes_each), [&](auto* data, int count) {
        start_transfer(data, count, MPI_CHAR, other, 1, mpi_->ranks, &requests.emplace_back());
      });
    }
  };
  post(traffic.received, static_cast<char*>(received), MPI_Irecv);
  post(traffic.sent, static_cast<const char*>(sent), MPI_Isend);
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

}  // namespace lgm
