#include "spec/arguments.hpp"

#include <fmt/ranges.h>

#include <array>
#include <boost/tokenizer.hpp>
#include <cmath>

#include "core/error.hpp"
#include "data/text/fields.hpp"

namespace lgm {

void Value::reject(const std::string& need) const {
  throw InputError(fmt::format("{} is {}, but needs {}.", origin_, quoted_field(text()), need), 0, option_);
}

Strings Value::list() const {
  const boost::tokenizer<boost::escaped_list_separator<char>> items(text(), {"", ",", "\""});
  Strings names;
  for (const std::string& item : items) {
    const std::size_t first = item.find_first_not_of(' ');
    if (first != std::string::npos) names.push_back(item.substr(first, item.find_last_not_of(' ') + 1 - first));
  }
  if (names.empty()) reject("a comma-separated list");
  return names;
}

std::string Value::choice(const Strings& choices) const {
  if (!contains(choices, text())) reject(fmt::format("one of {}", fmt::join(choices, ", ")));
  return text();
}

double Value::positive() const {
  const double value = parse_number(text()).value_or(0);
  if (value <= 0) reject("a number > 0");
  return value;
}

double Value::probability() const {
  const double value = parse_number(text()).value_or(0);
  if (value <= 0 || value >= 1) reject("a number > 0 and < 1");
  return value;
}

double Value::within(double least, double most) const {
  const double value = parse_number(text()).value_or(kNaN);
  if (!(value >= least && value <= most)) reject(fmt::format("a number from {:g} to {:g}", least, most));
  return value;
}

double Value::number(double least, double below) const {
  const double value = parse_number(text()).value_or(kNaN);
  if (!(value >= least && value < below)) reject(fmt::format("a number >= {} and < {}", least, below));
  return value;
}

Index Value::whole(Index least, Index most) const {
  const double value = parse_number(text()).value_or(kNaN);
  if (value > static_cast<double>(most)) reject(fmt::format("a whole number <= {}", most));
  if (!(value >= static_cast<double>(least) && value == std::floor(value)))
    reject(fmt::format("a whole number >= {}", least));
  return static_cast<Index>(value);
}

double Value::seconds() const {
  const auto seconds = parse_duration(text());
  if (!seconds) reject("a time with its unit, as 90s, 10m, 4h or 2d");
  return *seconds;
}

double Value::bytes() const {
  std::string_view size = text();
  if (size.ends_with('B')) size.remove_suffix(1);
  const std::size_t unit =
      size.empty() ? std::string::npos : std::string_view("KMGT").find(static_cast<char>(std::toupper(size.back())));
  const double count = unit == std::string::npos ? 0 : parse_number(size.substr(0, size.size() - 1)).value_or(0);
  if (count <= 0) reject("a size with its unit, as 512M or 2G");
  return std::ldexp(count, 10 * static_cast<int>(unit + 1));
}

Arguments::Arguments(Values values, const std::vector<OptionGroup>& known) : values_(std::move(values)) {
  for (const OptionGroup& group : known) {
    for (const Option& option : group.options) {
      if (option.is_read() && has(option.name))
        std::ranges::copy(values_.at(option.name).words(), std::back_inserter(paths_to_read_));
    }
  }
}

const Value& Arguments::operator[](const std::string& name) const {
  if (!has(name)) refuse_option(name, "is required.");
  return values_.at(name);
}

std::optional<double> parse_duration(const std::string& text) {
  constexpr std::array<double, 4> kSeconds{1, 60, 3600, 86400};
  const std::size_t unit = text.empty() ? std::string::npos : std::string_view("smhd").find(text.back());
  const auto count = unit == std::string::npos ? std::nullopt : parse_number(text.substr(0, text.size() - 1));
  if (!count || *count < 0) return std::nullopt;
  return *count * kSeconds.at(unit);
}

std::string respell_options(const std::string& message, const Strings& known,
                            const std::function<std::string(const std::string&)>& spell) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; at < message.size(); ++at) {
    if (at > 0 && std::string_view(" \n(").find(message[at - 1]) == std::string_view::npos) continue;
    if (message[at] == '\'') at = std::min(message.find('\'', at + 1), message.size());
    if (message.compare(at, 2, "--") != 0) continue;
    const std::size_t end = std::min(message.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", at), message.size());
    const std::string name = message.substr(at + 2, end - at - 2);
    if (!contains(known, name)) continue;
    result += message.substr(done, at - done) + spell(name);
    done = end;
  }
  return result + message.substr(done);
}

}  // namespace lgm
