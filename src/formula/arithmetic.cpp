#include "formula/arithmetic.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>

namespace lgm {
namespace {

const std::map<std::string, double (*)(double)>& unary_functions() {
  static const std::map<std::string, double (*)(double)> kFunctions{
      {"(", [](double x) { return x; }},
      {"I", [](double x) { return x; }},
      {"+", [](double x) { return x; }},
      {"-", [](double x) { return -x; }},
      {"abs", [](double x) { return std::abs(x); }},
      {"ceiling", [](double x) { return std::ceil(x); }},
      {"cos", [](double x) { return std::cos(x); }},
      {"exp", [](double x) { return std::exp(x); }},
      {"floor", [](double x) { return std::floor(x); }},
      {"is.na", [](double x) { return std::isnan(x) ? 1.0 : 0.0; }},
      {"log", [](double x) { return std::log(x); }},
      {"log10", [](double x) { return std::log10(x); }},
      {"log1p", [](double x) { return std::log1p(x); }},
      {"log2", [](double x) { return std::log2(x); }},
      {"round", [](double x) { return std::nearbyint(x); }},
      {"sin", [](double x) { return std::sin(x); }},
      {"sqrt", [](double x) { return std::sqrt(x); }}};
  return kFunctions;
}

/// As in R, the remainder of the exact quotient, with the sign of y. So 1 %/% 0.1 is 9, since the double 0.1 is a
/// little over a tenth.
double modulo(double x, double y) {
  const double remainder = std::fmod(x, y);
  return remainder != 0 && (remainder < 0) != (y < 0) ? remainder + y : remainder + 0.0;
}

const std::map<std::string, double (*)(double, double)>& binary_functions() {
  static const std::map<std::string, double (*)(double, double)> kFunctions{
      {"+", [](double x, double y) { return x + y; }},
      {"-", [](double x, double y) { return x - y; }},
      {"*", [](double x, double y) { return x * y; }},
      {"/", [](double x, double y) { return x / y; }},
      {"^", [](double x, double y) { return std::pow(x, y); }},
      {"%/%", [](double x, double y) { return std::round((x - modulo(x, y)) / y); }},
      {"%%", modulo},
      {"<", [](double x, double y) { return x < y ? 1.0 : 0.0; }},
      {">", [](double x, double y) { return x > y ? 1.0 : 0.0; }},
      {"<=", [](double x, double y) { return x <= y ? 1.0 : 0.0; }},
      {">=", [](double x, double y) { return x >= y ? 1.0 : 0.0; }},
      {"==", [](double x, double y) { return x == y ? 1.0 : 0.0; }},
      {"!=", [](double x, double y) { return x != y ? 1.0 : 0.0; }},
      {"pmin", [](double x, double y) { return std::min(x, y); }},
      {"pmax", [](double x, double y) { return std::max(x, y); }}};
  return kFunctions;
}

}  // namespace

void require_arithmetic(const std::string& formula, const Expression& expression) {
  const auto fail = [&](const std::string& problem) { refuse_formula(formula, expression.position, problem); };
  const std::string& name = expression.text;
  if (expression.kind == Expression::Kind::text)
    fail("has text where a number should be. Put a column's name in backticks, and compare categories with factor(x).");
  if (expression.is_name() && name == ".") fail("can have . only among its terms.");
  if (expression.kind != Expression::Kind::call) return;
  const bool is_unary = unary_functions().contains(name);
  const bool is_binary = binary_functions().contains(name);
  if (!is_unary && !is_binary) {
    fail(fmt::format(
        "cannot use '{}' here.\nA term is a column, factor(), C(), poly(), cbind(), offset(), (x | g), s(), te(), "
        "ar1(), field(), car() or gp().\nA column may be computed by I(), log, log1p, log2, log10, exp, sqrt, abs, "
        "floor, "
        "ceiling, round, sin, cos, is.na, pmin or pmax.",
        name));
  }
  const std::size_t count = expression.arguments.size();
  if (!(is_unary && count == 1) && !(is_binary && count == 2))
    fail(fmt::format("gives {}() {} arguments, but it takes {}.", name, count, is_unary ? 1 : 2));
  for (const Expression& argument : expression.arguments) {
    if (!argument.keyword.empty()) fail(fmt::format("names an argument of {}(), which takes no names.", name));
    require_arithmetic(formula, argument);
  }
}

std::vector<double> compute(const Expression& expression, Index rows,
                            const std::function<const double*(const std::string& name)>& column) {
  if (expression.kind == Expression::Kind::number) return std::vector<double>(rows, expression.value);
  if (expression.is_name()) return {column(expression.text), column(expression.text) + rows};
  std::vector<double> values = compute(expression.arguments[0], rows, column);
  if (expression.arguments.size() == 1) {
    std::ranges::transform(values, values.begin(), unary_functions().at(expression.text));
    return values;
  }
  const auto function = binary_functions().at(expression.text);
  std::ranges::transform(values, compute(expression.arguments[1], rows, column), values.begin(),
                         [&](double x, double y) { return std::isnan(x) || std::isnan(y) ? kNaN : function(x, y); });
  return values;
}

}  // namespace lgm
