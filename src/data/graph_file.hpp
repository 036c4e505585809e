#pragma once

#include "data/schema.hpp"

namespace lgm {

/// Sets the levels and the edges of the column of car(). The file is a table with a header and two columns, and each
/// row names two neighbouring areas. A pair may be listed in both orders, and an area that is paired with itself gains
/// no edge.
void read_graph(const std::string& path, Column& areas);

}  // namespace lgm
