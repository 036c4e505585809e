#include "formula/term_algebra.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

namespace lgm {
namespace {

using Product = TermAlgebra::Product;
constexpr std::size_t kMostProducts = 10'000;

/// Appends those that are not there yet.
void add_products(std::vector<Product>& products, const std::vector<Product>& more) {
  std::set<Product> seen(products.begin(), products.end());
  std::ranges::copy_if(more, std::back_inserter(products),
                       [&](const Product& each) { return seen.insert(each).second; });
}

Product united(const Product& left, const Product& right) {
  Product both;
  std::ranges::set_union(left, right, std::back_inserter(both));
  return both;
}

/// The one product of all the atoms of a sum.
TermAlgebra::Sum all_atoms(const TermAlgebra::Sum& sum) {
  Product all;
  for (const Product& each : sum.products) all = united(all, each);
  return {{all}};
}

}  // namespace

TermAlgebra::Sum TermAlgebra::expand(const Expression& expression) {
  Sum sum = sum_of(expression);
  std::ranges::stable_sort(sum.products, {}, &Product::size);
  return sum;
}

Product TermAlgebra::product_of(const Expression& atom) {
  const auto [entry, is_new] = numbers_.try_emplace(atom.source(), std::ssize(atoms_));
  if (is_new) atoms_.push_back(atom);
  return {entry->second};
}

std::vector<Product> TermAlgebra::interactions(const Sum& left, const Sum& right, std::size_t position) const {
  if (left.products.size() * right.products.size() > kMostProducts)
    refuse_formula(formula_, position, fmt::format("multiplies out to over {} terms.", kMostProducts));
  if (left.intercept || right.intercept) refuse_formula(formula_, position, "can only add or subtract a 0 or a 1.");
  std::vector<Product> all;
  for (const Product& first : left.products) {
    for (const Product& second : right.products) all.push_back(united(first, second));
  }
  return all;
}

TermAlgebra::Sum TermAlgebra::leaf(const Expression& expression) {
  if (expression.kind == Expression::Kind::number) {
    if (expression.value != 0 && expression.value != 1)
      refuse_formula(formula_, expression.position, "has a number as a term. Put arithmetic inside I().");
    return {.intercept = expression.value == 1};
  }
  if (!expression.is_name() || expression.text != ".") return {{product_of(expression)}};
  has_met_dot_ = true;
  Sum sum;
  for (const std::string& name : others_)
    sum.products.push_back(product_of({.kind = Expression::Kind::name, .text = name, .position = expression.position}));
  return sum;
}

TermAlgebra::Sum TermAlgebra::power(const Expression& expression) {
  constexpr double kHighestPower = 10;
  const Expression& exponent = expression.arguments[1];
  if (exponent.kind != Expression::Kind::number || exponent.value != std::floor(exponent.value) || exponent.value < 1 ||
      exponent.value > kHighestPower) {
    refuse_formula(formula_, exponent.position, "needs a whole number from 1 to 10 here. Put arithmetic inside I().");
  }
  // R takes x^2 for x and says nothing, although the writer nearly always means the square.
  const Expression& base = expression.arguments[0];
  if (!base.calls("(") && base.text != ".") {
    refuse_formula(formula_, expression.position,
                   fmt::format("has ^, which crosses terms. For a power, write I({}).", expression.source()));
  }
  const Sum first = sum_of(base);
  Sum sum = first;
  for (int degree = 1; degree < exponent.value; ++degree)
    add_products(sum.products, interactions(first, sum, expression.position));
  return sum;
}

TermAlgebra::Sum TermAlgebra::sum_of(const Expression& expression) {
  const std::vector<Expression>& operands = expression.arguments;
  const std::string& symbol = expression.text;
  if (expression.calls("(") && !operands[0].calls("|") && !operands[0].calls("||")) return sum_of(operands[0]);
  if (expression.calls("^")) return power(expression);
  if (expression.kind != Expression::Kind::call || !contains({"+", "-", "*", ":", "/", "%in%"}, symbol))
    return leaf(expression);

  Sum left = operands.size() == 2 ? sum_of(operands[0]) : Sum();
  const Sum right = sum_of(operands.back());
  std::vector<Product> added;
  if (symbol == "-") {
    std::set<Product> removed(right.products.begin(), right.products.end());
    std::erase_if(left.products, [&](const Product& each) { return removed.erase(each) > 0; });
    subtracted_in_vain_.insert(subtracted_in_vain_.end(), removed.begin(), removed.end());
  } else if (symbol == "/") {
    added = interactions(all_atoms(left), right, expression.position);
  } else if (symbol != "+") {
    added = interactions(left, symbol == "%in%" ? all_atoms(right) : right, expression.position);
  }
  if (symbol == ":" || symbol == "%in%") left.products.clear();
  if (symbol == "+" || symbol == "*") added.insert(added.begin(), right.products.begin(), right.products.end());
  add_products(left.products, added);
  if (left.products.size() > kMostProducts)
    refuse_formula(formula_, expression.position, fmt::format("multiplies out to over {} terms.", kMostProducts));
  if (right.intercept) left.intercept = *right.intercept != (symbol == "-");
  return left;
}

}  // namespace lgm
