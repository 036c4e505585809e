#pragma once

#include "data/load.hpp"

namespace lgm {

/// The column by which `select` makes folds. It holds times or numbers if it is ordered, and otherwise groups.
struct FoldColumn {
  std::string name;
  bool is_ordered;
};

/// Collective. Gives every rank the column's value in each of the `rows` training rows.
std::vector<double> read_fold_column(Cluster& cluster, const Spec& spec, const Input& input, const FoldColumn& column,
                                     Index rows);

}  // namespace lgm
