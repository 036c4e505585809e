#include "model/glm/design.hpp"

#include <utility>

namespace lgm {

Design::Design(const Spec& spec, const Schema& schema) : intercept(spec.intercept) {
  for (const Index c : schema.features()) {
    if (!schema.columns[c].has_levels()) numeric.push_back(c);
  }
  size = dense = std::ssize(numeric) + (intercept ? 1 : 0);
  bool has_constant = intercept;  // Without an intercept, the first category's levels stand in for it.
  for (const Index c : schema.features()) {
    const Column& column = schema.columns[c];
    if (!column.has_levels()) continue;
    const bool has_reference = !column.random && std::exchange(has_constant, true);
    categories.push_back({c, size, has_reference ? 1 : 0, std::ssize(column.levels), column.random});
    size += categories.back().size();
  }
  first_sparse = size;
  size += schema.numbered.sparse_count();
}

Strings Design::names(const Schema& schema) const {
  Strings all;
  if (intercept) all.emplace_back("(intercept)");
  for (const Index c : numeric) all.push_back(schema.columns[c].name);
  for (const Category& category : categories) {
    const Column& column = schema.columns[category.column];
    for (Index k = category.first_level; k < category.levels; ++k) all.push_back(column.name + "=" + column.levels[k]);
  }
  for (Index k = 0; k < size - first_sparse; ++k) all.push_back(Numbered::name(schema.numbered.first + k));
  return all;
}

}  // namespace lgm
