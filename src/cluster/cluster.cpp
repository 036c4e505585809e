#include "cluster/cluster.hpp"

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "cluster/communicator.hpp"
#include "core/error.hpp"

namespace lgm {
namespace {

/// MPI counts are ints, and a reduction holds a second copy of what it is given, so long buffers go in pieces.
template <class Element, class Send>
void in_pieces(std::span<Element> buffer, Send send) {
  constexpr std::size_t kPiece = (std::size_t{1} << 28) / sizeof(Element);
  for (std::size_t first = 0; first < buffer.size(); first += kPiece) {
    send(buffer.data() + first, static_cast<int>(std::min(kPiece, buffer.size() - first)));
  }
}

template <class Element>
void reduce_everywhere(std::span<Element> values, MPI_Datatype type, MPI_Op op, MPI_Comm ranks) {
  in_pieces(values, [&](Element* data, int count) { MPI_Allreduce(MPI_IN_PLACE, data, count, type, op, ranks); });
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
void merge_sums(void* others, void* sums, int* count, MPI_Datatype* /*type*/) {
  const auto size = static_cast<std::size_t>(*count);
  merge_each({static_cast<ExactSum*>(sums), size}, {static_cast<const ExactSum*>(others), size});
}

std::vector<int> starts_of(const std::vector<int>& counts) {
  std::vector<int> starts(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  return starts;
}

}  // namespace

double installed_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

MpiSession::MpiSession(bool for_watchdog) {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  const bool is_alone = !is_set("OMPI_COMM_WORLD_SIZE") && !is_set("PMIX_RANK") && !is_set("PMI_RANK");
  if (is_alone) {
    // Alone, Open MPI then needs neither ssh nor a network, and starts eight times sooner.
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    setenv("OMPI_MCA_pml", "ob1", 0);
    // All lone processes of a user would share one temporary folder, and each remove it under the others.
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
  }
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, for_watchdog && !is_alone ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);
}

MpiSession::~MpiSession() { MPI_Finalize(); }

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

double Cluster::memory_of_rank() {
  MPI_Comm machine = MPI_COMM_NULL;
  int neighbours = 1;
  MPI_Comm_split_type(mpi_->ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_size(machine, &neighbours);
  MPI_Comm_free(&machine);
  double bytes = installed_memory() / neighbours;
  MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_DOUBLE, MPI_MIN, mpi_->ranks);
  return bytes;
}

void Cluster::together(const std::function<void()>& local_work) {
  using Position = long;  // NOLINT(google-runtime-int): the layout of MPI_LONG_INT.
  constexpr Position kNone = std::numeric_limits<Position>::max();
  constexpr Position kNotInput = -1;
  constexpr Position kStopped = kNone - 1;
  using enum AgreedFailure::Kind;
  struct {
    Position position;
    int rank;
  } first{kNone, rank_};
  std::string message;
  try {
    local_work();
  } catch (const InputError& error) {
    first.position = error.position();
    message = error.what();
  } catch (const AgreedFailure& error) {
    first.position = error.kind == bad_input ? 0 : (error.kind == failure ? kNotInput : kStopped);
    message = error.what();
  } catch (const Interrupted& error) {
    first.position = kStopped;
    message = error.what();
  } catch (const std::bad_alloc&) {
    first.position = kNotInput;
    message = fmt::format("rank {} ran out of memory.", rank_);
  } catch (const std::exception& error) {
    first.position = kNotInput;
    message = error.what();
  }
  const Ledger::Entry waiting(ledger_, Activity::waiting);
  MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_LONG_INT, MPI_MINLOC, mpi_->ranks);
  if (first.position == kNone) return;
  broadcast(message, first.rank);
  throw AgreedFailure(message, first.position == kNotInput
                                   ? failure
                                   : (first.position == kStopped ? AgreedFailure::Kind::stop : bad_input));
}

std::string Cluster::from_root(const std::function<std::string()>& make) {
  std::string bytes;
  together([&] {
    if (is_root()) bytes = make();
  });
  broadcast(bytes);
  return bytes;
}

void Cluster::broadcast(std::string& bytes, int from) {
  std::uint64_t size = bytes.size();
  const Ledger::Entry waiting(ledger_, rank_ == from ? Activity::communication : Activity::waiting);
  MPI_Bcast(&size, 1, MPI_UINT64_T, from, mpi_->ranks);
  const Ledger::Entry sending(ledger_, Activity::communication);
  bytes.resize(size);
  in_pieces(std::span(bytes), [&](char* data, int count) { MPI_Bcast(data, count, MPI_CHAR, from, mpi_->ranks); });
}

void Cluster::sum(Sums sums) {
  const Ledger::Entry waiting(ledger_, Activity::waiting);
  MPI_Barrier(mpi_->ranks);  // Only so that the ledger can tell a late rank from a slow network.
  const Ledger::Entry sending(ledger_, Activity::communication);
  reduce_everywhere(sums, mpi_->exact_sum, mpi_->merge, mpi_->ranks);
}

void Cluster::sum(std::span<std::uint64_t> counts) { reduce_everywhere(counts, MPI_UINT64_T, MPI_SUM, mpi_->ranks); }

void Cluster::sum(std::span<Index> counts) { reduce_everywhere(counts, MPI_INT64_T, MPI_SUM, mpi_->ranks); }

void Cluster::sum_exact_terms(Span values) {
  const Ledger::Entry sending(ledger_, Activity::communication);
  reduce_everywhere(values, MPI_DOUBLE, MPI_SUM, mpi_->ranks);
}

void Cluster::maximum(Span values) { reduce_everywhere(values, MPI_DOUBLE, MPI_MAX, mpi_->ranks); }

Strings Cluster::gather_all(const std::string& bytes) {
  Strings all(size_);
  all[rank_] = bytes;
  for (int from = 0; from < size_; ++from) broadcast(all[from], from);
  return all;
}

void Cluster::stream_to_root(const std::string& bytes, const std::function<void(const std::string&)>& receive) {
  std::uint64_t size = bytes.size();
  std::exception_ptr failure;
  if (!is_root()) {
    MPI_Ssend(&size, 1, MPI_UINT64_T, 0, 0, mpi_->ranks);
    in_pieces(std::span(bytes),
              [&](const char* data, int count) { MPI_Send(data, count, MPI_CHAR, 0, 0, mpi_->ranks); });
  }
  for (int from = 0; is_root() && from < size_; ++from) {
    std::string incoming;
    if (from != rank_) {
      MPI_Recv(&size, 1, MPI_UINT64_T, from, 0, mpi_->ranks, MPI_STATUS_IGNORE);
      incoming.resize(size);
      in_pieces(std::span(incoming), [&](char* data, int count) {
        MPI_Recv(data, count, MPI_CHAR, from, 0, mpi_->ranks, MPI_STATUS_IGNORE);
      });
    }
    try {
      if (!failure) receive(from == rank_ ? bytes : incoming);
    } catch (const std::exception&) {
      failure = std::current_exception();  // Keep receiving, or the later ranks would wait for ever.
    }
  }
  together([&] {
    if (failure) std::rethrow_exception(failure);
  });
}

Cluster::Traffic Cluster::plan_exchange(std::vector<int> sent) {
  std::vector<int> received(size_);
  MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, mpi_->ranks);
  return {std::move(sent), std::move(received)};
}

void Cluster::exchange(const Traffic& traffic, int bytes_each, const void* sent, void* received) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(bytes_each, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  MPI_Alltoallv(sent, traffic.sent.data(), starts_of(traffic.sent).data(), type, received, traffic.received.data(),
                starts_of(traffic.received).data(), type, mpi_->ranks);
  MPI_Type_free(&type);
}

void Cluster::abort(int status) {
  MPI_Abort(mpi_->ranks, status);
  std::_Exit(status);
}

}  // namespace lgm
