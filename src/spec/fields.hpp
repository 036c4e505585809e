// The one table of a Spec's fields, and all that follows from it: the options, their parsing and the stored JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/spec.hpp"
#include "spec/arguments.hpp"

namespace lgm {

/// The models to which a field applies.
enum class Scope { all, tables, glm, gp, ctm };

/// What --init does with a field of the earlier run.
enum class UnderInit {
  kept,        ///< It defines the model, so it cannot be changed.
  superseded,  ///< A starting value, which the earlier run's result replaces.
  inherited,   ///< It stays unless it is given.
  reset,       ///< It says how to fit and not what, so it goes back to its default.
};

/// Parses, reads and writes one member of a Spec, whatever its type.
struct Accessor {
  std::function<void(Spec&, const Value&)> parse;
  std::function<nlohmann::json(const Spec&)> get;
  std::function<void(Spec&, const nlohmann::json&)> set;
  Strings choices;
};

struct SpecField {
  Option option;    ///< Without a name if only the program sets the field.
  std::string key;  ///< A JSON pointer into the stored options. It never changes.
  Accessor member;
  Scope scope;
  UnderInit under_init;
};

const std::vector<SpecField>& spec_fields();
/// The fields' options, as the help groups them.
std::vector<OptionGroup> spec_option_groups();
/// The options that describe the format of input files, such as --delimiter.
OptionGroup reading_group();

/// `spec` with every field that the arguments give.
Spec with_arguments(Spec spec, const Arguments& arguments);

std::string spec_to_json(const Spec& spec);
Spec spec_from_json(const std::string& text);

}  // namespace lgm
