#pragma once

#include <nlohmann/json_fwd.hpp>

#include "services/fitted_model.hpp"

namespace lgm::presentation {

/// Shows a run, for people or as JSON.
class Summary {
 public:
  explicit Summary(const Run& run, bool levels = false)
      : run_(run), fitted_(services::FittedModel::of(run)), model_(fitted_->summarize(levels)) {}

  /// What a user must know before trusting the run.
  [[nodiscard]] Strings warnings() const;
  /// Its table ends after `most_coefficients`.
  [[nodiscard]] std::string as_text(Index most_coefficients) const;
  [[nodiscard]] nlohmann::ordered_json as_json() const;
  /// The rows of the first coefficients' covariance. There are none if it is not known.
  [[nodiscard]] nlohmann::ordered_json covariance() const;
  /// The CovarianceSlopes of a GLM's fixed effects.
  [[nodiscard]] nlohmann::ordered_json covariance_slopes() const;

 private:
  const Run& run_;
  std::unique_ptr<services::FittedModel> fitted_;
  services::ModelSummary model_;
};

}  // namespace lgm::presentation
