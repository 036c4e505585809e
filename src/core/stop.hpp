#pragma once

#include <atomic>
#include <exception>
#include <optional>
#include <string>
#include <utility>

#include "core/exact_sum.hpp"
#include "core/stopwatch.hpp"

namespace lgm {

/// The seconds for which work may go on once the job must stop. Work that ends so soon is worth finishing.
struct Patience {
  double soon;     ///< After the time limit or SIGUSR1.
  double at_once;  ///< After a signal on which mpirun kills the ranks a second later.
};

// Each leaves time to write the run file, and for mpirun to end, within five seconds.
inline constexpr Patience kPatienceInStep{2, 0.1};
inline constexpr Patience kPatienceInSummary{2.5, 0.6};
inline constexpr Patience kPatienceInPreparation{2.5, 0.1};

/// A request to stop this rank, and its deadline. It is safe from any thread, and `ask` also from a signal handler.
class Stop {
 public:
  enum Urgency { kNone, kSoon, kAtOnce };

  void ask(Urgency urgency) {
    if (urgency == kNone) return;
    double never = kInfinity;
    asked_at_.compare_exchange_strong(never, clock_.seconds());
    if (urgency > urgency_) urgency_ = urgency;
  }
  void set_deadline(double seconds_from_now) { deadline_ = clock_.seconds() + seconds_from_now; }

  [[nodiscard]] Urgency urgency() const { return urgency_; }
  [[nodiscard]] bool is_asked() const { return urgency_ != kNone; }
  [[nodiscard]] double seconds_left() const { return deadline_ - clock_.seconds(); }

  /// Whether work that is under way should be given up.
  [[nodiscard]] bool is_overdue(Patience patience) const {
    const double now = clock_.seconds();
    return now > deadline_ + patience.soon ||
           now > asked_at_ + (urgency_ == kAtOnce ? patience.at_once : patience.soon);
  }

 private:
  Stopwatch clock_;
  std::atomic<Urgency> urgency_ = kNone;
  std::atomic<double> asked_at_ = kInfinity;
  std::atomic<double> deadline_ = kInfinity;
};

/// Thrown when work is abandoned because of a Stop. A handler that goes on first calls Cluster::agree_on.
struct Interrupted : std::exception {
  Interrupted() = default;
  /// For an interruption that all the ranks throw together.
  explicit Interrupted(std::vector<ExactSum> so_far) : is_agreed(true), sums(std::move(so_far)) {}

  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }

  std::string message = "stopped by a signal or by --time-limit.";
  bool is_agreed = false;
  std::vector<ExactSum> sums;  ///< For a pass, the sums over the blocks that were finished.
};

/// While it lives, this thread's long computations throw Interrupted once a Stop is overdue: passes, reading, tiles of
/// matrices, and sparse orderings and factors. The innermost scope holds.
class InterruptibleScope {
 public:
  InterruptibleScope(const Stop& stop, Patience patience) : stop_(&stop), patience_(patience) {}
  /// A scope in which nothing is interrupted.
  InterruptibleScope() = default;
  /// The same scope as another thread's, which may be null.
  explicit InterruptibleScope(const InterruptibleScope* other)
      : stop_(other != nullptr ? other->stop_ : nullptr), patience_(other != nullptr ? other->patience_ : Patience()) {}
  ~InterruptibleScope() { innermost = outer_; }
  InterruptibleScope(const InterruptibleScope&) = delete;
  InterruptibleScope& operator=(const InterruptibleScope&) = delete;

  /// This thread's scope, or null. Its helpers may pass that to `is_overdue`.
  static const InterruptibleScope* current() { return innermost; }
  /// That of this thread's scope, or nothing if its work must be finished.
  static std::optional<Patience> patience() {
    return innermost != nullptr && innermost->stop_ != nullptr ? std::optional(innermost->patience_) : std::nullopt;
  }
  static bool is_overdue(const InterruptibleScope* scope) {
    return scope != nullptr && scope->stop_ != nullptr && scope->stop_->is_overdue(scope->patience_);
  }

 private:
  static inline thread_local const InterruptibleScope* innermost = nullptr;

  const Stop* stop_ = nullptr;
  Patience patience_{};
  const InterruptibleScope* outer_ = std::exchange(innermost, this);
};

/// For a long loop to call now and then.
inline void heed_stop(const InterruptibleScope* scope = InterruptibleScope::current()) {
  if (InterruptibleScope::is_overdue(scope)) throw Interrupted();
}

}  // namespace lgm
