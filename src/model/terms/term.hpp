// A term of a linear predictor f = A w: a basis, which is some columns of A, and the prior of their weights.
#pragma once

#include "formula/formula.hpp"
#include "loss/observation.hpp"
#include "model/terms/basis.hpp"
#include "model/terms/matrix_input.hpp"
#include "model/terms/survey.hpp"
#include "posterior/joint_normal.hpp"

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
  std::vector<MatrixInput> inputs = {};  ///< Those of a term of a model matrix. The first varies fastest.

  static Matrix unscaled(Index size) { return Eigen::RowVector3d(0, 1, 1).replicate(size, 1); }
};

/// The names of a term's weights. Each level has the same effects. One without a name only serves a constraint.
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
  /// The columns that its basis reads. Rows that agree in them have the same value of the term.
  std::vector<Index> columns = {};
  /// What no weight carries, jointly over distinct rows that each have some. Without it, such rows are independent.
  std::function<JointNormal(const Rows&, const BasisState&)> unseen = {};
  /// What the survey and theta made of it, for a summary.
  std::function<std::string(ConstSpan theta)> describe = {};

  /// Whether its prior has a small block for each of its groups, and each row has the weights of one of them.
  [[nodiscard]] bool is_grouping() const { return prior.copies > 1 && has_levels; }
  bool has_levels = false;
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
  /// During the survey: how often `by` copies the term, and over how many points the other factor of a product runs.
  Index copies = 1;
  Index slices = 1;
  bool is_plain = true;  ///< Whether it is neither a factor of a product, nor copied by `by`.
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
TermDefinition random_walk_definition();
TermDefinition bym_definition();
TermDefinition related_definition();
TermDefinition product_definition();
TermDefinition tensor_interaction_definition();
TermDefinition factor_smooth_definition();

// These two find the kind's definition, and apply any `by`.
Record survey_term(TermSource source, const Survey& survey, const Observation& observation);
Term make_term(const TermSource& source);

}  // namespace lgm
