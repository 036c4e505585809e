#include "predict/scores.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/layout.hpp"
#include "loss/special.hpp"
#include "predict/forecast.hpp"
#include "predict/row_losses.hpp"
#include "predict/t_tails.hpp"

namespace lgm {
namespace {

/// The AUC comes from each class's weight in bins of the logit, which near 0 are 1e-4 wide. Rows in one bin are tied.
constexpr Index kLogitBins = 1 << 15;

Index logit_bin(double probability) {
  constexpr double kReach = 5.5;
  const double place =
      std::clamp(std::asinh(4 * (std::log(probability) - std::log1p(-probability))) / kReach, -1.0, 1.0);
  return std::isnan(place) ? 0 : static_cast<Index>((place + 1) / 2 * (kLogitBins - 1));
}

/// `weights` alternates between the negative and the positive class. The result is NaN if either is absent.
double area_under_roc(ConstSpan weights) {
  double negatives = 0;
  double positives = 0;
  double ordered_pairs = 0;
  for (std::size_t k = 0; k < weights.size(); k += 2) {
    ordered_pairs += weights[k + 1] * (negatives + weights[k] / 2);
    negatives += weights[k];
    positives += weights[k + 1];
  }
  return ordered_pairs / (negatives * positives);
}

/// Whether a count lies in its central 90% interval, and the share of its step of the cdf that lies from 0.05 to 0.95.
std::pair<bool, double> coverage_of_count(const Predictive& distribution, double y) {
  const double upper = distribution.cdf(y);
  const double lower = distribution.cdf(y - 1);
  const bool is_inside = upper >= 0.05 && (upper <= 0.95 || lower < 0.95);
  if (upper <= lower) return {is_inside, is_inside ? 1 : 0};
  return {is_inside, (std::clamp(upper, 0.05, 0.95) - std::clamp(lower, 0.05, 0.95)) / (upper - lower)};
}

bool is_in_central_90(const Forecast& forecast, double dof) {
  const Predictive distribution = forecast.distribution();
  if (std::isinf(dof)) return distribution.covers(forecast.lower, 0.05);
  return student_cdf(dof, std::abs(forecast.lower - distribution.mean) / forecast.spread) <= 0.95;
}

}  // namespace

std::vector<Figure> Scores::figures() const {
  std::vector<Figure> all{
      {"risk_bayes", risks.bayes, "log loss of the predictive distribution (NLPD)"},
      {"risk_gibbs", risks.gibbs, "mean log loss of one draw of the weights"},
      {"risk_2a", risks.two_a, "mean log loss of one draw of f"},
      {"rmse", rmse, "of the predictive mean"},
      {"coverage_90", coverage_90,
       is_of_counts ? "share of rows inside their central interval of whole numbers, which holds over 90%"
                    : "share of rows inside their central 90% interval"},
      {"calibrated_coverage_90", calibrated_coverage_90,
       "the same with each count spread over its step of the cdf; ideally 0.9"},
      {"error_rate", error_rate, "share of rows whose likeliest class is wrong"},
      {"auc", auc, "area under the ROC curve"},
      {"perplexity", perplexity, "of the held-out tokens"}};
  std::erase_if(all, [](const Figure& figure) { return std::isnan(figure.value); });
  return all;
}

Record fit_record(const Scores& scores, bool is_of_test_rows) {
  Record record;
  record.set("scored_rows", std::string(is_of_test_rows ? "test" : "training"));
  for (const Figure& figure : scores.figures()) record.set(figure.name, figure.value);
  return record;
}

Pass begin_scoring(const Model& model, const Point& point, bool with_coverage) {
  const Pass risks = model.begin({{.output = Output::risks}, point});
  const std::shared_ptr<LatentEvaluator> evaluator = begin_forecasts(model, point, Output::total_variance);
  const auto observation = std::make_shared<const Observation>(model.observation(point));
  const bool has_classes = model.schema().target().has_classes();

  // One pass gives all the scores, so streamed rows are read once.
  const Domain domain = model.schema().target().domain;
  const bool has_counts = model.schema().target().has_counts();
  Layout layout;
  const Part of_risks = layout.add(true, risks.summation.size);
  const Part errors = layout.add(true, 3);
  const Part bins = layout.add(domain == Domain::label, 2 * kLogitBins);
  const auto form = with_coverage && needs_t_tails(model)
                        ? std::make_shared<const LinearForm>(model.latent().linear_form(model.latent_point(point), {}))
                        : nullptr;
  const auto make_task = [=, &model]() -> BlockTask {
    return [=, &model, add_risks = risks.summation.make_task(),
            forecaster = std::make_shared<Forecaster>(*observation, model.schema(), *evaluator),
            is_censored = model.spec().data.is_censored()](const Rows& rows, Sums sums) {
      add_risks(rows, of_risks.of(sums));
      if (is_censored) return;
      std::array<double, 3> block{};
      std::map<Index, double> in_bins;  // An ExactSum has room for one term a block.
      const Vector dof =
          form ? target_dof(model, point, *form, {}, rows, *forecaster) : Vector::Constant(rows.count(), kInfinity);
      forecaster->each_row(rows, [&](Index i, const Forecast& forecast) {
        const double weight = observation->weight(rows, i);
        block[0] += has_classes ? 0 : weight * square(forecast.observed - forecast.target.mean);
        if (!has_classes && !with_coverage) return;
        const auto [is_right, calibrated] = has_counts
                                                ? coverage_of_count(forecast.distribution(), forecast.lower)
                                                : std::pair(has_classes ? forecast.likeliest() == forecast.observed
                                                                        : is_in_central_90(forecast, dof[i]),
                                                            0.0);
        block[1] += is_right ? weight : 0;
        block[2] += weight * calibrated;
        if (bins) in_bins[2 * logit_bin(forecast.probabilities[1]) + static_cast<Index>(forecast.observed)] += weight;
      });
      add_each(errors.of(sums), block);
      for (const auto& [bin, weight] : in_bins) bins.of(sums)[bin].add(weight);
    };
  };
  const auto finish = [=](ConstSpan totals) {
    Evaluation evaluation = risks.finish(of_risks.of(totals));
    evaluation.squared_error = errors.of(totals)[0] / evaluation.rows;
    evaluation.hits = has_classes || with_coverage ? errors.of(totals)[1] / evaluation.rows : kNaN;
    if (has_counts && with_coverage) evaluation.calibrated_hits = errors.of(totals)[2] / evaluation.rows;
    if (bins) evaluation.auc = area_under_roc(bins.of(totals));
    return evaluation;
  };
  return {{layout.size(), make_task}, finish};
}

Scores scores_of(const Model& model, const Evaluation& evaluation) {
  if (model.schema().target().has_classes())
    return {.risks = evaluation.risks, .error_rate = 1 - evaluation.hits, .auc = evaluation.auc};
  // The rows that were observed are no fair sample of all the rows.
  if (model.spec().data.is_censored()) return {evaluation.risks};
  return {.risks = evaluation.risks,
          .rmse = std::sqrt(evaluation.squared_error),
          .coverage_90 = evaluation.hits,
          .calibrated_coverage_90 = evaluation.calibrated_hits,
          .is_of_counts = model.schema().target().has_counts()};
}

Scores score(Cluster& cluster, const Model& model, const Point& point, const Shard& shard, int threads) {
  const Pass pass = begin_scoring(model, point);
  return scores_of(model, pass.finish(sum_over(cluster, shard, shard.own_blocks(), threads, pass.summation).values));
}

}  // namespace lgm
