#include "formula/call_arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace lgm {

CallArguments::CallArguments(const std::string& formula, const Expression& call, Index least, Index most,
                             const Strings& keywords)
    : formula_(formula), call_(call) {
  for (const Expression& argument : call.arguments) {
    const std::string& keyword = argument.keyword;
    if (keyword.empty()) {
      unnamed_.push_back(&argument);
    } else if (!contains(keywords, keyword)) {
      refuse_formula(
          formula, argument.position,
          fmt::format("gives {}() the argument '{}', but it takes {}.", call.text, keyword,
                      keywords.empty() ? "none by name" : fmt::format("only {}", fmt::join(keywords, ", "))));
    } else if (named(keyword) != &argument) {
      refuse_formula(formula, argument.position, fmt::format("gives '{}' twice.", keyword));
    }
  }
  if (std::ssize(unnamed_) >= least && std::ssize(unnamed_) <= most) return;
  refuse_formula(formula, call.position,
                 fmt::format("gives {}() {} unnamed argument(s), but it takes {}.", call.text, unnamed_.size(),
                             least == most ? std::to_string(least) : fmt::format("{} to {}", least, most)));
}

const Expression* CallArguments::named(const std::string& keyword) const {
  const auto found = std::ranges::find(call_.arguments, keyword, &Expression::keyword);
  return found == call_.arguments.end() ? nullptr : &*found;
}

std::vector<const Expression*> CallArguments::for_each_input(const std::string& keyword) const {
  const Expression* given = named(keyword);
  std::vector<const Expression*> values(unnamed_.size(), given);
  if (given == nullptr || !given->calls("c")) return values;
  if (given->arguments.size() != values.size()) reject(*given, "one value for each column");
  std::ranges::transform(given->arguments, values.begin(), [](const Expression& each) { return &each; });
  return values;
}

Index CallArguments::whole(const Expression& value, Index least, Index most) const {
  if (value.kind != Expression::Kind::number || value.value != std::floor(value.value) ||
      value.value < static_cast<double>(least) || value.value > static_cast<double>(most)) {
    reject(value, fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<Index>(value.value);
}

double CallArguments::positive(const Expression& value) const {
  if (value.kind != Expression::Kind::number || value.value <= 0) reject(value, "a number > 0");
  return value.value;
}

bool CallArguments::flag(const Expression& value) const {
  if (!value.is_name() || !contains({"TRUE", "T", "FALSE", "F"}, value.text)) reject(value, "TRUE or FALSE");
  return value.text[0] == 'T';
}

std::string CallArguments::text(const Expression& value) const {
  if (value.kind == Expression::Kind::call) reject(value, "text in quotes");
  return value.text;
}

void CallArguments::reject(const Expression& value, const std::string& needed) const {
  refuse_formula(formula_, value.position, fmt::format("needs {} here.", needed));
}

}  // namespace lgm
