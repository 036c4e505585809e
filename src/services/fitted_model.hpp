#pragma once

#include "risk/guarantee.hpp"
#include "services/context.hpp"
#include "services/model_summary.hpp"
#include "store/prediction_file.hpp"

namespace lgm::services {

/// What every rank knows of the run behind a model.
struct Provenance {
  std::string path;
  Status status = Status::running;
  Index rows = 0;
  std::uint64_t fingerprint = 0;
  Index candidates = 1;
  bool is_trial = false;
  bool has_iterations = false;
  std::string warning;  ///< Why the model is unreliable, or empty.
  Strings inputs;       ///< The files that no output may replace.
};

struct PredictOptions {
  std::vector<double> quantiles;
  std::optional<std::string> id;  ///< A column to copy from the input to the output.
  std::optional<Precision> precision;
  std::optional<Groups> groups;
  bool by_term = false;
  std::vector<double> survival_times = {};
  std::optional<double> interval = {};  ///< The probability of an interval for the mean response.
  Index draws = 0;
  std::optional<std::uint64_t> seed = {};
  bool covariance = false;
};

/// Predictions in input order. In each round every rank calls `next` and gets some rows, so none holds them all.
struct PredictionStream {
  Strings names;
  Index rows = 0;
  Index rounds = 1;
  std::function<PredictedRows(Index round)> next;
  Strings warnings;
  std::vector<PredictedMatrix> matrices = {};  ///< Their values follow those of the named columns.
};

/// This rank's rows of every round. `after_round` may throw, to give up.
Matrix collect(
    const PredictionStream& stream, const std::function<void()>& after_round = [] {});

struct Report {
  std::vector<std::pair<std::string, Index>> counts;
  std::vector<Figure> figures;
  Strings warnings;
};

/// All that can be done with the result of a run, whatever its kind.
class FittedModel {
 public:
  /// The root reads the file, but not its optimiser's state.
  static std::unique_ptr<FittedModel> load(Cluster& cluster, const std::string& path);
  /// Broadcasts the model of the root's `run` to every rank.
  static std::unique_ptr<FittedModel> share(Cluster& cluster, const Run& run, const std::string& path);
  /// Makes the model from a run that this rank already has. It is not collective, and neither are `describe` and
  /// `summarize`.
  static std::unique_ptr<FittedModel> of(const Run& run, const std::string& path = "");

  FittedModel(StoredModel stored, Provenance provenance)
      : stored_(std::move(stored)), provenance_(std::move(provenance)) {}
  virtual ~FittedModel() = default;
  [[nodiscard]] const Provenance& provenance() const { return provenance_; }
  [[nodiscard]] const StoredModel& stored() const { return stored_; }
  /// Refuses a run that holds only its starting point.
  void require_fitted() const;
  /// Completes a description of the training data from the run's own. If it names no data, those files are read.
  [[nodiscard]] Data training_data(Data data) const;

  /// The model in one line.
  [[nodiscard]] virtual std::string describe() const = 0;
  /// The training data as it was interpreted: its size and its columns or vocabulary.
  [[nodiscard]] virtual std::string describe_data(bool is_streamed) const = 0;
  /// Under a formula, the coefficients are only the fixed effects unless `levels` is set.
  [[nodiscard]] virtual ModelSummary summarize(bool levels) const = 0;

  /// The stream refers to this model, which must outlive it.
  virtual PredictionStream predict(Context& context, const Data& data, const PredictOptions& options) const = 0;
  virtual Report evaluate(Context& context, const Data& data) const = 0;
  /// A topic model's typical documents with their ids and excerpts, which only the training data has. The root gets
  /// them, as JSON.
  virtual std::string exemplars(Context& context, const Data& data) const;
  /// `data` is the training data. If it names none, the run's own files are read.
  Certification certify(Context& context, Data data, double confidence, std::optional<double> smoothing) const;

 protected:
  virtual Certification certify_on(Context& context, const Data& data, const CertifyOptions& options) const = 0;
  /// Refuses an option of `data` or of `certify` that does not apply to this kind of model.
  virtual void validate(const Data& /*data*/, bool /*has_smoothing*/) const {}

  StoredModel stored_;
  Provenance provenance_;
};

// These are defined in fitted_latent_model.cpp and fitted_topic_model.cpp.
std::unique_ptr<FittedModel> make_fitted_latent_model(StoredModel stored, Provenance provenance);
std::unique_ptr<FittedModel> make_fitted_topic_model(StoredModel stored, Provenance provenance);

struct PredictionOutput {
  std::string path;  ///< It ends in .csv or .h5.
  Strings inputs;    ///< What the user named to be read, folders included.
  bool has_raw_ids = false;
};
/// Checks an output for rows before any work is done.
OutputPath prepare_rows_output(Context& context, const FittedModel& model, const PredictionOutput& output);

/// Writes the predictions to `output`. Returns the exhausted stream, for its names, row count and warnings.
PredictionStream predict_to_file(Context& context, const FittedModel& model, const Data& data,
                                 const PredictOptions& options, const PredictionOutput& output);

}  // namespace lgm::services
