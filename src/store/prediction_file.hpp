#pragma once

#include "risk/predictions.hpp"

namespace lgm {

/// Collective. Writes every rank's rows, in rank order, to a .csv or .h5 file, atomically. On the root, `ids` holds
/// each row's identifier and, as its dimension, the column's name; or nothing.
void write_predictions(Cluster& cluster, const std::string& path, const Predictions& predictions, const Labels& ids);

}  // namespace lgm
