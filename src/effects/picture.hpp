#pragma once

#include "model/model.hpp"

namespace lgm {

/// How many rows a picture of this model takes. It is 0 for a table of hundreds of columns, which has no picture.
Index rows_in_picture(const Model& model);

/// What the report plots of a fitted function: its curves and any surface, and for any `rows` their predictions and the
/// importance of each column. Python's `stored_effects` lists the groups.
Record picture_of(const Model& model, const Point& point, const Columns& rows, bool has_intervals);

}  // namespace lgm
