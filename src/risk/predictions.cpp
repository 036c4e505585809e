#include "risk/predictions.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/threads.hpp"
#include "risk/row_losses.hpp"

namespace lgm {
namespace {

/// A row without a known noise is predicted as if it had none.
double filler_of(const Column& column) {
  if (column.role == Role::noise) return 1e-300;
  if (column.role == Role::upper) return -kLargestValue;
  if (column.domain == Domain::share) return 0.5;
  return column.domain == Domain::positive || column.role == Role::event ? 1 : 0;
}

/// Replaces each missing value by one that every model accepts. Returns, per row, what was missing.
struct Gaps {
  std::vector<bool> input;
  std::vector<bool> target;
};
Gaps fill_gaps(const Schema& schema, const std::vector<bool>& is_needed, Shard& shard) {
  Gaps gaps{std::vector<bool>(shard.local_rows()), std::vector<bool>(shard.local_rows())};
  for (std::size_t c = 0; c < schema.columns.size(); ++c) {
    const Column& column = schema.columns[c];
    for (Index i = 0; i < shard.local_rows(); ++i) {
      if (!std::isnan(shard.held.dense[c][i])) continue;
      shard.held.dense[c][i] = filler_of(column);
      if (column.role == Role::target || column.describes_target()) {
        gaps.target[i] = true;
      } else if (is_needed[c]) {
        gaps.input[i] = true;
      }
    }
  }
  return gaps;
}

}  // namespace

void require_levels(const std::vector<double>& quantiles) {
  for (const double level : quantiles) {
    if (!(level >= 1e-6 && level <= 0.999999))
      refuse("a level of --quantiles is {}, but needs to be from 1e-6 to 0.999999.", level);
    if (std::ranges::count(quantiles, level) > 1) refuse_option("quantiles", "has {} twice.", level);
  }
}

RowPredictor::RowPredictor(const Model& model, const Point& point, const Schema& schema, Wanted wanted)
    : schema_(model.schema()),
      has_intercept_(model.spec().intercept),
      observation_(model.observation(point)),
      evaluator_(begin_forecasts(model, point, Output::total_variance)),
      quantiles_(std::move(wanted.quantiles)),
      survival_times_(std::move(wanted.survival_times)),
      has_cdf_(wanted.has_target && schema_.target().levels.empty()),
      has_cdf_below_(has_cdf_ && (observation_.kind().is_discrete() || observation_.kind().support == Support::amount ||
                                  model.spec().data.is_censored())) {
  if (model.spec().is_categorical() && !quantiles_.empty())
    refuse_option("quantiles", "needs a target with an order, and these classes have none.");
  if (schema_.target().has_classes() && !survival_times_.empty())
    refuse_option("survival-at", "needs a target that is a number, and not a class.");
  if (!model.spec().is_categorical()) names_ = {"mean", "sd", "latent_mean", "latent_sd"};
  for (const ParameterFunction& each : observation_.functions())
    names_.insert(names_.end(), {each.name + ":latent_mean", each.name + ":latent_sd"});
  require_levels(quantiles_);
  for (const Column& column : schema.columns) is_needed_.push_back(column.role != Role::source && !column.is_optional);
  const auto part = [&](std::optional<std::string> only) {
    return as_additive(model)->begin({}, model.latent_point(point), {wanted.groups, std::move(only)});
  };
  if (wanted.groups != Groups::fitted) evaluator_ = part({});
  if (wanted.allows_single) evaluator_->try_single(observation_.resolution());
  for (const double level : quantiles_) names_.push_back(fmt::format("q{}", level));
  for (const double time : survival_times_) {
    if (std::ranges::count(survival_times_, time) > 1) refuse_option("survival-at", "has {} twice.", time);
    names_.push_back(fmt::format("survival_{}", time));
  }
  if (observation_.kind().support == Support::classes) names_.emplace_back("likeliest");
  for (const std::string& label : schema_.target().levels) names_.push_back("p_" + label);
  if (wanted.has_target) names_.insert(names_.end(), {"log_density", "observed"});
  if (has_cdf_) names_.emplace_back("cdf");
  if (has_cdf_below_) names_.emplace_back("cdf_below");
  if (!wanted.by_term) return;
  const AdditivePredictor& predictor = as_additive(model)->predictor();
  for (Index function = 0; function < predictor.functions(); ++function) {
    for (const std::string& label : predictor.labels(function)) {
      terms_.push_back(part(label));
      functions_of_terms_.push_back(function);
      names_.insert(names_.end(), {"term:" + label, "term_sd:" + label});
    }
  }
}

void RowPredictor::add_terms(const Rows& rows, Index first_row, const std::vector<std::shared_ptr<Panel>>& panels,
                             Matrix& out) const {
  Marginals found;
  for (Index t = 0, c = out.cols() - 2 * std::ssize(panels); t < std::ssize(panels); ++t, c += 2) {
    panels[t]->forward(rows, found);
    const Index k = functions_of_terms_[t];
    const Warp::Moments unit = k == 0 ? observation_.warp().latent(0, 1) : Warp::Moments{0, 1};
    if (const VectorMarginals several = found.several; observation_.has_several_functions())
      found = {several.means.col(k), several.covariances.col(several.place(k, k)), Vector::Zero(rows.count())};
    for (Index i = 0; i < rows.count(); ++i) {
      if (std::isnan(out(first_row + i, 2))) continue;  // The row lacks an input, and so has no prediction.
      out(first_row + i, c) = (has_intercept_ && t == 0 ? unit.mean : 0) + unit.sd * found.mean[i];
      out(first_row + i, c + 1) = unit.sd * std::sqrt(found.variance[i] + found.conditional[i]);
    }
  }
}

void RowPredictor::write_row(const Forecast& forecast, bool has_target, Index row, Matrix& out) const {
  const Warp& warp = observation_.warp();
  const LikelihoodKind& kind = observation_.kind();
  Index c = 0;
  const auto put = [&](double value) { out(row, c++) = value; };
  std::optional<Predictive> known;
  const auto distribution = [&]() -> const Predictive& {
    return known ? *known : known.emplace(forecast.distribution());
  };
  const auto cdf = [&](double z) { return std::isinf(z) ? (z > 0 ? 1 : 0) : distribution().cdf(z); };
  for (Index k = -1; forecast.distribution && k <= std::ssize(observation_.functions()); ++k) {
    put((k < 0 ? forecast.target : forecast.functions[k]).mean);
    put((k < 0 ? forecast.target : forecast.functions[k]).sd);
  }
  for (const double level : quantiles_) put(warp.inverse(distribution().quantile(level)));
  for (const double time : survival_times_) {
    const double z = kind.is_discrete() ? std::floor(time) : warp.forward(time).z;
    put(std::isnan(z) ? 1 : std::max(1 - cdf(z), 0.0));  // Under a logarithm, a time can be below every target.
  }
  if (kind.support == Support::classes) put(forecast.likeliest());
  std::for_each(forecast.probabilities.begin(), forecast.probabilities.end(), put);
  if (!has_target) return;
  put(forecast.log_density);
  put(forecast.observed);
  if (has_cdf_) put(cdf(forecast.upper));
  const bool has_step = kind.is_discrete() || (kind.support == Support::amount && forecast.lower == 0);
  if (has_cdf_below_)
    put(forecast.lower == forecast.upper && !has_step ? out(row, c - 1) : cdf(forecast.lower - (has_step ? 1 : 0)));
}

Matrix RowPredictor::predict(Shard shard, int threads) const {
  const Gaps gaps = fill_gaps(schema_, is_needed_, shard);
  Matrix out = Matrix::Constant(shard.local_rows(), std::ssize(names_), kNaN);
  parallel_for(threads, shard.end_block - shard.first_block, [&](int /*thread*/) -> ItemTask {
    std::vector<std::shared_ptr<Panel>> panels;
    for (const auto& term : terms_) panels.push_back(term->make_panel());
    return [&, panels, forecaster = std::make_shared<Forecaster>(observation_, schema_, *evaluator_)](Index item) {
      forecaster->each_row(shard.block(shard.first_block + item), [&](Index i, const Forecast& forecast) {
        const Index row = item * shard.blocks.block_rows + i;
        if (!gaps.input[row]) write_row(forecast, !gaps.target[row], row, out);
      });
      add_terms(shard.block(shard.first_block + item), item * shard.blocks.block_rows, panels, out);
    };
  });
  return out;
}

std::vector<Figure> Scores::figures() const {
  std::vector<Figure> all{
      {"risk_bayes", risks.bayes, "log loss of the predictive distribution (NLPD)"},
      {"risk_gibbs", risks.gibbs, "mean log loss of one draw of the weights"},
      {"risk_2a", risks.two_a, "mean log loss of one draw of f"},
      {"rmse", rmse, "of the predictive mean"},
      {"coverage_90", coverage_90,
       is_of_counts ? "share of rows inside their central interval of whole numbers, which holds over 90%"
                    : "share of rows inside their central 90% interval"},
      {"error_rate", error_rate, "share of rows whose likeliest class is wrong"},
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

Pass begin_scoring(const Model& model, const Point& point) {
  const Pass risks = model.begin({{.output = Output::risks}, point});
  const std::shared_ptr<LatentEvaluator> evaluator = begin_forecasts(model, point, Output::total_variance);
  const auto observation = std::make_shared<const Observation>(model.observation(point));
  const bool has_classes = model.schema().target().has_classes();

  // One pass gives all the scores, so streamed rows are read once. The squared error and the hits follow the risks.
  const Index risk_sums = risks.summation.size;
  const auto make_task = [=, &model]() -> BlockTask {
    return [observation, has_classes, risk_sums, add_risks = risks.summation.make_task(),
            forecaster = std::make_shared<Forecaster>(*observation, model.schema(), *evaluator),
            is_censored = model.spec().data.is_censored()](const Rows& rows, Sums sums) {
      add_risks(rows, sums.first(risk_sums));
      if (is_censored) return;
      std::array<double, 2> block{};
      forecaster->each_row(rows, [&](Index i, const Forecast& forecast) {
        const double error = has_classes ? 0 : forecast.observed - forecast.target.mean;
        const bool is_right = has_classes ? forecast.likeliest() == forecast.observed
                                          : forecast.distribution().covers(forecast.lower, 0.05);
        block[0] += observation->weight(rows, i) * square(error);
        block[1] += is_right ? observation->weight(rows, i) : 0;
      });
      add_each(sums.subspan(risk_sums), block);
    };
  };
  const auto finish = [=](ConstSpan totals) {
    Evaluation evaluation = risks.finish(totals.first(risk_sums));
    evaluation.squared_error = totals[risk_sums] / evaluation.rows;
    evaluation.hits = totals[risk_sums + 1] / evaluation.rows;
    return evaluation;
  };
  return {{risk_sums + 2, make_task}, finish};
}

Scores scores_of(const Model& model, const Evaluation& evaluation) {
  const Domain domain = model.schema().target().domain;
  if (model.schema().target().has_classes()) return {.risks = evaluation.risks, .error_rate = 1 - evaluation.hits};
  // The rows that were observed are no fair sample of all the rows.
  if (model.spec().data.is_censored()) return {evaluation.risks};
  return {.risks = evaluation.risks,
          .rmse = std::sqrt(evaluation.squared_error),
          .coverage_90 = evaluation.hits,
          .is_of_counts = domain == Domain::count};
}

Scores score(Cluster& cluster, const Model& model, const Point& point, const Shard& shard, int threads) {
  const Pass pass = begin_scoring(model, point);
  return scores_of(model, pass.finish(sum_over(cluster, shard, shard.own_blocks(), threads, pass.summation).values));
}

}  // namespace lgm
