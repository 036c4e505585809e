// Each kind of term is one file in terms/, and one line in `definition_of`.
#pragma once

#include "formula/formula.hpp"
#include "loss/observation.hpp"
#include "model/additive/fixed_columns.hpp"
#include "model/additive/survey.hpp"

namespace lgm {

/// What the functions that make a term are given. The term keeps references to the spec and the schema.
struct TermSource {
  const TermCall& call;
  const Spec& spec;
  const Schema& schema;
  const Record& structure;  ///< What its `survey` returned.
};

struct TermDefinition {
  /// It is collective. The source has no structure yet.
  Record (*survey)(const TermSource&, const Survey&, const Observation&);
  std::unique_ptr<Term> (*make)(const TermSource&);
  /// The columns that its penalty leaves free, which join the fixed effects. Most kinds have none.
  std::unique_ptr<FixedColumns> (*make_free_part)(const TermSource&) = nullptr;
};

TermDefinition group_definition();
TermDefinition smooth_definition();
TermDefinition ar1_definition();
TermDefinition field_definition();
TermDefinition car_definition();
TermDefinition gp_term_definition();

inline TermDefinition definition_of(TermCall::Kind kind) {
  constexpr std::array kDefinitions{group_definition, smooth_definition, ar1_definition,
                                    field_definition, car_definition,    gp_term_definition};
  return kDefinitions.at(static_cast<std::size_t>(kind))();
}

}  // namespace lgm
