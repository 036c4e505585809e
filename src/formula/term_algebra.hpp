#pragma once

#include <map>
#include <optional>

#include "formula/expression.hpp"

namespace lgm {

/// Multiplies out the operators + - * : / ^ and %in% of a formula, by Wilkinson and Rogers's rules as R has them.
/// Anything else is an atom, such as x, log(x), s(x) or (1 | g).
class TermAlgebra {
 public:
  /// The numbers of some atoms, ascending. Atoms are numbered as they first appear.
  using Product = std::vector<Index>;
  struct Sum {
    std::vector<Product> products;
    std::optional<bool> intercept;  ///< Set by a 0 or a 1.
  };

  /// `others` are the columns for which a dot stands.
  TermAlgebra(const std::string& formula, const Strings& others) : formula_(formula), others_(others) {}

  /// The products come in the order of their degree.
  Sum expand(const Expression& expression);
  [[nodiscard]] const Expression& atom(Index number) const { return atoms_[number]; }
  [[nodiscard]] bool has_met_dot() const { return has_met_dot_; }

  /// The products after a minus that took nothing away.
  [[nodiscard]] const std::vector<Product>& subtracted_in_vain() const { return subtracted_in_vain_; }

 private:
  Sum sum_of(const Expression& expression);
  Sum leaf(const Expression& expression);
  Sum power(const Expression& expression);
  Product product_of(const Expression& atom);
  [[nodiscard]] std::vector<Product> interactions(const Sum& left, const Sum& right, std::size_t position) const;

  const std::string& formula_;
  const Strings& others_;
  std::vector<Expression> atoms_;
  std::map<std::string, Index> numbers_;
  bool has_met_dot_ = false;
  std::vector<Product> subtracted_in_vain_;
};

}  // namespace lgm
