#pragma once

#include <optional>

#include "train/leg.hpp"

namespace lgm {

/// Decides when a leg writes its run file, and handles failed writes. Only the root uses it.
class Checkpoints {
 public:
  /// Hands the content of the run file to a function that stores it.
  using Write = std::function<void(const std::function<void(const Record&)>& store)>;

  /// Without a file in `leg` it writes nothing, but for the last checkpoint to any image there.
  Checkpoints(const LegSettings& leg, bool is_new, const Stop& stop, Observer& observer)
      : path_(leg.file), image_(leg.image), has_file_(!is_new), stop_(stop), observer_(observer) {}

  [[nodiscard]] bool has_path() const { return path_.has_value(); }
  /// Until a checkpoint has been timed, the number of a model's weights tells how long one will take.
  void expect(Index weights);
  /// `every` is the value of --checkpoint-every: a duration, a number of iterations, or "auto".
  [[nodiscard]] bool is_due(const std::string& every, Index iterations, bool is_between_stages) const;
  /// Whether so much time has passed since the latest checkpoint that another costs little beside it.
  [[nodiscard]] bool is_cheap() const;
  /// How long the latest checkpoint took.
  [[nodiscard]] double seconds() const { return seconds_; }

  /// If the write fails, this only warns, and the next checkpoint becomes due sooner.
  void try_write(const Write& write);
  /// Writes the leg's last checkpoint. If that fails, it saves a copy elsewhere and retries for a while. If no copy can
  /// be saved either, it retries until it is told to stop. Throws unless the run file was written in the end.
  /// Only a run that `is_stopped` keeps the checkpoint before it.
  void write_final(const Write& write, bool is_stopped);

 private:
  void attempt(const Write& write, bool keeps_previous);
  /// Saves the run under another name, and returns that. It is empty if no folder could be written.
  [[nodiscard]] std::string rescue(const Write& write) const;

  std::optional<OutputPath> path_;
  std::string* image_;
  bool has_file_;  ///< Whether the file at `path_` is this run's.
  const Stop& stop_;
  Observer& observer_;
  Stopwatch since_attempt_;
  double seconds_ = 0;
  double first_wait_ = 0;               ///< The seconds by which a large model puts off its first checkpoint.
  std::optional<std::string> failure_;  ///< The error message, if the latest attempt failed.
};

}  // namespace lgm
