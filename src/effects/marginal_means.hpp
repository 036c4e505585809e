#pragma once

#include "effects/reference_grid.hpp"
#include "model/infer.hpp"
#include "model/linear_form.hpp"
#include "model/model.hpp"

namespace lgm {

enum class EffectScale { link, response };
inline Strings names_of(EffectScale) { return {"link", "response"}; }

/// Each matrix has a row for each cell, and a column for each output: a latent function, a class, or the mean response.
struct Estimates {
  Strings outputs;
  Matrix estimate;
  Matrix sd;
  Matrix lower;
  Matrix upper;
};

/// Averages the latent functions over a ReferenceGrid, and then takes them to the scale that is wanted.
class MarginalMeans {
 public:
  struct Settings {
    EffectScale scale = EffectScale::link;
    double level = 0.95;  ///< NaN for no limits.
    Index most_rows;      ///< As in ReferenceGrid.
    std::optional<std::string> term = {};
  };

  /// `model` and `point` must outlast it.
  MarginalMeans(const Model& model, const Point& point, Settings settings);

  /// `cells` has the values of the `varied` columns, in the data's units.
  [[nodiscard]] Estimates at(const std::vector<Index>& varied, const Matrix& cells) const;
  /// The means at `first` less those at `second`.
  [[nodiscard]] Estimates differences(const std::vector<Index>& varied, const Matrix& first,
                                      const Matrix& second) const;

 private:
  /// Each `signs.size()` consecutive cells give one sum.
  [[nodiscard]] LinearEstimates averaged(const std::vector<Index>& varied, const Matrix& cells,
                                         const Vector& signs) const;
  [[nodiscard]] Matrix outputs_at(const Matrix& f, EffectScale scale, const Observation& observation) const;
  [[nodiscard]] Matrix outputs_at(const Matrix& f, EffectScale scale) const {
    return outputs_at(f, scale, observation_);
  }
  /// What the likelihood's parameters add to the variance of each response, which has these slopes in the functions.
  [[nodiscard]] Matrix variance_from_parameters(const LinearEstimates& inferred,
                                                const std::vector<Matrix>& slopes) const;
  /// By the delta method, which on the scale of the link is exact. `is_difference` leaves out the functions' origins.
  [[nodiscard]] Estimates estimates(const LinearEstimates& inferred, EffectScale scale, bool is_difference) const;
  /// For each cell and output, how many sds its limits lie from the estimate.
  [[nodiscard]] Matrix reaches(const LinearEstimates& inferred, Index outputs, EffectScale scale) const;

  const Model& model_;
  const Point& point_;
  const Schema& schema_;
  Settings settings_;
  Observation observation_;
  std::vector<Index> times_;  ///< Those of the random terms.
  LinearForm form_;
  std::optional<LinearForm> without_times_;  ///< Without random effects, for when neither a time nor a group is varied.
};

}  // namespace lgm
