#pragma once

#include <optional>

#include "train/leg.hpp"

namespace lgm {

/// When a leg writes its run file, and what it does if it cannot. It lives on the root.
class Checkpoints {
 public:
  /// Writes the run to this file.
  using Write = std::function<void(const Destination&)>;

  /// Without a path it writes nothing.
  Checkpoints(std::optional<OutputPath> path, bool is_new, const Stop& stop, Observer& observer)
      : path_(std::move(path)), has_file_(!is_new), stop_(stop), observer_(observer) {}

  /// `every` is as --checkpoint-every.
  [[nodiscard]] bool is_due(const std::string& every, Index iterations) const;
  /// How long the latest checkpoint took.
  [[nodiscard]] double seconds() const { return seconds_; }

  /// A failure is a warning, and makes the next checkpoint due sooner.
  void try_write(const Write& write);
  /// For the end of the leg. After a failure it saves the run elsewhere, and keeps trying for a while. If that is not
  /// possible either, it keeps trying until it is told to stop. Throws unless the run file was written in the end.
  void write_final(const Write& write);

 private:
  void attempt(const Write& write);
  /// Saves the run under another name, and returns that. It is empty if no folder could be written.
  [[nodiscard]] std::string rescue(const Write& write) const;

  std::optional<OutputPath> path_;
  bool has_file_;  ///< Whether the file at `path_` is this run's.
  const Stop& stop_;
  Observer& observer_;
  Stopwatch since_attempt_;
  double seconds_ = 0;
  std::optional<std::string> failure_;  ///< Of the latest attempt.
};

}  // namespace lgm
