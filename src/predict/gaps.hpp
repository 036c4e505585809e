#pragma once

#include <vector>
#include "data/columns.hpp"
#include "data/schema.hpp"

namespace lgm {

/// A value of the column that every model accepts. As a known noise, it stands for none.
double filler_of(const Column& column);

/// For each row, whether it lacks an input that predictions need, and whether it lacks its target.
struct Gaps {
  std::vector<bool> input;
  std::vector<bool> target;
};

/// Replaces each missing value by its column's filler. `schema` is the one by which the rows were read.
Gaps fill_gaps(const Schema& schema, Columns& rows);

}  // namespace lgm
