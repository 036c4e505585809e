#pragma once

#include <optional>

#include "formula/expression.hpp"

namespace lgm {

/// The arguments of one call in a formula. Each accessor refuses a value of the wrong kind, and points at it.
class CallArguments {
 public:
  /// It refuses a keyword that is not among `keywords`, and too few or too many arguments without one.
  CallArguments(const std::string& formula, const Expression& call, Index least, Index most, const Strings& keywords);

  [[nodiscard]] const std::vector<const Expression*>& unnamed() const { return unnamed_; }
  /// Null if the keyword is not given.
  [[nodiscard]] const Expression* named(const std::string& keyword) const;
  /// One value for each unnamed argument, from c(...) or from a single value. They are null if it is not given.
  [[nodiscard]] std::vector<const Expression*> for_each_input(const std::string& keyword) const;

  [[nodiscard]] Index whole(const Expression& value, Index least, Index most) const;
  [[nodiscard]] double positive(const Expression& value) const;
  [[nodiscard]] bool flag(const Expression& value) const;
  /// The value in quotes, unless it is a number or a plain name.
  [[nodiscard]] std::string text(const Expression& value) const;
  [[noreturn]] void reject(const Expression& value, const std::string& needed) const;

 private:
  const std::string& formula_;
  const Expression& call_;
  std::vector<const Expression*> unnamed_;
};

}  // namespace lgm
