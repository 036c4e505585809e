#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace lgm {

/// What the user says of how data files are written. Whatever is left empty is found from each file.
struct Reading {
  std::string delimiter;
  std::string decimal;
  std::string encoding;
  Index skip_rows = -1;
  Strings datasets;
  std::string quotes;
  Strings na_values;  ///< If they are given, the empty text is among them.

  bool operator==(const Reading&) const = default;
};

/// Everything that defines a run. A run file stores it as resolved, so a later default never alters a resume.
/// cli/train_options.cpp documents and checks each member. Zero, where it is no valid value, means "not given".
struct Options {
  Strings data;
  Strings test;
  Reading reading;
  Strings test_datasets;
  std::string target;
  Strings features;
  Strings ignore;
  Strings categorical;
  Strings random;
  std::string weights;
  std::string offset;
  std::string trials;
  std::string positive;
  std::string missing = "error";
  std::string transform = "none";
  bool standardize = true;
  bool intercept = true;

  std::string model = "glm";
  std::string likelihood = "gaussian";
  double noise_variance = 0;
  double dispersion = 0;
  double dof = 0;

  std::string objective = "elbo";
  double eta = 0;
  double smoothing = 0;
  std::string loss = "log";
  std::string covariance = "full";
  double max_mean_norm = 0;
  double min_eigenvalue = 0;
  double max_eigenvalue = 0;
  double max_covariance_norm = 0;
  Index block_rows = 0;

  double prior_sd = 1;
  bool learn_prior_sd = false;
  double intercept_sd = 10;
  std::string prior;

  Index inducing = 256;
  std::string inducing_init = "kmeans";
  std::string kernel = "matern52";
  double lengthscale = 0;
  double kernel_variance = 0;
  double jitter = 1e-6;

  Index topics = 0;
  std::string vocab;
  std::string topics_init;
  std::string prior_mean;
  std::string prior_covariance;
  Index points = 0;

  bool certifiable = false;
  // Set by `select` alone.
  bool follows_candidate = false;  ///< It starts where another candidate's fit ended.
  bool shares_features = false;    ///< With other candidates, so its kernel need not use them all.

  Strings fix;
  std::string init;
  std::string precision = "double";
  double tolerance = 1e-4;
  Index max_iterations = 5000;
  std::uint64_t seed = 0;

  /// Whether --fix holds this part: kernel, noise, inducing, mean, prior, topics or transform.
  [[nodiscard]] bool holds(const std::string& part) const;

  /// The files other than data and runs from which a fit starts, such as --prior.
  [[nodiscard]] Strings model_files() const;
  /// Copies what a resume may change, and the target's name.
  void take_inputs(const Options& other);
  [[nodiscard]] bool starts_warm() const { return follows_candidate || !init.empty(); }
  /// Whether the objective is minus a lower bound on the log evidence of all the rows.
  [[nodiscard]] bool bounds_evidence() const;

  bool operator==(const Options&) const = default;
  [[nodiscard]] std::string to_json() const;
  static Options from_json(const std::string& text);
};

bool contains(const Strings& names, const std::string& name);

}  // namespace lgm
