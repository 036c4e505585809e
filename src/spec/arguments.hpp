// Options by name, as a user gave them to any front end.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "core/enum_names.hpp"

namespace lgm {

enum class Arity { flag, one, many };

/// What a front end needs to offer an option.
struct Option {
  std::string name;
  std::string value_name;  ///< Empty for a flag. One that ends in "..." takes several values.
  std::string help;
  Strings choices;

  /// Whether it names files to read. The value name says so, so a new option's files are protected without a further
  /// edit.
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
  std::vector<Option> options;
};

/// The value of one option. Each reader refuses a value of the wrong kind.
class Value {
 public:
  /// `origin` is what messages call it, if that is not the option itself.
  Value(std::string option, Strings words, std::string origin = "")
      : option_(std::move(option)),
        origin_(origin.empty() ? "--" + option_ : std::move(origin)),
        words_(std::move(words)) {}
  void append(const Strings& words) { words_.insert(words_.end(), words.begin(), words.end()); }
  void replace(std::string text) { words_ = {std::move(text)}; }

  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] const Strings& words() const { return words_; }
  [[nodiscard]] const std::string& text() const { return words_.front(); }
  /// Splits it at commas. A name that holds a comma goes in double quotes.
  [[nodiscard]] Strings list() const;
  [[nodiscard]] std::string choice(const Strings& choices) const;
  template <class Enum>
  [[nodiscard]] Enum choice() const {
    return named<Enum>(choice(names_of(Enum{})));
  }
  [[nodiscard]] bool is_true() const { return choice({"true", "false"}) == "true"; }
  [[nodiscard]] double positive() const;
  [[nodiscard]] double probability() const;
  /// A number in the closed interval [least, most].
  [[nodiscard]] double within(double least, double most) const;
  [[nodiscard]] double number(double least, double below) const;
  [[nodiscard]] Index whole(Index least, Index most = Index{1} << 53) const;
  [[nodiscard]] double seconds() const;
  [[nodiscard]] double bytes() const;
  [[noreturn]] void reject(const std::string& need) const;

 private:
  std::string option_;
  std::string origin_;
  Strings words_;
};

class Arguments {
 public:
  using Values = std::map<std::string, Value>;
  Arguments(Values values, const std::vector<OptionGroup>& known);

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  /// Refuses an option that is absent.
  [[nodiscard]] const Value& operator[](const std::string& name) const;
  /// Applies a reader of Value to the option, if it is given.
  template <class Read, class... Limits>
  [[nodiscard]] auto read(const std::string& name, Read reader, Limits... limits) const {
    return has(name) ? std::optional(std::invoke(reader, (*this)[name], limits...)) : std::nullopt;
  }
  /// The files and folders that the options name to be read.
  [[nodiscard]] const Strings& paths_to_read() const { return paths_to_read_; }
  /// The option must be present.
  void replace(const std::string& name, std::string text) { values_.at(name).replace(std::move(text)); }

  void erase(const std::string& name) { values_.erase(name); }

 private:
  Values values_;
  Strings paths_to_read_;
};

/// "90s", "10m", "4h" or "2d" in seconds.
std::optional<double> parse_duration(const std::string& text);

/// Messages write an option as --name. This rewrites each such mention of a known option with `spell(name)`, and leaves
/// quoted text alone.
std::string respell_options(const std::string& message, const Strings& known,
                            const std::function<std::string(const std::string&)>& spell);

}  // namespace lgm
