// How long a command would take if every rank had a core of its own. Each collective ends an interval, which lasts as
// long as the most CPU time that any rank has spent in it. Time inside MPI, where a rank spins, is replaced by a model
// of the network. So the figure holds for many ranks on a few cores. It leaves out waits for a disk, and MPI's start.
#pragma once

#include "cluster/activity.hpp"
#include "core/types.hpp"

namespace lgm {

/// A message takes kLatency + bytes / kBandwidth seconds, as on InfiniBand of 100 Gb/s. The collectives cost what
/// Thakur, Rabenseifner and Gropp's (2005) algorithms do.
struct Network {
  static constexpr double kLatency = 2e-6;
  static constexpr double kBandwidth = 1e10;

  [[nodiscard]] static double messages(double count, double bytes) { return count * kLatency + bytes / kBandwidth; }
  [[nodiscard]] double broadcast(double bytes) const;
  [[nodiscard]] double reduction(double bytes) const;
  /// `bytes` is the length of the result.
  [[nodiscard]] double gather(double bytes) const;

  int ranks = 1;
};

/// One rank's part in measuring the critical path.
class CriticalPath {
 public:
  /// The rank's CPU time does not count while this lives. `seconds` of communication count in its place.
  class Transfer {
   public:
    Transfer(CriticalPath& path, double seconds);
    ~Transfer();
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;

   private:
    CriticalPath& path_;
  };

  CriticalPath();

  /// Reading the CPU's clocks would take longer than a small prediction, so a call may do without.
  void turn_off() { is_on_ = false; }
  [[nodiscard]] bool is_on() const { return is_on_; }

  /// Charges the CPU time from now on to `activity`.
  void turn_to(Activity activity);
  /// Charges communication whose length is known only afterwards.
  void add_messages(double seconds);
  /// The rank's nanoseconds in this interval, with its number in the last digits, so that one rank has the largest.
  [[nodiscard]] Index bid(int rank, int ranks) const;
  /// Ends the interval, given the largest bid of any rank.
  void settle(Index largest_bid, int rank, int ranks);

  /// The length of the intervals that have ended, which is the same on every rank.
  [[nodiscard]] double seconds() const { return seconds_; }
  /// The times of the intervals in which this rank was the slowest. Over the ranks they add up to `seconds`.
  [[nodiscard]] const Times& own_part() const { return own_part_; }

 private:
  Times interval_{};
  Times own_part_{};
  double seconds_ = 0;
  double booked_until_;
  Activity present_ = Activity::input;
  int transfers_ = 0;
  bool is_on_ = true;
};

}  // namespace lgm
