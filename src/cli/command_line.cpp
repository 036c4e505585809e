#include "cli/command_line.hpp"

#include <fmt/format.h>

#include <boost/program_options.hpp>
#include <fstream>
#include <sstream>

#include "core/error.hpp"
#include "data/text/fields.hpp"

namespace lgm::cli {
namespace {

namespace po = boost::program_options;
using Values = Arguments::Values;

po::options_description description_of(const std::vector<OptionGroup>& groups) {
  constexpr unsigned kWidth = 110;
  po::options_description all(kWidth);
  for (const OptionGroup& group : groups) {
    po::options_description part(group.title, kWidth);
    for (const Option& option : group.options) {
      if (option.arity() == Arity::flag) {
        part.add_options()(option.name.c_str(), option.help.c_str());
        continue;
      }
      auto* value = po::value<Strings>()->value_name(option.value_name);
      part.add_options()(option.name.c_str(), option.arity() == Arity::many ? value->multitoken() : value,
                         option.help.c_str());
    }
    all.add(part);
  }
  return all;
}

void enter(Values& values, const po::options_description& known, const po::option& option, const std::string& origin) {
  const auto [entry, is_new] = values.try_emplace(option.string_key, option.string_key, option.value, origin);
  if (is_new) return;
  if (known.find(option.string_key, false).semantic()->max_tokens() <= 1) refuse("{} is given twice.", origin);
  entry->second.append(option.value);
}

/// Takes off quotes around the whole value, and a comment. A # starts one only after a space or a closing quote, so
/// that it can be part of a name.
std::string value_in_config(std::string_view text) {
  const std::string_view padded = text;
  text = trimmed(text);
  const std::size_t close = text.find_first_of("'\"") == 0 ? text.find(text[0], 1) : std::string_view::npos;
  const std::string_view after = close == std::string_view::npos ? "?" : trimmed(text.substr(close + 1));
  if (after.empty() || after[0] == '#') return std::string(text.substr(1, close - 1));
  return std::string(trimmed(padded.substr(0, std::min(padded.find(" #"), padded.find("\t#")))));
}

/// Lines of `name = value`.
Values read_config(const std::string& path, const po::options_description& known) {
  std::ifstream file(path);
  if (!file) refuse("cannot read {}: {}.", path, std::generic_category().message(errno));
  Values values;
  std::string stored;
  for (Index number = 1; std::getline(file, stored); ++number) {
    std::string_view line = stored;
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    line = trimmed(line.substr(0, line.find_last_not_of('\r') + 1));
    if (line.empty() || line[0] == '#') continue;
    const std::size_t equals = line.find('=');
    const std::string name(trimmed(line.substr(0, equals)));
    if (equals == std::string_view::npos || name.empty() || known.find_nothrow(name, false) == nullptr) {
      refuse("{}:{}: the line is {}, but needs to be `name = value`, with the name of an option.", path, number,
             quoted_field(line));
    }
    const std::string origin = fmt::format("{}:{}: {}", path, number, name);
    if (name == "config") refuse("{} cannot stand in a configuration file.", origin);
    const po::option option(name, {value_in_config(line.substr(equals + 1))});
    const bool is_flag = known.find(name, false).semantic()->max_tokens() == 0;
    if (!is_flag || Value(name, option.value, origin).is_true()) enter(values, known, option, origin);
  }
  return values;
}

}  // namespace

Arguments parse_command_line(const Strings& words, const std::vector<OptionGroup>& groups, std::size_t most_runs) {
  namespace style = po::command_line_style;
  const po::options_description known = description_of(groups);
  std::vector<po::option> options;
  try {
    options = po::command_line_parser(words)
                  .options(known)
                  .style(style::allow_long | style::long_allow_adjacent | style::long_allow_next)
                  .run()
                  .options;
  } catch (const po::error& error) {
    refuse("{}. --help lists the options.", error.what());
  }
  Values values;
  for (const po::option& option : options) {
    if (option.position_key < 0) {
      if (!option.value.empty() && option.value[0].starts_with("--")) refuse("--{} needs a value.", option.string_key);
      enter(values, known, option, "--" + option.string_key);
    } else if (static_cast<std::size_t>(option.position_key) < most_runs) {
      values.try_emplace("run", "run", Strings()).first->second.append(option.value);
    } else {
      refuse("{} belongs to no option. A list takes commas, without spaces.", quoted_field(option.value.front()));
    }
  }
  if (most_runs > 0 && !values.contains("run"))
    refuse("name the run file right after the command, as in `lgm inspect run.h5`.");
  if (values.contains("config")) values.merge(read_config(values.at("config").text(), known));
  return {std::move(values), groups};
}

std::string describe_options(const std::vector<OptionGroup>& groups) {
  std::ostringstream text;
  text << description_of(groups);
  return text.str();
}

}  // namespace lgm::cli
