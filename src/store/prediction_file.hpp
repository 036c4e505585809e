#pragma once

#include "core/output_path.hpp"
#include "predict/joint.hpp"
#include "predict/predictions.hpp"

namespace lgm {

struct PredictionFile {
  OutputPath path;  ///< HDF5 if its name ends in .h5, and otherwise CSV.
  Index rows = 0;
  Strings names;
  std::optional<std::string> id_name;
  bool guards_ids = true;  ///< Whether to escape ids that a spreadsheet could run as formulas; see csv_text.
  std::vector<PredictedMatrix> matrices = {};  ///< In CSV, each has numbered columns.
};

/// Some consecutive rows of the file.
struct PredictedRows {
  Matrix values;
  Strings ids;
};

/// Collective. In each round every rank predicts some rows, and the root writes them in rank order. So no rank holds
/// more than one round's. The file is replaced atomically.
void write_predictions(Cluster& cluster, const PredictionFile& file, Index rounds,
                       const std::function<PredictedRows(Index round)>& predict);

}  // namespace lgm
