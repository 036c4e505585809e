#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>

#include "cluster/ledger.hpp"
#include "cluster/stop.hpp"

namespace lgm {

/// Of this machine, in bytes.
double installed_memory();

/// MPI for the life of this object. A program started without a launcher becomes a job of one rank.
class MpiSession {
 public:
  /// `for_watchdog`: whether to ask MPI to allow a second thread.
  explicit MpiSession(bool for_watchdog = false);
  ~MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
};

struct Communicator;

/// A failure that every rank knows of, so that all can leave together and one can report it.
struct AgreedFailure : std::exception {
  enum class Kind { failure, bad_input, stop };
  AgreedFailure(std::string text, Kind of) : message(std::move(text)), kind(of) {}
  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }
  std::string message;
  Kind kind;
};

/// The ranks of a job. Every member but the first five and `abort` is collective: all ranks call it, in one order.
class Cluster {
 public:
  /// All the ranks of the job. Needs a live MpiSession, and `stop` must outlast it.
  explicit Cluster(Stop& stop);
  /// On a copy of the communicator, so that no message meets one of its owner's.
  Cluster(Stop& stop, const Communicator& ranks);
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_root() const { return rank_ == 0; }
  [[nodiscard]] Stop& stop() const { return stop_; }
  [[nodiscard]] Ledger& ledger() { return ledger_; }
  /// The least bytes that any rank has if each machine's memory is divided among its ranks.
  double memory_of_rank();

  /// Runs work that does not communicate. If it throws on any rank, all ranks throw the same AgreedFailure.
  void together(const std::function<void()>& local_work);
  /// Runs `make` on the root alone and gives every rank its result, or its failure.
  std::string from_root(const std::function<std::string()>& make);

  void broadcast(std::string& bytes, int from = 0);
  void sum(Sums sums);
  void sum(std::span<std::uint64_t> counts);  ///< Modulo 2^64.
  void sum(std::span<Index> counts);
  /// For values on a common grid, whose sums have no rounding and so do not depend on their order.
  void sum_exact_terms(Span values);
  void maximum(Span values);
  /// Every rank's bytes, in rank order, on every rank.
  Strings gather_all(const std::string& bytes);
  /// Hands every rank's bytes to `receive` on the root, in rank order and one rank at a time.
  void stream_to_root(const std::string& bytes, const std::function<void(const std::string&)>& receive);

  /// How many values go to each rank and come from each in an exchange.
  struct Traffic {
    std::vector<int> sent;
    std::vector<int> received;
  };
  Traffic plan_exchange(std::vector<int> sent);
  /// `values` are grouped by their destination, and the result by its source.
  template <class Plain>
  std::vector<Plain> exchange(const Traffic& traffic, const std::vector<Plain>& values) {
    std::vector<Plain> received(std::reduce(traffic.received.begin(), traffic.received.end(), std::size_t{0}));
    exchange(traffic, sizeof(Plain), values.data(), received.data());
    return received;
  }

  /// Ends the whole job, for a failure on which the ranks cannot agree.
  [[noreturn]] void abort(int status);

 private:
  void exchange(const Traffic& traffic, int bytes_each, const void* sent, void* received);

  struct Handles;
  std::unique_ptr<Handles> mpi_;
  Stop& stop_;
  Ledger ledger_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace lgm
