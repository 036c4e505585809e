// The columns of R's model.matrix. The numeric part of each is standardised, as
// (product - centre) / scale. Only a term without indicators can have a centre.
#pragma once

#include "model/terms/term.hpp"

namespace lgm {

enum class Scaling { none, scaled, centred };  ///< Centring needs an intercept, and is left out without one.

/// Finding the aliased columns under a wide prior takes a dense matrix over them all.
inline constexpr Index kMostWideColumns = 3000;

/// Collective. Gives the structure that `model_matrix` takes.
Record survey_model_matrix(const Effects& effects, const Survey& survey, Scaling scaling);

/// The columns of each term, after those of any intercept. A category that training never saw has none.
/// With an empty `structure`, only the names and the counts are of use.
std::vector<NamedColumns> model_matrix(const Effects& effects, const Schema& schema, const Record& structure);

/// All the columns as one dense basis.
NamedColumns side_by_side(const std::vector<NamedColumns>& parts);

}  // namespace lgm
