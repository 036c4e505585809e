// Fit and use models from C++, on data in memory. docs/guides/library.md has an example.
//
// MPI must be initialised. What takes a communicator is collective over it: every rank passes the same path and
// settings, and gets the same result or throws the same exception. Any number of threads may predict from one model
// at once, which makes no call of MPI. Make all other calls from one thread at a time.
#pragma once

#include <mpi.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace lgm {
inline namespace v1 {

/// A fault in the settings, the rows or the run file. Any other failure is a std::runtime_error.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The BadInput of one setting, whose name it carries.
struct BadSetting : BadInput {
  BadSetting(const std::string& message, std::string name) : BadInput(message), setting(std::move(name)) {}
  std::string setting;
};

/// A view of one column. Text is categorical. NaN, "" and "NA" are missing.
struct Series {
  std::string name;
  std::variant<std::span<const double>, std::span<const std::string>, std::span<const std::chrono::sys_seconds>> values;
};

/// One rank's rows, of which there may be none. The data set is the ranks' tables in rank order.
using Table = std::vector<Series>;

/// A view of one rank's documents, as compressed sparse rows. Document d has the entries from ends[d - 1] to ends[d].
struct BagsOfWords {
  BagsOfWords(std::span<const std::int64_t> entry_ends, std::span<const std::int32_t> entry_words,
              std::span<const std::int32_t> entry_counts)
      : ends(entry_ends), words(entry_words), counts(entry_counts) {}
  std::span<const std::int64_t> ends;
  std::span<const std::int32_t> words;  ///< They count from 0.
  std::span<const std::int32_t> counts;
};

/// A GLM or a GP takes a table, and a topic model takes documents.
using DataSet = std::variant<Table, BagsOfWords>;

/// Options of `lgm train` by name, as in {{"target", "y"}, {"model", "gp"}}. A flag takes "true" or "false".
using Settings = std::map<std::string, std::string>;

struct Outcome {
  std::string status;  ///< converged, stalled, max-iterations, or stopped by time-limit or on_iteration.
  std::int64_t iterations = 0;
  double objective = 0;
  std::vector<std::string> warnings;
};

/// Continues a run on the same rows in the same order, however they are now divided among ranks.
/// It takes the settings max-iterations, time-limit, checkpoint-every and threads.
Outcome resume(MPI_Comm ranks, const Table& rows, const std::string& run_file, const Settings& settings = {});

struct Prediction {
  std::map<std::string, std::vector<double>> columns;  ///< Those of `lgm predict`.
  std::vector<std::string> warnings;
  /// Those of the settings draws and latent-covariance, under their names in a prediction file. Each has a vector for
  /// each row.
  std::map<std::string, std::vector<std::vector<double>>> matrices;
};

struct Assessment {
  std::map<std::string, double> scores;  ///< Those of `lgm evaluate`.
  std::vector<std::string> warnings;
};

/// A GLM's coefficient, in the data's units. The interval is NaN where q is no posterior.
struct Estimate {
  std::string name;
  double mean = 0;
  double sd = 0;
  double lower_95 = 0;
  double upper_95 = 0;
};

/// The table of `lgm effects`.
struct EffectRows {
  std::vector<std::string> names;
  std::vector<std::vector<std::variant<double, std::string>>> rows;  ///< Text is a level or a date.
  std::vector<std::string> warnings;
};

/// One line of `lgm anova`.
struct HypothesisTest {
  std::string term;
  std::string kind;      ///< fixed, smooth, random, or run for a comparison of two models.
  double statistic = 0;  ///< F for the first two, and otherwise twice the log likelihood ratio.
  double df = 0;
  double denominator_df = 0;
  double p = 0;
};

struct ModelLikelihood {
  std::string run;
  std::int64_t parameters = 0;
  double log_likelihood = 0;
  double aic = 0;
  double bic = 0;
};

struct AnovaTable {
  std::vector<HypothesisTest> tests;
  std::vector<ModelLikelihood> models;  ///< From the fewest parameters to the most.
  std::vector<std::string> warnings;
};

struct Topic {
  double share = 0;  ///< Of the training tokens.
  std::vector<std::string> top_words;
  std::vector<double> word_probabilities;
};

/// What `lgm inspect` shows of a model. Whatever its kind lacks is empty.
struct ModelParameters {
  std::map<std::string, double> hyperparameters;
  std::vector<Estimate> coefficients;
  std::vector<Topic> topics;
};

/// One result of `lgm certify`.
struct RiskBound {
  std::optional<double> value;
  std::string promise;  ///< What the value bounds.
  bool is_vacuous = false;
  std::vector<std::string> unmet;  ///< Why there is no value.
};

struct Certificates {
  RiskBound risk;
  RiskBound error;
  RiskBound excess_risk;
  std::vector<std::string> assumptions;
};

/// A fitted model of any kind. Copies are cheap.
class Predictor {
 public:
  /// The first rank reads the file.
  Predictor(MPI_Comm ranks, const std::string& run_file);

  /// For this rank alone. The target may be absent.
  [[nodiscard]] Prediction predict(const Table& rows, const std::vector<double>& quantiles = {}) const;
  /// The same with the options of `lgm predict`, as in {{"draws", "1000"}, {"groups", "new"}}.
  [[nodiscard]] Prediction predict_with(const DataSet& data, const Settings& settings) const;
  /// Over the rows of all the ranks.
  [[nodiscard]] Assessment evaluate(MPI_Comm ranks, const Table& rows) const;

  /// The same two for a topic model.
  [[nodiscard]] Prediction predict(const BagsOfWords& documents) const;
  [[nodiscard]] Assessment evaluate(MPI_Comm ranks, const BagsOfWords& documents) const;

  /// For this rank alone.
  [[nodiscard]] ModelParameters parameters() const;
  /// For this rank alone. It takes the options of `lgm effects`, as in {{"of", "dose"}, {"by", "site"}}.
  [[nodiscard]] EffectRows effects(const Settings& settings) const;
  /// The scores of `lgm evaluate --loo`. `training` must be the rows that the model was fitted to, here and below.
  [[nodiscard]] Assessment leave_one_out(MPI_Comm ranks, const Table& training) const;
  /// Tests this model's terms, or compares it with `others`. It takes the options of `lgm anova`.
  [[nodiscard]] AnovaTable anova(MPI_Comm ranks, const Table& training, const Settings& settings = {},
                                 const std::vector<Predictor>& others = {}) const;
  /// The smoothing is by default the run's, or 0.01.
  [[nodiscard]] Certificates certify(MPI_Comm ranks, const DataSet& training, double confidence = 0.95,
                                     std::optional<double> smoothing = {}) const;

  struct Contents;  ///< Only the library can make one.
  explicit Predictor(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

 private:
  std::shared_ptr<const Contents> contents_;
};

struct IterationReport {
  std::int64_t iteration = 0;  ///< Each trial of `select` counts from 1.
  std::string stage;
  double objective = 0;
  double seconds = 0;
};

struct FitControl {
  /// Without a run file nothing is written. With one, the settings resume and force apply as in `lgm train`.
  std::optional<std::string> run_file;
  /// The first rank calls it after each iteration. If it returns false, the fit stops with a usable model.
  std::function<bool(const IterationReport&)> on_iteration;
};

/// One line of the table of `lgm select`.
struct CandidateScore {
  Settings settings;  ///< Those in which the candidates differ.
  double risk = 0;
  double standard_error = 0;
  bool is_chosen = false;
};

struct FitResult {
  Outcome outcome;
  Predictor model;
  std::vector<CandidateScore> candidates;  ///< Only `select` has any.
};

FitResult fit(MPI_Comm ranks, const DataSet& data, const Settings& settings, const FitControl& control = {});

/// Takes the options of `lgm select`, so a setting may be a list, as in {"eta", "0.5,1,2"}.
FitResult select(MPI_Comm ranks, const DataSet& data, const Settings& settings, const FitControl& control = {});

}  // namespace v1
}  // namespace lgm
#pragma GCC visibility pop
