// A run, for people and as JSON.
#pragma once

#include "store/run.hpp"

namespace lgm::cli {

/// In one line.
std::string describe_model(const Model& model);
/// `noun` is what to call one.
std::string describe_features(const Schema& schema, const std::string& noun);

/// What a user must know before trusting the run.
Strings warnings_about(const Run& run, const Model& model);

/// To standard output. The table, but not the JSON, ends after `most_coefficients`.
void print_summary(const Run& run, const Model& model, bool json, Index most_coefficients);

}  // namespace lgm::cli
