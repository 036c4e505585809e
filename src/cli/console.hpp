// Messages and progress, which go to standard error.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "core/unicode.hpp"

namespace lgm::cli {

/// "lgm: message", with later lines indented.
void print_message(const std::string& message);
void print_warning(const std::string& message);

/// On a terminal it replaces the last such line; in a log it is a plain line.
void print_progress(const std::string& line);
/// Leaves the live line, if there is one, so that other output starts on a fresh line.
void end_progress();
bool is_terminal();

/// Lines that fit a terminal, each ended. The first starts with `lead`, and the others are indented as far.
std::string wrapped(const std::string& lead, const std::string& text);
/// To so many significant digits, so that a printed bound is still one.
double rounded_up(double value, int digits);

/// To standard output, on lines of its own.
void print_json(const nlohmann::ordered_json& json);

}  // namespace lgm::cli
