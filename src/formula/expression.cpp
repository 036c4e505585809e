#include "formula/expression.hpp"

#include <array>
#include <charconv>
#include <numbers>

#include "core/error.hpp"

namespace lgm {
namespace {

constexpr int kDeepestNesting = 40;
constexpr int kMostOperands = 2000;

struct BinaryOperator {
  std::string_view symbol;
  int precedence;
  bool is_spaced;  ///< Whether R prints it between spaces.
};

// These have R's precedences. A symbol comes before any other that it starts with.
constexpr int kSignPrecedence = 9;
constexpr std::array<BinaryOperator, 20> kBinaryOperators{
    {{"~", 1, true},   {"||", 2, true},   {"|", 2, true},    {"&", 3, true},  {"<=", 4, true},
     {">=", 4, true},  {"==", 4, true},   {"!=", 4, true},   {"<", 4, true},  {">", 4, true},
     {"+", 5, true},   {"-", 5, true},    {"**", 10, false}, {"*", 6, true},  {"/", 6, false},
     {"%%", 7, false}, {"%/%", 7, false}, {"%in%", 7, true}, {":", 8, false}, {"^", 10, false}}};

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

/// Any byte beyond ASCII counts as a letter.
bool continues_name(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte >= 0x80 || std::isalnum(byte) != 0 || c == '.' || c == '_';
}

bool starts_number(std::string_view text) {
  return !text.empty() &&
         (is_decimal_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_decimal_digit(text[1])));
}

std::string in_quotes(const std::string& text, char quote) {
  std::string out(1, quote);
  for (const char c : text) out += c == quote || c == '\\' ? std::string{'\\', c} : std::string(1, c);
  return out + quote;
}

/// It parses by precedence climbing.
class ExpressionParser {
 public:
  explicit ExpressionParser(const std::string& formula) : formula_(formula) {}

  Expression whole() {
    Expression result = operation(0, 0);
    if (rest().empty()) return result;
    fail(rest()[0] == ')' ? "has a ')' that closes nothing."
                          : "needs an operator here, such as +.\nPut a name with spaces or symbols in backticks.");
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const { refuse_formula(formula_, at_, problem); }

  std::string_view rest() {
    at_ = std::min(formula_.find_first_not_of(" \t\r\n", at_), formula_.size());
    return std::string_view(formula_).substr(at_);
  }

  bool take(std::string_view symbol) {
    if (!rest().starts_with(symbol)) return false;
    at_ += symbol.size();
    return true;
  }

  void close(std::size_t opening) {
    if (take(")")) return;
    if (rest().empty()) refuse_formula(formula_, opening, "has a '(' that is never closed.");
    fail("needs an operator or ')' here.\nPut a name with spaces or symbols in backticks.");
  }

  Expression operation(int least_precedence, int depth) {
    Expression left = operand(depth);
    while (true) {
      const std::string_view next = rest();
      const auto* found =
          std::ranges::find_if(kBinaryOperators, [&](const auto& each) { return next.starts_with(each.symbol); });
      if (found == kBinaryOperators.end() || found->precedence < least_precedence) return left;
      Expression call{.kind = Expression::Kind::call, .text = std::string(found->symbol), .position = at_};
      at_ += found->symbol.size();
      if (call.text == "**") call.text = "^";
      call.arguments.push_back(std::move(left));
      // Only ^ groups from the right.
      call.arguments.push_back(operation(found->precedence + (call.text == "^" ? 0 : 1), depth + 1));
      left = std::move(call);
    }
  }

  Expression operand(int depth) {
    const std::string_view next = rest();
    if (depth > kDeepestNesting) fail(fmt::format("is nested more than {} deep.", kDeepestNesting));
    if (++operands_ > kMostOperands) fail(fmt::format("has over {} parts. Use . for many columns.", kMostOperands));
    if (next.empty()) fail("ends where a term should follow.");
    Expression result{.kind = Expression::Kind::call, .text = std::string(1, next[0]), .position = at_};
    if (take("-") || take("+")) {
      result.arguments.push_back(operation(kSignPrecedence, depth + 1));
    } else if (take("(")) {
      result.arguments.push_back(operation(0, depth + 1));
      close(result.position);
    } else if (next[0] == '`' || next[0] == '"' || next[0] == '\'') {
      result.kind = next[0] == '`' ? Expression::Kind::name : Expression::Kind::text;
      result.text = quoted_text();
    } else if (starts_number(next)) {
      read_number(result);
    } else {
      read_name_or_call(result, depth);
    }
    return result;
  }

  std::string quoted_text() {
    const std::size_t opening = at_++;
    std::string text;
    for (; at_ < formula_.size() && formula_[at_] != formula_[opening]; ++at_) {
      if (formula_[at_] == '\\' && at_ + 1 < formula_.size()) ++at_;
      text += formula_[at_];
    }
    if (at_++ == formula_.size()) refuse_formula(formula_, opening, "has a quote that is never closed.");
    return text;
  }

  void read_number(Expression& out) {
    const std::string_view next = rest();
    const auto [end, error] = std::from_chars(next.data(), next.data() + next.size(), out.value);
    if (error != std::errc()) fail("has a number that is out of range.");
    out.kind = Expression::Kind::number;
    out.text.assign(next.data(), end);
    at_ += out.text.size();
  }

  void read_name_or_call(Expression& out, int depth) {
    const std::string_view next = rest();
    out.text.assign(next.begin(), std::ranges::find_if_not(next, continues_name));
    if (out.text.empty()) fail(next[0] == '~' ? "needs the target before its ~." : "needs a term here.");
    at_ += out.text.size();
    if (!take("(")) {
      const bool is_pi = out.text == "np.pi" || out.text == "numpy.pi";
      out.kind = is_pi ? Expression::Kind::number : Expression::Kind::name;
      out.value = is_pi ? std::numbers::pi : 0;
      return;
    }
    const std::size_t opening = at_ - 1;
    if (take(")")) return;
    do {
      Expression argument = operation(0, depth + 1);
      if (argument.is_name() && take("=")) {
        std::string keyword = std::move(argument.text);
        argument = operation(0, depth + 1);
        argument.keyword = std::move(keyword);
      }
      out.arguments.push_back(std::move(argument));
    } while (take(","));
    close(opening);
    // Python's formulas quote a name as Q("a b").
    if (out.text == "Q" && out.arguments.size() == 1 && out.arguments[0].kind == Expression::Kind::text)
      out = {.kind = Expression::Kind::name, .text = out.arguments[0].text, .position = out.position};
  }

  const std::string& formula_;
  std::size_t at_ = 0;
  int operands_ = 0;
};

}  // namespace

std::string Expression::source() const {
  if (kind == Kind::number) return text;
  if (kind == Kind::text) return in_quotes(text, '"');
  if (kind == Kind::name) {
    const bool is_plain = !text.empty() && !starts_number(text) && std::ranges::all_of(text, continues_name);
    return is_plain ? text : in_quotes(text, '`');
  }
  if (const auto* found = std::ranges::find(kBinaryOperators, text, &BinaryOperator::symbol);
      found != kBinaryOperators.end()) {
    if (arguments.size() == 1) return text + arguments[0].source();
    return arguments[0].source() + (found->is_spaced ? " " + text + " " : text) + arguments[1].source();
  }
  std::string inside;
  for (const Expression& argument : arguments) {
    if (&argument != arguments.data()) inside += ", ";
    if (!argument.keyword.empty()) inside += Expression{Kind::name, argument.keyword}.source() + " = ";
    inside += argument.source();
  }
  return (text == "(" ? "" : text) + "(" + inside + ")";
}

void Expression::each_name(const std::function<void(const Expression&)>& visit) const {
  if (is_name()) visit(*this);
  for (const Expression& argument : arguments) argument.each_name(visit);
}

Expression parse_expression(const std::string& formula) { return ExpressionParser(formula).whole(); }

void refuse_formula(const std::string& formula, std::size_t position, const std::string& problem) {
  constexpr std::size_t kContext = 50;
  const auto starts_character = [](char c) { return (static_cast<unsigned char>(c) & 0xC0) != 0x80; };
  std::size_t first = position > kContext ? position - kContext : 0;
  std::size_t end = std::min(formula.size(), position + kContext);
  while (first > 0 && !starts_character(formula[first])) --first;
  while (end < formula.size() && !starts_character(formula[end])) ++end;
  const std::string before = (first > 0 ? "..." : "") + formula.substr(first, position - first);
  std::string shown = before + formula.substr(position, end - position) + (end < formula.size() ? "..." : "");
  std::ranges::replace_if(
      shown, [](char c) { return c == '\n' || c == '\t' || c == '\r'; }, ' ');
  refuse_option("formula", "{}\n  {}\n  {}^", problem, shown,
                std::string(std::ranges::count_if(before, starts_character), ' '));
}

}  // namespace lgm
