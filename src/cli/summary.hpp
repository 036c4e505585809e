#pragma once

#include <nlohmann/json_fwd.hpp>

#include "services/fitted_model.hpp"

namespace lgm::cli {

/// Collective. Reads a model that is about to be used, and warns if it is not one to rely on.
std::unique_ptr<services::FittedModel> load_model(services::Context& context, const Arguments& arguments);

/// Shows a run, for people or as JSON.
class Summary {
 public:
  explicit Summary(const Run& run, bool levels = false)
      : run_(run), fitted_(services::FittedModel::of(run)), model_(fitted_->summarize(levels)) {}

  /// What a user must know before trusting the run.
  [[nodiscard]] Strings warnings() const;
  /// Prints to standard output. The table, but not the JSON, ends after `most_coefficients`.
  void print(bool json, Index most_coefficients) const;

 private:
  [[nodiscard]] nlohmann::ordered_json as_json() const;

  const Run& run_;
  std::unique_ptr<services::FittedModel> fitted_;
  services::ModelSummary model_;
};

}  // namespace lgm::cli
