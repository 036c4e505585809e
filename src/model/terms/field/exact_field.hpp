#pragma once

#include "model/terms/term.hpp"

namespace lgm {

/// A field whose weights are its values at the sites, with their exact covariance. Any other point is kriged.
Term make_exact_field(const TermSource& source);

}  // namespace lgm
