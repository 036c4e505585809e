#include "services/fitted_model.hpp"

#include <filesystem>
#include "core/error.hpp"
#include "data/files.hpp"
#include "risk/certify.hpp"
#include "services/outputs.hpp"

namespace lgm::services {
namespace {

struct SharedModel {
  StoredModel stored;
  Provenance provenance;

  static SharedModel of(const Run& run, const std::string& path) {
    Strings inputs = run.inputs();
    inputs.push_back(path);
    return {run.model,
            {path, run.status, run.rows, run.fingerprint, run.comparison ? run.comparison->size() : 1, run.is_trial(),
             !run.trajectory.empty(), warning_about(run, path), std::move(inputs)}};
  }
  std::unique_ptr<FittedModel> open() && {
    const auto make = reads_corpus(stored.spec) ? make_fitted_topic_model : make_fitted_latent_model;
    return make(std::move(stored), std::move(provenance));
  }

  /// The inputs matter only to the root, which writes the outputs.
  static void fields(auto& self, auto visit) {
    visit("stored", self.stored);
    visit("path", self.provenance.path);
    visit("status", self.provenance.status);
    visit("rows", self.provenance.rows);
    visit("fingerprint", self.provenance.fingerprint);
    visit("candidates", self.provenance.candidates);
    visit("is_trial", self.provenance.is_trial);
    visit("has_iterations", self.provenance.has_iterations);
    visit("warning", self.provenance.warning);
  }
};

/// Returns `stored`, overridden by each member of `given` that is not at its default.
Reading overridden(Reading stored, const Reading& given) {
  const auto take_given = [&](auto... members) {
    ((stored.*members = given.*members == Reading().*members ? stored.*members : given.*members), ...);
  };
  take_given(&Reading::delimiter, &Reading::decimal, &Reading::encoding, &Reading::skip_rows, &Reading::datasets,
             &Reading::quotes, &Reading::na_values, &Reading::keeps_all_rows);
  return stored;
}

}  // namespace

std::unique_ptr<FittedModel> FittedModel::load(Cluster& cluster, const std::string& path) {
  return cluster.from_root([&] { return SharedModel::of(read_run(path), path); }).open();
}

std::unique_ptr<FittedModel> FittedModel::share(Cluster& cluster, const Run& run, const std::string& path) {
  return cluster.from_root([&] { return SharedModel::of(run, path); }).open();
}

std::unique_ptr<FittedModel> FittedModel::of(const Run& run, const std::string& path) {
  return SharedModel::of(run, path).open();
}

void FittedModel::require_fitted() const {
  if (!provenance_.has_iterations)
    refuse("{} was stopped before its first iteration, so it has learned nothing yet. Resume it.", provenance_.path);
}

std::string FittedModel::exemplars(Context& /*context*/, const Data& /*data*/) const {
  refuse_option("data", "applies only to a topic model.");
}

Data FittedModel::training_data(Data data) const {
  if (data.files.empty() && !is_in_memory(data.view)) {
    require_data_files(stored_.spec, provenance_.path);
    data.files = stored_.spec.data.files;
    if (std::error_code error; !std::filesystem::exists(data.files[0], error) && !error)
      refuse("cannot read {}, to which {} was fitted.\nName a file of the same rows with --data.", data.files[0],
             provenance_.path);
  }
  require_effect(data.reading, data.files);
  data.reading = overridden(stored_.spec.data.reading, data.reading);
  return data;
}

Certification FittedModel::certify(Context& context, Data data, double confidence,
                                   std::optional<double> smoothing) const {
  validate(data, smoothing.has_value());
  const Spec& spec = stored_.spec;
  CertifyOptions options{.confidence = confidence,
                         .has_converged = provenance_.status == Status::converged,
                         .candidates = provenance_.candidates,
                         .threads = context.threads};
  if (smoothing || spec.objective.smoothing > 0) options.smoothing = smoothing.value_or(spec.objective.smoothing);
  for (const auto& [name, share] : {std::pair("confidence", confidence), {"smoothing", options.smoothing}}) {
    if (!(share > 0 && share < 1)) refuse_option(name, "is {}, but needs a number > 0 and < 1.", share);
  }
  data = training_data(std::move(data));
  if (provenance_.is_trial) return uncertifiable("select has not chosen a candidate yet. Resume the run.");
  return certify_on(context, data, options);
}

Matrix collect(const PredictionStream& stream, const std::function<void()>& after_round) {
  Index width = std::ssize(stream.names);
  for (const PredictedMatrix& each : stream.matrices) width += each.size;
  Matrix all(stream.rows, width);
  Index filled = 0;
  for (Index round = 0; round < stream.rounds; ++round) {
    const Matrix values = stream.next(round).values;
    if (values.rows() > 0) all.middleRows(filled, values.rows()) = values;
    filled += values.rows();
    if (round + 1 < stream.rounds) after_round();
  }
  all.conservativeResize(filled, width);
  return all;
}

OutputPath prepare_rows_output(Context& context, const FittedModel& model, const PredictionOutput& output) {
  if (!output.path.ends_with(".csv") && !output.path.ends_with(".h5"))
    Value("out", {output.path}).reject("a name that ends in .csv or .h5");
  Strings inputs = model.provenance().inputs;
  inputs.insert(inputs.end(), output.inputs.begin(), output.inputs.end());
  return prepare_output(context, output.path, inputs);
}

PredictionStream predict_to_file(Context& context, const FittedModel& model, const Data& data,
                                 const PredictOptions& options, const PredictionOutput& output) {
  if (output.has_raw_ids && (!options.id || !output.path.ends_with(".csv")))
    refuse_option("raw-ids", "applies only to the --id of a CSV output. HDF5 always has the ids as they are.");

  const OutputPath path = prepare_rows_output(context, model, output);
  PredictionStream stream = model.predict(context, data, options);
  write_predictions(
      context.cluster,
      {path, stream.rows, stream.names, options.id == "" ? "index" : options.id, !output.has_raw_ids, stream.matrices},
      stream.rounds, stream.next);
  return stream;
}

}  // namespace lgm::services
