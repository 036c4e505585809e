#pragma once

#include "core/options.hpp"
#include "data/schema.hpp"

namespace lgm {

/// The roles and domains of the columns, from the options and the top of the first file. Levels and scales come
/// later, from all the rows. `target` carries the target's domain and the option that requires it.
Schema choose_columns(const Options& options, Column target);

}  // namespace lgm
