#pragma once

#include <atomic>
#include <exception>

#include "core/exact_sum.hpp"
#include "core/stopwatch.hpp"

namespace lgm {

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
  /// Whether work that is under way should be given up. Work that ends within `patience` seconds is worth finishing.
  [[nodiscard]] bool is_overdue(double patience) const {
    constexpr double kPatienceAtOnce = 0.1;
    const double now = clock_.seconds();
    return now > deadline_ + patience || now > asked_at_ + (urgency_ == kAtOnce ? kPatienceAtOnce : patience);
  }

 private:
  Stopwatch clock_;
  std::atomic<Urgency> urgency_ = kNone;
  std::atomic<double> asked_at_ = kInfinity;
  std::atomic<double> deadline_ = kInfinity;
};

/// Thrown when work is abandoned because of a Stop.
struct Interrupted : std::exception {
  Interrupted() = default;
  explicit Interrupted(std::vector<ExactSum> so_far) : sums(std::move(so_far)) {}
  [[nodiscard]] const char* what() const noexcept override {
    return "stopped while reading the data. No run file was written or changed.";
  }

  std::vector<ExactSum> sums;  ///< For a pass, the sums over the blocks that were finished.
};

}  // namespace lgm
