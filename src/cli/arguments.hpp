// Command lines and --config files, parsed by one table of options per command.
#pragma once

#include <functional>
#include <map>

#include "core/types.hpp"

namespace lgm::cli {

enum class Arity { flag, one, many };

struct OptionSpec {
  std::string name;
  std::string value_name;  ///< Empty for a flag. One that ends in "..." takes several values.
  std::string help;
  Strings choices;  ///< For completion.

  /// Its value name says so, so a new option of this kind is protected from being replaced without a further edit.
  [[nodiscard]] bool is_read() const {
    const bool names_file = value_name.find("FILE") != std::string::npos || value_name.starts_with("RUN");
    return names_file && name != "out" && name != "truth";
  }
  [[nodiscard]] Arity arity() const {
    return value_name.empty() ? Arity::flag : (value_name.ends_with("...") ? Arity::many : Arity::one);
  }
};

struct OptionGroup {
  std::string title;
  std::vector<OptionSpec> options;
};

/// One option as the user gave it. Each reader refuses a value of the wrong kind, and says where it stood.
class Value {
 public:
  Value(std::string origin, Strings words) : origin_(std::move(origin)), words_(std::move(words)) {}
  void append(const Strings& words) { words_.insert(words_.end(), words.begin(), words.end()); }
  void replace(std::string text) { words_ = {std::move(text)}; }

  [[nodiscard]] const Strings& words() const { return words_; }
  [[nodiscard]] const std::string& text() const { return words_.front(); }
  /// Comma-separated. A name that holds a comma goes in double quotes.
  [[nodiscard]] Strings list() const;
  [[nodiscard]] std::string choice(const Strings& choices) const;
  [[nodiscard]] double positive() const;
  /// Both limits are allowed.
  [[nodiscard]] double within(double least, double most) const;
  [[nodiscard]] double number(double least, double below) const;
  [[nodiscard]] Index whole(Index least, Index most = Index{1} << 53) const;
  [[noreturn]] void reject(const std::string& need) const;

 private:
  std::string origin_;
  Strings words_;
};

class Arguments {
 public:
  /// With `takes_run`, one word that belongs to no option is the run file. The command line overrides --config.
  Arguments(const Strings& words, const std::vector<OptionGroup>& groups, bool takes_run);
  /// From the library, by name. A flag is true or false.
  Arguments(const std::map<std::string, std::string>& settings, const std::vector<OptionSpec>& known);

  [[nodiscard]] const std::string& run() const { return run_; }
  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  /// What the options name to be read: files, folders, and the run of --init.
  [[nodiscard]] const Strings& paths_to_read() const { return paths_to_read_; }
  /// Of an option that is present.
  void replace(const std::string& name, std::string text) { values_.at(name).replace(std::move(text)); }
  /// Refuses any other option, as one that does not apply to `what`.
  void allow_only(const Strings& names, const std::string& what) const;
  /// Refuses an option that is absent.
  [[nodiscard]] const Value& operator[](const std::string& name) const;

 private:
  void note_paths(const std::vector<OptionSpec>& options);

  std::string run_;
  Strings paths_to_read_;
  std::map<std::string, Value> values_;
};

std::string describe_options(const std::vector<OptionGroup>& groups);

}  // namespace lgm::cli
