// The specification of a run. Each member has one row in spec/fields.cpp, which gives its option, its help and its key
// in the run file. An empty string, list or optional was not given.
#pragma once

#include <cstdint>
#include <optional>

#include "core/objective.hpp"

namespace lgm {

enum class ModelKind { glm, gp, ctm };
inline Strings names_of(ModelKind) { return {"glm", "gp", "ctm"}; }

enum class Missing { error, drop, impute };
inline Strings names_of(Missing) { return {"error", "drop", "impute"}; }

enum class Transform { none, log, log1p, asinh };
inline Strings names_of(Transform) { return {"none", "log", "log1p", "asinh"}; }

enum class LossKind { log, brier };
inline Strings names_of(LossKind) { return {"log", "brier"}; }

/// How a GLM holds q. A sparse precision has a factor, unless it is used through solves.
enum class PosteriorForm { automatic, dense, sparse, solves };
inline Strings names_of(PosteriorForm) { return {"auto", "dense", "sparse", "solves"}; }

/// The family of q for the levels of a GLM's largest grouping.
enum class LevelFamily { automatic, gaussian, free_form };
inline Strings names_of(LevelFamily) { return {"auto", "gaussian", "free-form"}; }

/// The parts of a model that can be kept at their starting values.
enum class Fixed { kernel, inducing, mean, noise, dof, power, transform, prior, topics, all };
inline Strings names_of(Fixed) {
  return {"kernel", "inducing", "mean", "noise", "dof", "power", "transform", "prior", "topics", "all"};
}

/// How data files are written. Whatever is not given is found from each file.
struct Reading {
  std::string delimiter;
  std::string decimal;
  std::string encoding;
  Index skip_rows = -1;  ///< Negative if it is not given.
  Strings datasets;
  std::string quotes;
  Strings na_values;  ///< If --na-values is given, this also includes the empty string.
  bool keeps_all_rows = false;

  bool operator==(const Reading&) const = default;
};

struct DataSpec {
  Strings files;  ///< There are none if the rows are in the caller's memory.
  Strings test;
  Reading reading;
  Strings test_datasets;
  std::string target;
  Strings features;
  Strings ignore;
  Strings categorical;
  std::string level_order;
  std::string weights;
  std::string sampling_weights;
  std::string precision_weights;
  std::string offset;
  std::string trials;
  std::string positive;
  Strings classes;
  std::string event;
  std::string left_censored;
  std::string upper;
  std::string noise_column;
  Missing missing = Missing::error;
  bool indicates_missing = false;
  bool standardize = true;

  [[nodiscard]] bool is_censored() const { return !(event.empty() && left_censored.empty() && upper.empty()); }
  /// The option, if any, whose column multiplies each row's loss.
  [[nodiscard]] std::optional<std::string> weighs_rows() const {
    if (weights.empty() && sampling_weights.empty()) return std::nullopt;
    return weights.empty() ? "sampling-weights" : "weights";
  }
  /// What messages call the training data.
  [[nodiscard]] std::string name() const { return files.empty() ? "the data in memory" : files[0]; }
  bool operator==(const DataSpec&) const = default;
};

struct LikelihoodSpec {
  std::string name = "gaussian";  ///< A row of `likelihood_kinds`.
  Transform transform = Transform::none;
  // These are starting values.
  std::optional<double> noise_variance;
  std::optional<double> dispersion;
  std::optional<double> dof;
  std::optional<double> power;
  // These give a parameter a latent function of its own.
  std::string formula_scale;
  std::string formula_zero;
  bool operator==(const LikelihoodSpec&) const = default;
};

struct GlmSpec {
  std::string formula;
  Strings graphs;  ///< The files that the formula names.
  // Unless their sds are given, the set-up picks these priors by the rows to a column. See default_prior.hpp.
  bool picks_prior = false;
  bool picks_intercept = false;
  bool wants_jeffreys_prior = false;
  bool has_wide_prior = false;
  bool has_wide_intercept = false;
  PosteriorForm posterior = PosteriorForm::automatic;
  LevelFamily levels = LevelFamily::automatic;
  Strings hyperpriors;
  bool maximizes_likelihood =
      false;  ///< Whether the fixed effects with a wide prior are parameters, and not integrated out.
  std::string cluster;
  double prior_sd = 1;
  bool learn_prior_sd = false;
  double intercept_sd = 10;
  std::string prior;
  bool has_standardized_prior = false;  ///< Whether that file is of the standardised weights, as it once was.
  Strings random;
  bool operator==(const GlmSpec&) const = default;
};

struct GpSpec {
  Index inducing = 256;
  std::string inducing_init = "kmeans";  ///< "kmeans", "first", or the path of a file.
  std::string kernel = "matern52";
  std::optional<double> lengthscale;
  std::optional<double> kernel_variance;
  double jitter = 1e-6;
  // These two are set if no option gives the inducing inputs, or the jitter. Small data then gets an exact GP.
  bool picks_inducing = false;
  bool picks_jitter = false;
  bool resizes = false;          ///< Whether --init is given with --inducing.
  bool shares_features = false;  ///< `select` sets it if other candidates' kernels use columns that this one does not.

  [[nodiscard]] bool starts_from_first_rows() const { return inducing_init == "first"; }
  [[nodiscard]] bool starts_from_file() const { return inducing_init != "kmeans" && !starts_from_first_rows(); }
  bool operator==(const GpSpec&) const = default;
};

/// How a document's q holds its covariance. A compact one has a number for each topic; see model/ctm/compact_fit.hpp.
enum class DocumentCovariance { automatic, full, compact };
inline Strings names_of(DocumentCovariance) { return {"auto", "full", "compact"}; }

/// How raw text becomes counts of words.
struct TextSpec {
  std::string column;
  bool is_in_lines = false;
  std::string stop_words = "english";  ///< "english", "none", or the path of a file.
  std::string stemmer;
  std::optional<Index> min_documents;
  std::optional<double> max_share;

  [[nodiscard]] bool is_given() const { return is_in_lines || !column.empty(); }
  [[nodiscard]] bool has_stop_word_file() const { return stop_words != "english" && stop_words != "none"; }
  bool operator==(const TextSpec&) const = default;
};

struct TopicSpec {
  std::optional<Index> topics;  ///< Set once the starting topics are known.
  std::string vocab;
  std::string topics_init;
  std::string prior_mean;
  std::string prior_covariance;
  DocumentCovariance covariance = DocumentCovariance::automatic;
  TextSpec text;
  std::string id;
  Strings metadata;
  Strings test_metadata;

  bool operator==(const TopicSpec&) const = default;
};

struct ObjectiveSpec {
  Objective kind = Objective::elbo;
  std::optional<double> eta;  ///< `resolve_for_rows` sets it, and for `joint` also `block_rows`.
  bool learns_eta = false;    ///< Training then keeps its present choice in `eta`.
  double smoothing = 0;
  LossKind loss = LossKind::log;
  CovarianceForm covariance = CovarianceForm::full;
  std::optional<double> max_mean_norm;
  std::optional<double> min_eigenvalue;
  std::optional<double> max_eigenvalue;
  std::optional<double> max_covariance_norm;
  std::optional<Index> block_rows;
  bool operator==(const ObjectiveSpec&) const = default;
};

struct SolverSpec {
  std::string init;
  bool certifiable = false;
  bool follows_candidate = false;  ///< `select` sets it if the fit starts where another candidate's ended.
  Precision precision = Precision::automatic;
  double tolerance = 1e-4;
  Index max_iterations = 5000;
  std::uint64_t seed = 0;
  std::optional<Index> points;  ///< For the expectation of a softmax.
  bool operator==(const SolverSpec&) const = default;
};

/// A run file stores every member, so a later change of a default never alters a resume.
struct Spec {
  ModelKind model = ModelKind::glm;
  bool intercept = true;
  std::vector<Fixed> fix;
  DataSpec data;
  LikelihoodSpec likelihood;
  GlmSpec glm;
  GpSpec gp;
  TopicSpec ctm;
  ObjectiveSpec objective;
  SolverSpec solver;

  [[nodiscard]] double eta() const { return objective.eta.value_or(1); }
  [[nodiscard]] bool has_formula() const { return !glm.formula.empty(); }
  [[nodiscard]] bool is_categorical() const { return likelihood.name == "categorical"; }
  /// The option, if any, that gives each row a vector of latent functions.
  [[nodiscard]] std::optional<std::string> adds_functions() const;
  [[nodiscard]] bool has_several_functions() const { return adds_functions().has_value(); }
  /// Whether q is independent between those functions, and so has a block for each.
  [[nodiscard]] bool has_blocks() const { return model == ModelKind::gp && has_several_functions(); }
  /// The first option, if any, under which the best q has no sparse precision.
  [[nodiscard]] std::optional<std::string> needs_dense_posterior() const;
  /// Whether the fixed effects with a wide prior have Jeffreys' density within it.
  [[nodiscard]] bool has_jeffreys_prior() const {
    return glm.wants_jeffreys_prior && glm.has_wide_prior && !glm.maximizes_likelihood && !needs_dense_posterior() &&
           eta() == 1;
  }
  [[nodiscard]] bool is_fixed(Fixed part) const;
  [[nodiscard]] bool starts_warm() const { return solver.follows_candidate || !solver.init.empty(); }
  /// Whether the objective is minus a lower bound on the log evidence of all the rows.
  [[nodiscard]] bool bounds_evidence() const;

  /// The members that name the files, other than data and runs, from which a fit starts.
  [[nodiscard]] std::vector<std::string*> model_file_members();
  [[nodiscard]] Strings model_files() const;
  /// Whether the documents' q are compact. By default they are where a full covariance would be slow and large.
  [[nodiscard]] bool has_compact_documents() const;
  /// Whether the two need the same columns of the data, in the same form.
  [[nodiscard]] bool reads_like(const Spec& other) const {
    return model == other.model && glm.formula == other.glm.formula && data.features == other.data.features &&
           likelihood.transform == other.likelihood.transform;
  }
  /// For the run file, since a resume may start in another folder.
  void make_inputs_absolute();
  /// Copies what a resume may change, and the target's name.
  void take_inputs(const Spec& other);
  bool operator==(const Spec&) const = default;
};

/// A GLM or a GP reads a table instead.
inline bool reads_corpus(const Spec& spec) { return spec.model == ModelKind::ctm; }

}  // namespace lgm
