// The calls in a formula that are terms with a prior of their own, such as s(x) and field(u, v).
#pragma once

#include "formula/formula.hpp"

namespace lgm {

bool is_term_function(const std::string& name);

class TermCallReader {
 public:
  /// The two functions read a column and a grouping, as the rest of the formula does.
  TermCallReader(const std::string& formula, std::function<Variable(const Expression&, Variable::As)> variable,
                 std::function<Interaction(const Expression&)> grouping)
      : text_(formula), variable_(std::move(variable)), grouping_(std::move(grouping)) {}

  [[nodiscard]] TermCall read(const Expression& call) const;
  [[nodiscard]] TermCall read_product(const Expression& first, const Expression& second) const;

 private:
  [[noreturn]] void fail(const Expression& at, const std::string& problem) const {
    refuse_formula(text_, at.position, problem);
  }
  [[nodiscard]] TermCall with_inputs(TermCall::Kind kind, const Expression& call, Index count) const;
  [[nodiscard]] TermCall read_smooth(const Expression& call) const;
  [[nodiscard]] TermCall read_factor_smooth(const Expression& call) const;
  [[nodiscard]] TermCall read_chain(const Expression& call) const;
  [[nodiscard]] TermCall read_with_file(const Expression& call) const;
  [[nodiscard]] TermCall read_field(const Expression& call) const;
  [[nodiscard]] TermCall read_gp(const Expression& call) const;

  const std::string& text_;
  std::function<Variable(const Expression&, Variable::As)> variable_;
  std::function<Interaction(const Expression&)> grouping_;
};

}  // namespace lgm
