// The splines along each input of a smooth.
#pragma once

#include "model/terms/splines.hpp"
#include "model/terms/term.hpp"

namespace lgm {

/// Collective. The ranges and the knots.
Record survey_margins(const TermSource& source, const Survey& survey);
Splines margin_splines(const TermCall& call, const Record& structure, Index margin);
Basis spline_basis(const Splines& splines, Index column);

}  // namespace lgm
