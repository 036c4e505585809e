#include "cli/console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <utility>

namespace lgm::cli {
namespace {

bool line_is_live = false;

}  // namespace

bool is_terminal() { return isatty(STDERR_FILENO) != 0; }

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return text;
}

void end_progress() {
  if (std::exchange(line_is_live, false)) fmt::print(stderr, "\n");
}

void print_progress(const std::string& line) {
  if (!is_terminal()) return fmt::print(stderr, "{}\n", line);
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  fmt::print(stderr, "\r{}\x1b[K", line.substr(0, window.ws_col > 0 ? window.ws_col - 1U : line.size()));
  line_is_live = true;
}

void print_message(const std::string& message) {
  end_progress();
  std::istringstream lines(message);
  std::string text;
  for (std::string line; std::getline(lines, line);)
    text += (text.empty() ? "lgm: " : "     ") + printable(line) + "\n";
  fmt::print(stderr, "{}", text);
}

void print_warning(const std::string& message) { print_message("warning: " + message); }

}  // namespace lgm::cli
