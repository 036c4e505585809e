#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>

#include "cluster/ledger.hpp"
#include "cluster/memory.hpp"
#include "cluster/transport.hpp"
#include "core/huge_pages.hpp"
#include "core/serialize.hpp"
#include "core/stop.hpp"

namespace lgm {

/// A failure that every rank knows of, so that all can leave together and one can report it.
struct AgreedFailure : std::exception {
  enum class Kind { failure, bad_input, stop };
  AgreedFailure(std::string text, Kind of, std::string at_fault = "")
      : message(std::move(text)), kind(of), option(std::move(at_fault)) {}
  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }
  std::string message;
  Kind kind;
  std::string option;  ///< As in InputError.
};

/// The ranks of a job. Every method from `run` on is collective: all ranks call it, in one order.
///
/// Every collective begins with the same small allreduce, the roll call, and nothing can throw between that and its
/// transfer. A rank that throws anywhere else unwinds to `run`, which answers the next roll call with the failure. So
/// whichever collective the other ranks have reached, they learn of it there, and all throw one AgreedFailure.
class Cluster {
 public:
  /// `stop` must outlast it.
  Cluster(Stop& stop, std::unique_ptr<Transport> transport);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_root() const { return rank_ == 0; }
  [[nodiscard]] Stop& stop() const { return stop_; }
  [[nodiscard]] Ledger& ledger() { return ledger_; }
  /// Runs a whole command. If it throws on any rank, this throws the same AgreedFailure on all, and so does any
  /// later collective but `wait_for_all`.
  void run(const std::function<void()>& command);
  /// Runs work that does not communicate, and returns only if it has succeeded on every rank.
  void together(const std::function<void()>& local_work);
  /// For the handler of an interruption. If only this rank has thrown it, the others throw one too, from whichever
  /// collective they have reached.
  void agree_on(const Interrupted& interruption);
  /// A barrier for after a failure, so that no rank exits while another still reports it.
  void wait_for_all();

  /// What the rank with the least memory may use, if each machine's is divided among its ranks.
  MemoryBudget memory_of_rank();
  /// The seconds of the critical path until now, by activity.
  Times critical_path();

  /// Runs `make` on the root alone and gives every rank its result, or its failure.
  template <class Make, class Result = std::invoke_result_t<Make>>
  Result from_root(Make make) {
    Result result = is_root() ? make() : Result();
    std::string bytes = is_root() && size_ > 1 ? pack(result) : "";
    broadcast(bytes);
    if (!is_root()) result = unpack<Result>(bytes);
    return result;
  }

  void broadcast(std::string& bytes, int from = 0);
  /// From the root, into memory that has the same length on every rank.
  void broadcast_in_place(Span values);
  void sum(Sums sums);
  void sum_to_root(Sums sums);                ///< The other ranks keep their own.
  void sum(std::span<std::uint64_t> counts);  ///< Modulo 2^64.
  void sum(std::span<Index> counts);
  /// For values on a common grid, whose sums have no rounding and so do not depend on their order.
  void sum_exact_terms(Span values);
  void maximum(Span values);
  /// Every rank's bytes, in rank order, on every rank.
  Strings gather_all(const std::string& bytes);
  /// Hands every rank's bytes to `receive` on the root, in rank order and one rank at a time.
  void stream_to_root(const std::string& bytes, const std::function<void(const std::string&)>& receive);

  Traffic plan_exchange(std::vector<Index> sent);
  /// `values` are grouped by their destination, and the result by its source.
  template <class Plain>
  std::vector<Plain> exchange(const Traffic& traffic, const std::vector<Plain>& values) {
    const Index count = std::reduce(traffic.received.begin(), traffic.received.end(), Index{0});
    std::vector<Plain> received;
    reserve_in_huge_pages(received, count);
    received.resize(count);
    exchange_bytes(traffic, sizeof(Plain), values.data(), received.data());
    return received;
  }

 private:
  enum class Call { abandonment, agreement, size, broadcast, reduction, gather, counts, exchange, hosts };
  /// Returns the largest `number` of any rank, unless a rank has failed or is making another call.
  Index call_roll(Call call, Index number = 0, const std::exception_ptr& own_failure = nullptr);
  template <class Element>
  void reduce(Reduction how, std::span<Element> values, bool is_for_root = false);
  void broadcast_bytes(std::span<char> bytes, int from);
  void exchange_bytes(const Traffic& traffic, Index bytes_each, const void* sent, void* received);
  [[nodiscard]] Network network() const { return {size_}; }

  std::unique_ptr<Transport> transport_;
  Stop& stop_;
  Ledger ledger_;
  std::optional<AgreedFailure> failure_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace lgm
