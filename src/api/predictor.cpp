#include "api/call.hpp"
#include "services/use_options.hpp"

namespace lgm {
namespace {

Strings with_warning_of(const services::FittedModel& model, Strings warnings) {
  if (!model.provenance().warning.empty()) warnings.push_back(model.provenance().warning);
  return api::in_own_words(std::move(warnings));
}

/// `set_up` completes the call's threads, data and options.
template <class SetUp>
Prediction predict_alone(const services::FittedModel& model, const DataSet& data, SetUp set_up) {
  Prediction result;
  services::Data rows{.view = api::view_of(data)};
  const auto work = [&](services::Context& context, api::Collector& /*collector*/) {
    services::PredictOptions options;
    set_up(context, rows, options);
    const services::PredictionStream stream = model.predict(context, rows, options);
    const Matrix values = services::collect(stream);
    Index c = 0;
    for (const std::string& name : stream.names) {
      result.columns[name].assign(values.col(c).begin(), values.col(c).end());
      ++c;
    }
    for (const PredictedMatrix& matrix : stream.matrices) {
      std::vector<std::vector<double>>& of_rows = result.matrices[matrix.name];
      for (const auto& row : values.middleCols(c, matrix.size).rowwise()) of_rows.emplace_back(row.begin(), row.end());
      c += matrix.size;
    }
    result.warnings = with_warning_of(model, stream.warnings);
  };
  api::call_alone(work, services::turn_to_predict(model.stored().spec, rows.view));
  return result;
}

Assessment evaluate_on(MPI_Comm ranks, const services::FittedModel& model, const DataSet& data,
                       const services::EvaluateOptions& options = {}) {
  Assessment result;
  api::call(ranks, [&](services::Context& context, api::Collector& /*collector*/) {
    const services::Report report = services::evaluate(context, model, {.view = api::view_of(data)}, options);
    for (const auto& [name, count] : report.counts) result.scores[name] = static_cast<double>(count);
    for (const Figure& figure : report.figures) result.scores[figure.name] = figure.value;
    result.warnings = with_warning_of(model, report.warnings);
  });
  return result;
}

/// The root's tests, as the other ranks get them.
struct SharedTests {
  Strings terms;
  Strings kinds;
  Matrix figures;  ///< A row for each test.
  Strings warnings;

  static SharedTests of(const services::Anova& anova) {
    SharedTests shared{.figures = Matrix(anova.terms.size(), 4), .warnings = anova.warnings};
    for (const TermTest& test : anova.terms) {
      shared.figures.row(std::ssize(shared.terms)) << test.statistic, test.df, test.denominator_df, test.p;
      shared.terms.push_back(test.term);
      shared.kinds.push_back(test.kind);
    }
    return shared;
  }
  static void fields(auto& self, auto visit) {
    visit("terms", self.terms);
    visit("kinds", self.kinds);
    visit("figures", self.figures);
    visit("warnings", self.warnings);
  }
};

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
  return predict_alone(*contents_->model, rows,
                       [&](auto& /*context*/, auto& /*data*/, auto& options) { options.quantiles = quantiles; });
}

Prediction Predictor::predict_with(const DataSet& data, const Settings& settings) const {
  static const std::vector<OptionGroup> kOptions = services::predict_options();
  return predict_alone(*contents_->model, data, [&](auto& context, services::Data& rows, auto& options) {
    const Arguments arguments = api::arguments_of(settings, kOptions);
    DataView view = std::move(rows.view);
    rows = services::data_of(arguments);
    rows.view = std::move(view);
    context.threads = services::threads_of(arguments);
    options = services::predict_options_of(arguments);
  });
}

Prediction Predictor::predict(const BagsOfWords& documents) const { return predict_with(documents, {}); }

Assessment Predictor::evaluate(MPI_Comm ranks, const Table& rows) const {
  return evaluate_on(ranks, *contents_->model, rows);
}

Assessment Predictor::evaluate(MPI_Comm ranks, const BagsOfWords& documents) const {
  return evaluate_on(ranks, *contents_->model, documents);
}

Assessment Predictor::leave_one_out(MPI_Comm ranks, const Table& training) const {
  return evaluate_on(ranks, *contents_->model, training, {services::EvaluateOptions::Kind::leave_one_out});
}

EffectRows Predictor::effects(const Settings& settings) const {
  services::EffectTable table;
  api::call_alone([&](services::Context& /*context*/, api::Collector& /*collector*/) {
    const Arguments arguments = api::arguments_of(settings, {services::effects_options()[0]});
    table = services::effects(*contents_->model, services::effect_options_of(arguments));
  });
  return {std::move(table.names), std::move(table.rows), with_warning_of(*contents_->model, table.warnings)};
}

AnovaTable Predictor::anova(MPI_Comm ranks, const Table& training, const Settings& settings,
                            const std::vector<Predictor>& others) const {
  std::vector<const services::FittedModel*> runs{contents_->model.get()};
  for (const Predictor& other : others) runs.push_back(other.contents_->model.get());
  services::Anova found;
  SharedTests shared;
  api::call(ranks, [&](services::Context& context, api::Collector& /*collector*/) {
    const Arguments arguments = api::arguments_of(settings, services::anova_options());
    services::Data rows = services::data_of(arguments);
    rows.view = api::view_of(training);
    context.threads = services::threads_of(arguments);
    found = services::anova(context, runs, rows, services::anova_options_of(arguments));
    shared = context.cluster.from_root([&] { return SharedTests::of(found); });
  });
  AnovaTable table{.warnings = with_warning_of(*contents_->model, shared.warnings)};
  for (Index k = 0; k < std::ssize(shared.terms); ++k) {
    const auto figures = shared.figures.row(k);
    table.tests.push_back({shared.terms[k], shared.kinds[k], figures[0], figures[1], figures[2], figures[3]});
  }
  for (const auto& [run, fit] : found.runs)
    table.models.push_back({run, fit.parameters, fit.log_likelihood, fit.aic(), fit.bic()});
  return table;
}

ModelParameters Predictor::parameters() const {
  ModelParameters result;
  api::call_alone([&](services::Context& /*context*/, api::Collector& /*collector*/) {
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
