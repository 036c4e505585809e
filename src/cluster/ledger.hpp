#pragma once

#include <utility>

#include "cluster/critical_path.hpp"
#include "core/stopwatch.hpp"

namespace lgm {

/// Where the time of a rank's main thread goes. Every moment belongs to one activity.
class Ledger {
 public:
  /// Charges the time of its own lifetime to `activity`. With `is_whole`, that includes the time of nested entries.
  class Entry {
   public:
    Entry(Ledger& ledger, Activity activity, bool is_whole = false)
        : ledger_(ledger), before_(ledger.present_), was_whole_(ledger.is_whole_) {
      if (!was_whole_) ledger.turn_to(activity, is_whole);
    }
    ~Entry() { ledger_.turn_to(before_, was_whole_); }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

   private:
    Ledger& ledger_;
    Activity before_;
    bool was_whole_;
  };

  [[nodiscard]] const Times& seconds() {
    turn_to(present_, is_whole_);
    return seconds_;
  }
  [[nodiscard]] CriticalPath& path() { return path_; }

 private:
  void turn_to(Activity activity, bool is_whole) {
    if (!path_.is_on()) return;
    const double now = clock_.seconds();
    seconds_.at(static_cast<std::size_t>(present_)) += now - std::exchange(booked_until_, now);
    path_.turn_to(activity);
    present_ = activity;
    is_whole_ = is_whole;
  }

  Stopwatch clock_;
  CriticalPath path_;
  Times seconds_{};
  double booked_until_ = 0;
  Activity present_ = Activity::input;
  bool is_whole_ = false;
};

}  // namespace lgm
