// The syntax of a formula, which is that of an expression in R.
#pragma once

#include <functional>
#include <string_view>

#include "core/types.hpp"

namespace lgm {

struct Expression {
  /// An operator is a call of its symbol, and so is a pair of parentheses: a call of "(".
  enum class Kind { number, name, text, call };

  Kind kind = Kind::number;
  std::string text;  ///< The digits, the name, the quoted text, or the function.
  double value = 0;
  std::vector<Expression> arguments;
  std::string keyword;       ///< The k of an argument that is written k = 20.
  std::size_t position = 0;  ///< In bytes from the start of the formula.

  [[nodiscard]] bool calls(std::string_view function) const { return kind == Kind::call && text == function; }
  [[nodiscard]] bool is_name() const { return kind == Kind::name; }
  /// The expression as R prints it. `parse_expression` reads that back.
  [[nodiscard]] std::string source() const;
  /// What a column of its values is called: the source, or a bare name without any backticks.
  [[nodiscard]] std::string label() const { return is_name() ? text : source(); }
  void each_name(const std::function<void(const Expression&)>& visit) const;
};

Expression parse_expression(const std::string& formula);

/// Throws the error of --formula, with the formula and a caret under `position`.
[[noreturn]] void refuse_formula(const std::string& formula, std::size_t position, const std::string& problem);

}  // namespace lgm
