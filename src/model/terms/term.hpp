// A term of a linear predictor f = A w: a basis, which is some columns of A, and the prior of their weights.
#pragma once

#include "formula/formula.hpp"
#include "loss/observation.hpp"
#include "model/terms/basis.hpp"
#include "model/terms/survey.hpp"

namespace lgm {

class InducingBasis;

inline constexpr Index kMostGroupEffects = 20;

/// Columns that each have a coefficient to report: one term of a model matrix, or the free part of a smooth.
struct NamedColumns {
  std::string label;
  Basis basis;
  std::function<Strings()> names;
  /// A row for each column, which the basis gives as (value - centre) / scale. The third entry is the reach: about how
  /// large those values get.
  Matrix scaling;

  static Matrix unscaled(Index size) { return Eigen::RowVector3d(0, 1, 1).replicate(size, 1); }
};

/// The names of a term's weights. Each level has the same effects.
struct WeightLabels {
  Strings levels;
  Strings effects{""};
};

struct Term {
  enum class Kind { fixed, random, smooth };

  std::string label;
  Kind kind;
  Basis basis;
  Prior prior;
  std::function<WeightLabels()> labels;
  Index groups = 0;  ///< How many groups it has, if it is about groups.
  /// The map from one level's weights to its effects in the units of the columns.
  Matrix to_units = Matrix::Ones(1, 1);
  /// The weights are in equal runs, each with degrees of freedom of its own.
  Strings curves = {label};
  /// The columns that the prior leaves without a penalty, which join the fixed effects.
  std::optional<NamedColumns> free_part = {};
  /// Only a GP has it.
  std::shared_ptr<const InducingBasis> gp = {};
};
inline Strings names_of(Term::Kind) { return {"fixed", "random", "smooth"}; }

/// Weights that are named as in s(x).1.
inline WeightLabels numbered_weights(const Strings& curves, Index count) {
  WeightLabels labels;
  for (const std::string& curve : curves) {
    for (Index j = 1; j <= count; ++j) labels.levels.push_back(curve + "." + std::to_string(j));
  }
  return labels;
}

/// What a term is made from. The term may keep a reference to the schema.
struct TermSource {
  const TermCall& call;
  const Spec& spec;
  const Schema& schema;
  const Record& structure;  ///< What its `survey` returned.
  double log_unit;          ///< The log of the sd of the target, as the likelihood sees it.
};

/// Each kind of term is one file in kinds/, and one line in `definition_of`.
struct TermDefinition {
  /// Collective. The source has no structure yet.
  Record (*survey)(const TermSource&, const Survey&, const Observation&);
  Term (*make)(const TermSource&);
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
