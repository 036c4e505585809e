#pragma once

#include <vector>
#include "model/model.hpp"
#include "model/pass.hpp"

namespace lgm {

struct Figure {
  const char* name;
  double value;
  const char* meaning;
};

/// Weighted means over the rows. NaN where one does not apply.
struct Scores {
  Risks risks;
  double rmse = kNaN;
  double coverage_90 = kNaN;
  double calibrated_coverage_90 = kNaN;
  double error_rate = kNaN;
  double auc = kNaN;
  double perplexity = kNaN;
  bool is_of_counts = false;

  /// The scores that apply to the model.
  [[nodiscard]] std::vector<Figure> figures() const;
};

/// The scores as the run file holds them.
Record fit_record(const Scores& scores, bool is_of_test_rows);

/// The pass of Output::scores, and its result as Scores.
Pass begin_scoring(const Model& model, const Point& point, bool with_coverage = true);
Scores scores_of(const Model& model, const Evaluation& evaluation);
/// Collective.
Scores score(Cluster& cluster, const Model& model, const Point& point, const Shard& shard, int threads);

}  // namespace lgm
