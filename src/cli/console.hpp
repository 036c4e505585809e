// Messages and progress, which go to standard error.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "core/unicode.hpp"

namespace lgm::cli {

/// "lgm: message", with later lines indented.
void print_message(const std::string& message);
void print_warning(const std::string& message);

/// On a terminal, each progress line overwrites the one before. In a log, each is a line of its own.
void print_progress(const std::string& line);
/// Ends the terminal's progress line, if there is one, so that other output starts on a fresh line.
void end_progress();
bool is_terminal();
/// The time since the last message or line of progress.
double seconds_of_silence();

/// Wraps text into lines that fit a terminal. The first starts with `lead`, and the others are indented as far.
std::string wrapped(const std::string& lead, const std::string& text);
/// Rounds up to `digits` significant digits, so that a printed upper bound still holds.
double rounded_up(double value, int digits);

/// Prints indented JSON to standard output.
void print_json(const nlohmann::ordered_json& json);

}  // namespace lgm::cli
