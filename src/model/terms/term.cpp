#include "model/terms/term.hpp"

#include "core/error.hpp"
#include "data/formula_columns.hpp"
#include "model/terms/copies.hpp"

namespace lgm {
namespace {

TermDefinition definition_of(TermCall::Kind kind) {
  constexpr std::array kDefinitions{group_definition,
                                    smooth_definition,
                                    ar1_definition,
                                    field_definition,
                                    car_definition,
                                    gp_term_definition,
                                    random_walk_definition,
                                    bym_definition,
                                    related_definition,
                                    product_definition,
                                    tensor_interaction_definition,
                                    factor_smooth_definition};
  return kDefinitions.at(static_cast<std::size_t>(kind))();
}

/// The column of `by`. s(), te() and gp() read that themselves, since each of their curves has its own theta.
std::optional<Index> by_column(const TermSource& source) {
  const TermCall& call = source.call;
  if (!call.by || call.kind == TermCall::Kind::smooth || call.kind == TermCall::Kind::gp) return std::nullopt;
  return column_of(source.schema, *call.by);
}

Term times_number(Term term, const Schema& schema, Index column) {
  const double scale = root_mean_square(schema.columns[column]);
  const Basis number = number_basis(schema, column, 0, scale);
  if (term.free_part) term.free_part->basis = product(number, term.free_part->basis);
  term.unseen = [number, one = term](const Rows& rows, const BasisState& state) {
    return unseen_of(one, rows, state).scaled(number(rows).values);
  };
  term.basis = product(number, term.basis);
  term.to_units /= scale;
  term.prior.components = [of_one = term.prior.components, scale](ConstSpan theta, double unit) {
    return of_one(theta, unit / scale);
  };
  term.columns.push_back(column);
  return term;
}

}  // namespace

Record survey_term(TermSource source, const Survey& survey, const Observation& observation) {
  if (const std::optional<Index> by = by_column(source); by && source.schema.columns[*by].has_levels()) {
    source.copies *= std::ssize(source.schema.columns[*by].levels);
    source.is_plain = false;
  }
  return definition_of(source.call.kind).survey(source, survey, observation);
}

Term make_term(const TermSource& source) {
  const TermCall& call = source.call;
  Term term = definition_of(call.kind).make(source);
  const std::optional<Index> by = by_column(source);
  if (term.columns.empty()) {
    TermCall own = call;
    if (by) own.by.reset();
    own.each_variable([&](const Variable& variable) { term.columns.push_back(column_of(source.schema, variable)); });
  }
  if (!by) return term;
  if (!source.schema.columns[*by].has_levels()) return times_number(std::move(term), source.schema, *by);
  return copied(term, Grouping({*call.by}, source.schema, {}), call.by->label + "=",
                source.schema.columns[*by].is_grouping());
}

}  // namespace lgm
