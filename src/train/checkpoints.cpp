#include "train/checkpoints.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "hdf5/record_file.hpp"
#include "spec/arguments.hpp"

namespace lgm {
namespace {

constexpr double kSecondsToFirst = 0.1;
constexpr double kUsualInterval = 300;
constexpr double kIntervalAtStages = 5;  // The next stage may have far longer iterations, as when a GP has grown.
constexpr double kLargestShare = 0.015;  // By default, checkpoints take at most this share of the run's time.
constexpr double kRetrySeconds = 10;
constexpr double kSecondsToRetryFinal = 20;

}  // namespace

void Checkpoints::expect(Index weights) {
  constexpr double kSecondsForEachWeight = 1e-6;
  constexpr double kNegligibleSeconds = 0.05;
  const double seconds = kSecondsForEachWeight * static_cast<double>(weights);
  first_wait_ = seconds < kNegligibleSeconds ? 0 : std::min(kUsualInterval, seconds / kLargestShare);
}

bool Checkpoints::is_due(const std::string& every, Index iterations, bool is_between_stages) const {
  if (!path_) return false;
  const double waited = since_attempt_.seconds();
  // The first checkpoint comes soon, so that a fault shows early. A small fit has ended by then.
  if (!has_file_ && !failure_) return every != "auto" || waited >= std::max(kSecondsToFirst, first_wait_);
  if (failure_ && waited >= std::max(kRetrySeconds, 10 * seconds_)) return true;
  if (every == "auto")
    return waited >= std::max(is_between_stages ? kIntervalAtStages : kUsualInterval, seconds_ / kLargestShare);
  if (const auto seconds = parse_duration(every)) return waited >= *seconds;
  return iterations % std::stoll(every) == 0;
}

bool Checkpoints::is_cheap() const {
  return path_ && since_attempt_.seconds() >= std::max(1.0, seconds_ / kLargestShare);
}

void Checkpoints::attempt(const Write& write, bool keeps_previous) {
  const Stopwatch stopwatch;
  std::optional<std::string> failure;
  try {
    write([&](const Record& file) {
      hdf5::write_record({*path_, has_file_ && keeps_previous ? Previous::kept : Previous::removed}, file);
    });
    has_file_ = true;
  } catch (const std::runtime_error& error) {
    failure = error.what();
  }
  seconds_ = stopwatch.seconds();
  since_attempt_ = {};
  if (failure_ && !failure) observer_.on_note(fmt::format("{} could be written again.", path_->name()));
  failure_ = failure;
}

void Checkpoints::try_write(const Write& write) {
  const bool failed_before = failure_.has_value();
  attempt(write, true);
  if (failure_ && !failed_before) {
    observer_.on_warning(*failure_ +
                         "\nTraining goes on, the last good file is untouched, and it will be tried again.");
  }
}

std::string Checkpoints::rescue(const Write& write) const {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (const fs::path& folder : {fs::current_path(ignored), fs::temp_directory_path(ignored)}) {
    const fs::path path = folder / fmt::format("{}.rescued-{}.h5", fs::path(path_->name()).stem().string(), ::getpid());
    try {
      if (folder.empty()) continue;
      // The name is new, so it cannot be that of an input.
      write([&](const Record& file) { hdf5::write_record({path_->renamed(path), Previous::removed}, file); });
      return path;
    } catch (const std::runtime_error&) {
      continue;
    }
  }
  return "";
}

void Checkpoints::write_final(const Write& write, bool is_stopped) {
  if (!path_ && image_ != nullptr) write([&](const Record& file) { *image_ = hdf5::image_of(file); });
  if (!path_) return;
  attempt(write, is_stopped);
  if (!failure_) return;
  const std::string rescued = rescue(write);
  observer_.on_warning(
      *failure_ +
      (rescued.empty()
           ? "\nThe work is in memory alone, so lgm waits and tries again until it is told to stop."
           : fmt::format("\nThe run is saved as {}. Trying again for {} s.", rescued, kSecondsToRetryFinal)));
  const Stopwatch waited;
  while (failure_ && !stop_.is_asked() && stop_.seconds_left() > 0 &&
         (rescued.empty() || waited.seconds() < kSecondsToRetryFinal)) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    attempt(write, is_stopped);
  }
  std::error_code ignored;
  if (!failure_) return static_cast<void>(std::filesystem::remove(rescued, ignored));
  throw std::runtime_error(*failure_ + (rescued.empty() ? "\nThe work since the last good checkpoint is lost."
                                                        : fmt::format("\nThe run is whole in {}.", rescued)));
}

}  // namespace lgm
