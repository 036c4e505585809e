#include "api/call.hpp"

namespace lgm {
namespace {

Strings with_warning_of(const services::FittedModel& model, Strings warnings) {
  if (!model.provenance().warning.empty()) warnings.push_back(model.provenance().warning);
  return api::in_own_words(std::move(warnings));
}

Prediction predict_alone(const services::FittedModel& model, const DataSet& data,
                         const std::vector<double>& quantiles) {
  Prediction result;
  api::call(MPI_COMM_SELF, [&](services::Context& context, api::Collector& /*collector*/) {
    const services::PredictionStream stream = model.predict(context, {.view = api::view_of(data)}, {quantiles});
    const Matrix values = services::collect(stream);
    for (Index c = 0; c < values.cols(); ++c)
      result.columns[stream.names[c]].assign(values.col(c).begin(), values.col(c).end());
    result.warnings = with_warning_of(model, stream.warnings);
  });
  return result;
}

Assessment evaluate_on(MPI_Comm ranks, const services::FittedModel& model, const DataSet& data) {
  Assessment result;
  api::call(ranks, [&](services::Context& context, api::Collector& /*collector*/) {
    const services::Report report = model.evaluate(context, {.view = api::view_of(data)});
    for (const auto& [name, count] : report.counts) result.scores[name] = static_cast<double>(count);
    for (const Figure& figure : report.figures) result.scores[figure.name] = figure.value;
    result.warnings = with_warning_of(model, report.warnings);
  });
  return result;
}

RiskBound bound_of(const Guarantee& guarantee) {
  return {guarantee.value, guarantee.promise, !guarantee.vacuous.empty(), api::in_own_words(guarantee.unmet)};
}

}  // namespace

inline namespace v1 {

Predictor::Predictor(MPI_Comm ranks, const std::string& run_file) {
  api::call(ranks, [&](services::Context& context, api::Collector& /*collector*/) {
    contents_ = std::make_shared<Contents>(Contents{services::FittedModel::load(context.cluster, run_file)});
  });
}

Prediction Predictor::predict(const Table& rows, const std::vector<double>& quantiles) const {
  return predict_alone(*contents_->model, rows, quantiles);
}

Prediction Predictor::predict(const BagsOfWords& documents) const {
  return predict_alone(*contents_->model, documents, {});
}

Assessment Predictor::evaluate(MPI_Comm ranks, const Table& rows) const {
  return evaluate_on(ranks, *contents_->model, rows);
}

Assessment Predictor::evaluate(MPI_Comm ranks, const BagsOfWords& documents) const {
  return evaluate_on(ranks, *contents_->model, documents);
}

ModelParameters Predictor::parameters() const {
  ModelParameters result;
  api::call(MPI_COMM_SELF, [&](services::Context& /*context*/, api::Collector& /*collector*/) {
    const services::ModelSummary summary = contents_->model->summarize(true);
    for (const auto& [name, value] : summary.hyperparameters) result.hyperparameters[name] = value;
    for (const CoefficientSummary& each : summary.coefficients)
      result.coefficients.push_back({each.name, each.mean, each.sd, each.lower_95, each.upper_95});
    for (const services::TopicSummary& each : summary.topics)
      result.topics.push_back({each.share, each.top_words, each.word_probabilities});
  });
  return result;
}

Certificates Predictor::certify(MPI_Comm ranks, const DataSet& training, double confidence,
                                std::optional<double> smoothing) const {
  Certificates result;
  api::call(ranks, [&](services::Context& context, api::Collector& /*collector*/) {
    const Certification found =
        contents_->model->certify(context, {.view = api::view_of(training)}, confidence, smoothing);
    result = {bound_of(found.loss), bound_of(found.error), bound_of(found.excess), found.assumptions};
  });
  return result;
}

}  // namespace v1
}  // namespace lgm
