#include "formula/arithmetic.hpp"

#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <map>

namespace lgm {
namespace {

/// NumPy's names are those of R's functions too.
std::string function_of(const Expression& call) {
  static const std::map<std::string, std::string> kInR{
      {"ceil", "ceiling"}, {"maximum", "pmax"}, {"minimum", "pmin"}, {"power", "^"}};
  for (const std::string_view prefix : {"np.", "numpy."}) {
    if (!call.text.starts_with(prefix)) continue;
    const std::string name = call.text.substr(prefix.size());
    return kInR.contains(name) ? kInR.at(name) : name;
  }
  return call.text;
}

/// A time in days since 1970, to the nearest millisecond, since few times of day are exact in days.
struct CalendarTime {
  explicit CalendarTime(double days)
      : moment(std::chrono::milliseconds(std::llround(std::clamp(days, -1e7, 1e7) * 86'400'000))),
        day(std::chrono::floor<std::chrono::days>(moment)) {}
  std::chrono::sys_time<std::chrono::milliseconds> moment;
  std::chrono::sys_days day;
};

const std::map<std::string, Index (*)(const CalendarTime&)>& calendar_functions() {
  using namespace std::chrono;
  static const std::map<std::string, Index (*)(const CalendarTime&)> kFunctions{
      {"hour", [](const CalendarTime& t) -> Index { return floor<hours>(t.moment - t.day).count(); }},
      {"weekday", [](const CalendarTime& t) -> Index { return weekday(t.day).iso_encoding(); }},
      {"month", [](const CalendarTime& t) -> Index { return static_cast<unsigned>(year_month_day(t.day).month()); }},
      {"yday", [](const CalendarTime& t) -> Index {
         return (t.day - sys_days(year_month_day(t.day).year() / January / 0)).count();
       }}};
  return kFunctions;
}

bool is_scaling(const Expression& expression) {
  return expression.calls("scale") || expression.calls("standardize") || expression.calls("center");
}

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
      {"&", [](double x, double y) { return x != 0 && y != 0 ? 1.0 : 0.0; }},
      {"|", [](double x, double y) { return x != 0 || y != 0 ? 1.0 : 0.0; }},
      {"pmin", [](double x, double y) { return std::min(x, y); }},
      {"pmax", [](double x, double y) { return std::max(x, y); }}};
  return kFunctions;
}

}  // namespace

bool reads_calendar(const Expression& expression) {
  return expression.kind == Expression::Kind::call && calendar_functions().contains(expression.text);
}

bool lacks_moments(const Expression& expression) { return is_scaling(expression) && expression.arguments.size() == 1; }

Expression number_expression(double value) { return {Expression::Kind::number, fmt::to_string(value), value}; }

void give_moments(Expression& expression, double mean, double sd) {
  expression.arguments.push_back(number_expression(mean));
  expression.arguments.push_back(number_expression(expression.calls("center") || !(sd > 0) ? 1 : sd));
  expression.text = "scale";
}

std::optional<std::array<std::size_t, 2>> compared_with_text(const Expression& expression) {
  if (expression.kind != Expression::Kind::call || !contains({"==", "!=", "<", ">", "<=", ">="}, expression.text))
    return std::nullopt;
  for (const std::size_t name : {0, 1}) {
    if (expression.arguments[name].is_name() && expression.arguments[1 - name].kind == Expression::Kind::text)
      return std::array{name, 1 - name};
  }
  return std::nullopt;
}

void require_arithmetic(const std::string& formula, const Expression& expression) {
  const auto fail = [&](const std::string& problem) { refuse_formula(formula, expression.position, problem); };
  const std::string name = function_of(expression);
  if (expression.kind == Expression::Kind::text)
    fail(
        "has text where a number should be. Put a column's name in backticks, or compare a column with the text, as in "
        "I(g == \"a\").");
  if (expression.is_name() && name == ".") fail("can have . only among its terms.");
  if (expression.kind != Expression::Kind::call || compared_with_text(expression)) return;
  const bool is_unary = unary_functions().contains(name) || reads_calendar(expression) || is_scaling(expression);
  const bool is_binary = binary_functions().contains(name);
  if (!is_unary && !is_binary) {
    fail(fmt::format(
        "cannot use '{}' here.\nA term is a column, factor(), C(), poly(), cbind(), offset(), (x | g), s(), te(), "
        "ar1(), field(), car() or gp().\nA column may be computed by I(), log, log1p, log2, log10, exp, sqrt, abs, "
        "floor, ceiling, round, sin, cos, is.na, pmin, pmax, scale, center, hour, weekday, month or yday.",
        expression.text));
  }
  const std::size_t count = expression.arguments.size();
  if (!(expression.calls("scale") && count == 3) && !(is_unary && count == 1) && !(is_binary && count == 2))
    fail(fmt::format("gives {}() {} arguments, but it takes {}.", name, count, is_unary ? 1 : 2));
  for (const Expression& argument : expression.arguments) {
    if (!argument.keyword.empty()) fail(fmt::format("names an argument of {}(), which takes no names.", name));
    require_arithmetic(formula, argument);
  }
}

std::vector<double> compute(const Expression& expression, Index rows, const Operands& operands) {
  if (expression.kind == Expression::Kind::number) return std::vector<double>(rows, expression.value);
  if (expression.is_name()) return {operands.values(expression.text), operands.values(expression.text) + rows};
  const std::vector<Expression>& arguments = expression.arguments;
  const auto places = compared_with_text(expression);
  std::vector<double> values = compute(arguments[places ? (*places)[0] : 0], rows, operands);
  const auto apply = [&](auto function) {
    for (double& x : values) x = std::isnan(x) ? x : static_cast<double>(function(x));
  };
  const auto combine = [&](const std::string& name, const Expression& second) {
    const auto function = binary_functions().at(name);
    std::ranges::transform(values, compute(second, rows, operands), values.begin(),
                           [&](double x, double y) { return std::isnan(x) || std::isnan(y) ? kNaN : function(x, y); });
  };
  if (places) {
    apply([&, wanted = expression.calls("==")](double code) {
      return operands.is_level(arguments[(*places)[0]].text, code, arguments[(*places)[1]].text) == wanted;
    });
  } else if (reads_calendar(expression)) {
    apply([function = calendar_functions().at(expression.text)](double days) { return function(CalendarTime(days)); });
  } else if (lacks_moments(expression)) {
    apply([](double /*x*/) { return 1; });  // The rows will be read again, once the moments are known.
  } else if (is_scaling(expression)) {
    combine("-", arguments[1]);
    combine("/", arguments[2]);
  } else if (arguments.size() == 1) {
    std::ranges::transform(values, values.begin(), unary_functions().at(function_of(expression)));
  } else {
    combine(function_of(expression), arguments[1]);
  }
  return values;
}

}  // namespace lgm
