#include "cluster/mpi/mpi_transport.hpp"

#include <algorithm>
#include <numeric>
#include "core/exact_sum.hpp"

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

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
void merge_sums(void* others, void* sums, int* count, MPI_Datatype* /*type*/) {
  const auto size = static_cast<std::size_t>(*count);
  merge_each({static_cast<ExactSum*>(sums), size}, {static_cast<const ExactSum*>(others), size});
}

class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(MPI_Comm ranks) {
    MPI_Comm_dup(ranks, &ranks_);
    MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(ranks_, &rank_);
    MPI_Comm_size(ranks_, &size_);
    MPI_Type_contiguous(sizeof(ExactSum) / sizeof(std::int64_t), MPI_INT64_T, &exact_sum_);
    MPI_Type_commit(&exact_sum_);
    MPI_Op_create(merge_sums, /*commute=*/1, &merge_);
  }
  ~MpiTransport() override {
    MPI_Op_free(&merge_);
    MPI_Type_free(&exact_sum_);
    MPI_Comm_free(&ranks_);
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  void barrier() override { MPI_Barrier(ranks_); }

  int ranks_on_this_machine() override {
    MPI_Comm machine = MPI_COMM_NULL;
    int neighbours = 1;
    MPI_Comm_split_type(ranks_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &neighbours);
    MPI_Comm_free(&machine);
    return neighbours;
  }

  void broadcast(std::span<char> bytes, int from) override {
    in_pieces(bytes, [&](char* data, int count) { MPI_Bcast(data, count, MPI_CHAR, from, ranks_); });
  }

  void reduce(Reduction how, void* values, Index count, bool is_for_root) override {
    const auto combine = [&]<class Element>(Element* first, MPI_Datatype type, MPI_Op op) {
      in_pieces(std::span(first, count), [&](Element* data, int length) {
        if (is_for_root) {
          MPI_Reduce(rank_ == 0 ? MPI_IN_PLACE : data, rank_ == 0 ? data : nullptr, length, type, op, 0, ranks_);
        } else {
          MPI_Allreduce(MPI_IN_PLACE, data, length, type, op, ranks_);
        }
      });
    };
    switch (how) {
      case Reduction::least_index: return combine(static_cast<Index*>(values), MPI_INT64_T, MPI_MIN);
      case Reduction::sum_of_indices: return combine(static_cast<Index*>(values), MPI_INT64_T, MPI_SUM);
      case Reduction::sum_of_unsigned: return combine(static_cast<std::uint64_t*>(values), MPI_UINT64_T, MPI_SUM);
      case Reduction::sum_of_doubles: return combine(static_cast<double*>(values), MPI_DOUBLE, MPI_SUM);
      case Reduction::largest_double: return combine(static_cast<double*>(values), MPI_DOUBLE, MPI_MAX);
      case Reduction::exact_sum: return combine(static_cast<ExactSum*>(values), exact_sum_, merge_);
    }
  }

  /// MPI counts the whole result in an int, so each rank gives at most its share of a piece in one round.
  Strings gather_all(const std::string& bytes, const std::vector<Index>& sizes, const Ready& when_ready) override {
    Strings all(size_);
    const Index share = kPieceBytes / size_;
    for (Index done = 0; done < std::ranges::max(sizes); done += share) {
      std::vector<int> counts(size_);
      std::vector<int> starts(size_ + 1);
      for (int from = 0; from < size_; ++from) {
        counts[from] = static_cast<int>(std::clamp<Index>(sizes[from] - done, 0, share));
        starts[from + 1] = starts[from] + counts[from];
      }
      std::string round(starts.back(), '\0');
      when_ready();
      MPI_Allgatherv(bytes.data() + std::min(done, sizes[rank_]), counts[rank_], MPI_CHAR, round.data(), counts.data(),
                     starts.data(), MPI_CHAR, ranks_);
      for (int from = 0; from < size_; ++from) all[from].append(round, starts[from], counts[from]);
    }
    return all;
  }

  void send_to_root(const std::string& bytes) override {
    const Index length = std::ssize(bytes);
    MPI_Ssend(&length, 1, MPI_INT64_T, 0, 0, ranks_);
    in_pieces(std::span(bytes), [&](const char* data, int count) { MPI_Send(data, count, MPI_CHAR, 0, 0, ranks_); });
  }

  void receive(std::string& bytes, int from) override {
    Index length = 0;
    MPI_Recv(&length, 1, MPI_INT64_T, from, 0, ranks_, MPI_STATUS_IGNORE);
    bytes.resize(length);
    in_pieces(std::span(bytes),
              [&](char* data, int count) { MPI_Recv(data, count, MPI_CHAR, from, 0, ranks_, MPI_STATUS_IGNORE); });
  }

  void exchange_counts(Traffic& traffic) override {
    MPI_Alltoall(traffic.sent.data(), 1, MPI_INT64_T, traffic.received.data(), 1, MPI_INT64_T, ranks_);
  }

  /// The int offsets of MPI_Alltoallv could overflow, so each pair of ranks exchanges its own pieces.
  void exchange(const Traffic& traffic, Index bytes_each, const void* sent, void* received,
                const Ready& when_ready) override {
    std::vector<MPI_Request> requests;
    const Index values = std::reduce(traffic.sent.begin(), traffic.sent.end(), Index{0}) +
                         std::reduce(traffic.received.begin(), traffic.received.end(), Index{0});
    requests.reserve(2 * size_ + values * bytes_each / kPieceBytes);
    when_ready();
    const auto post = [&](const std::vector<Index>& counts, auto* next, auto start_transfer) {
      for (int other = 0; other < size_; next += counts[other++] * bytes_each) {
        in_pieces(std::span(next, counts[other] * bytes_each), [&](auto* data, int count) {
          start_transfer(data, count, MPI_CHAR, other, 1, ranks_, &requests.emplace_back());
        });
      }
    };
    post(traffic.received, static_cast<char*>(received), MPI_Irecv);
    post(traffic.sent, static_cast<const char*>(sent), MPI_Isend);
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  }

 private:
  MPI_Comm ranks_ = MPI_COMM_NULL;
  MPI_Datatype exact_sum_ = MPI_DATATYPE_NULL;
  MPI_Op merge_ = MPI_OP_NULL;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace

std::unique_ptr<Transport> mpi_transport(MPI_Comm ranks) { return std::make_unique<MpiTransport>(ranks); }

std::unique_ptr<Transport> mpi_transport_of_handle(int handle) { return mpi_transport(MPI_Comm_f2c(handle)); }

bool is_mpi_running() {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  return has_started != 0 && has_ended == 0;
}

}  // namespace lgm
