// Expressions whose value is a number for each row, such as log(x) and the inside of I().
#pragma once

#include <array>
#include <optional>
#include "formula/expression.hpp"

namespace lgm {

/// As in R, this name is the constant unless the data has a column of that name.
inline constexpr const char* kPi = "pi";

/// Refuses an expression that `compute` cannot evaluate.
void require_arithmetic(const std::string& formula, const Expression& expression);

/// Whether it is one of the functions that take a time, such as hour(t).
bool reads_calendar(const Expression& expression);
/// Whether it is scale(x) or center(x), without the centre and the scale that the training rows will give it.
bool lacks_moments(const Expression& expression);
/// Writes those into it, as in scale(x, 12.5, 3).
void give_moments(Expression& expression, double mean, double sd);
/// If it compares a column with text: the places of those two among its arguments.
std::optional<std::array<std::size_t, 2>> compared_with_text(const Expression& expression);
Expression number_expression(double value);

/// The columns that an expression reads.
struct Operands {
  std::function<const double*(const std::string& name)> values;
  /// Whether a value of a column of categories stands for this text.
  std::function<bool(const std::string& name, double code, const std::string& text)> is_level;
};

/// A NaN among the operands gives NaN.
std::vector<double> compute(const Expression& expression, Index rows, const Operands& operands);

}  // namespace lgm
