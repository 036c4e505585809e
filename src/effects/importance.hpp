#pragma once

#include <vector>
#include "model/model.hpp"

namespace lgm {

struct Importance {
  Index column;
  double rise;  ///< How much the mean log loss rises when the column's values are shuffled among the rows.
  double standard_error;
};

/// One for each input column, the most important first.
std::vector<Importance> importance_by_loss(const Model& model, const Point& point, const Columns& rows, int threads);

}  // namespace lgm
