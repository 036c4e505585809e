// Expressions whose value is a number for each row, such as log(x) and the inside of I().
#pragma once

#include "formula/expression.hpp"

namespace lgm {

/// As in R, this name is the constant unless the data has a column of that name.
inline constexpr const char* kPi = "pi";

/// Refuses an expression that `compute` cannot evaluate.
void require_arithmetic(const std::string& formula, const Expression& expression);

/// `column` gives the values of a name. A NaN among them gives NaN.
std::vector<double> compute(const Expression& expression, Index rows,
                            const std::function<const double*(const std::string& name)>& column);

}  // namespace lgm
