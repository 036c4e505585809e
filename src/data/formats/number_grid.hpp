#pragma once

#include "core/matrix.hpp"

namespace lgm {

/// A matrix without a header, a row on each line, with spaces, tabs or commas between the numbers.
/// Refuses a number below `least`.
Matrix read_number_grid(const std::string& path, double least = -kInfinity);

}  // namespace lgm
