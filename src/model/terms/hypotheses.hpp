// What it means for a term of a model matrix to have no effect, as combinations of coefficients that are then 0.
#pragma once

#include "model/terms/term.hpp"

namespace lgm {

/// Whether one term has all the variables of another, and more.
bool contains_term(const NamedColumns& larger, const NamedColumns& smaller);

/// Yates's hypothesis, which is SAS's type III and does not depend on the contrasts: the term's effect is averaged,
/// with equal weights, over the levels of the other factors of the terms that contain it, and is taken where their
/// other numbers are 0. It has a row for each column of the term, and a column for each of all the terms'.
Matrix averaged_effect(std::span<const NamedColumns> terms, Index term);

}  // namespace lgm
