// A run, for people and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "store/run.hpp"

namespace lgm::cli {

/// In one line.
std::string describe_model(const Fitted& fitted);
/// What training understood of its data.
std::string describe_data(const Run& run, bool is_streamed);
/// `noun` is what to call one.
std::string describe_features(const Schema& schema, const std::string& noun);

/// Collective. Reads a run whose model is about to be used, and warns if that is not one to rely on.
FittedFile read_model(Cluster& cluster, const std::string& path);

class Summary {
 public:
  explicit Summary(const Run& run);

  /// What a user must know before trusting the run.
  [[nodiscard]] Strings warnings() const;
  /// To standard output. The table, but not the JSON, ends after `most_coefficients`.
  void print(bool json, Index most_coefficients) const;

 private:
  [[nodiscard]] nlohmann::ordered_json as_json() const;

  const Run& run_;
  std::unique_ptr<Model> model_;  ///< Null for a topic model.
};

}  // namespace lgm::cli
