#include "cli/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <utility>

#include "core/stopwatch.hpp"

namespace lgm::cli {
namespace {

std::atomic<bool> line_is_live = false;
const Stopwatch kConsoleClock;
std::atomic<double> last_written = 0;

/// Ignores a failed write, since a log on a full disk must not end a run.
void write_or_drop(const std::string& text) {
  std::fputs(text.c_str(), stderr);
  last_written = kConsoleClock.seconds();
}

}  // namespace

double seconds_of_silence() { return kConsoleClock.seconds() - last_written; }

bool is_terminal() { return isatty(STDERR_FILENO) != 0; }

void print_json(const nlohmann::ordered_json& json) {
  fmt::print("{}\n", printable_json(json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace)));
}

std::string wrapped(const std::string& lead, const std::string& text) {
  constexpr std::size_t kWidth = 100;
  std::istringstream words(printable(text));
  std::string lines;
  std::string line = lead;
  for (std::string word; words >> word;) {
    const bool is_empty = line.size() == lead.size();
    if (!is_empty && line.size() + word.size() >= kWidth) {
      lines += std::exchange(line, std::string(lead.size(), ' ') + word) + "\n";
    } else {
      line += (is_empty ? "" : " ") + word;
    }
  }
  return lines + line + "\n";
}

double rounded_up(double value, int digits) {
  const double scale = std::pow(10.0, digits - 1 - std::floor(std::log10(value)));
  return std::isfinite(value * scale) ? std::ceil(value * scale) / scale : value;
}

void end_progress() {
  if (line_is_live.exchange(false)) write_or_drop("\n");
}

void print_progress(const std::string& line) {
  if (!is_terminal()) return write_or_drop(line + "\n");
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  write_or_drop(fmt::format("\r{}\x1b[K", line.substr(0, window.ws_col > 0 ? window.ws_col - 1U : line.size())));
  line_is_live = true;
}

void print_message(const std::string& message) {
  end_progress();
  std::istringstream lines(message);
  std::string text;
  for (std::string line; std::getline(lines, line);)
    text += (text.empty() ? "lgm: " : "     ") + printable(line) + "\n";
  write_or_drop(text);
}

/// A summary repeats the warnings of reading, on one line each, and those have been printed already.
void print_warning(const std::string& message) {
  static std::set<std::string> printed;
  std::string line = message;
  std::ranges::replace(line, '\n', ' ');
  if (printed.insert(line).second) print_message("warning: " + message);
}

}  // namespace lgm::cli
