#include "risk/predictions.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/threads.hpp"
#include "risk/row_losses.hpp"

namespace lgm {
namespace {

/// The predictive distribution of one row.
struct Forecast {
  Predictive distribution;  ///< Of z, the target as the likelihood sees it.
  Warp::Moments target;
  double observed;
  double z;
  double log_density;
};

/// One thread's workspace, which turns a block into the forecasts of its rows.
class Forecaster {
 public:
  Forecaster(const Observation& observation, const LatentEvaluator& evaluator)
      : observation_(observation), panel_(evaluator.make_panel()) {}

  template <class Visit>
  void each_row(const Rows& rows, Visit visit) {
    const Likelihood& likelihood = observation_.likelihood();
    const Warp& warp = observation_.warp();
    panel_->forward(rows, marginals_);
    Responses responses;
    LatentLanes latent;
    Lanes z_mean;
    Lanes z_variance;
    Terms loss;
    for (Index first = 0; first < rows.count(); first += kLanes) {
      const Index count = observation_.load(rows, marginals_, first, responses, latent);
      each_lane([&](Index i) { latent.variance[i] += latent.conditional[i]; });
      likelihood.moments(responses.trials, latent.mean, latent.variance, z_mean, z_variance);
      likelihood.prepare(responses);
      likelihood.bayes(responses, latent.mean, latent.variance, loss);
      for (Index i = 0; i < count; ++i) {
        const double penalty = warp.forward(observation_.target(rows, first + i)).penalty + warp.log_scale();
        visit(first + i,
              Forecast{{observation_.kind(), likelihood, latent.mean[i], latent.variance[i], responses.trials[i]},
                       warp.moments(z_mean[i], z_variance[i], likelihood.gaussian_noise().has_value()),
                       observation_.target(rows, first + i),
                       responses.y[i],
                       -loss.value[i] - penalty});
      }
    }
  }

 private:
  const Observation& observation_;
  std::unique_ptr<Panel> panel_;
  Marginals marginals_;
};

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
      shard.held.dense[c][i] = column.domain == Domain::positive ? 1 : 0;
      if (is_needed[c]) (column.role == Role::target ? gaps.target : gaps.input)[i] = true;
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
      has_cdf_(wanted.has_target && schema_.target().levels.empty()),
      names_{"mean", "sd", "latent_mean", "latent_sd"} {
  require_levels(quantiles_);
  for (const Column& column : schema.columns) is_needed_.push_back(column.role != Role::source && !column.is_optional);
  const auto part = [&](std::optional<std::string> only) {
    return as_additive(model)->begin({}, model.latent_point(point), {wanted.groups, std::move(only)});
  };
  if (wanted.groups != Groups::fitted) evaluator_ = part({});
  if (wanted.allows_single) evaluator_->try_single(observation_.resolution());
  for (const double level : quantiles_) names_.push_back(fmt::format("q{}", level));
  for (const std::string& label : schema_.target().levels) names_.push_back("p_" + label);
  if (wanted.has_target) names_.insert(names_.end(), {"log_density", "observed"});
  if (has_cdf_) names_.emplace_back("cdf");
  if (has_cdf_ && observation_.kind().is_discrete()) names_.emplace_back("cdf_below");
  if (!wanted.by_term) return;
  for (const std::string& label : as_additive(model)->predictor().labels()) {
    terms_.push_back(part(label));
    names_.insert(names_.end(), {"term:" + label, "term_sd:" + label});
  }
}

void RowPredictor::add_terms(const Rows& rows, Index first_row, const std::vector<std::shared_ptr<Panel>>& panels,
                             Matrix& out) const {
  const Warp::Moments target = observation_.warp().latent(0, 1);
  Marginals found;
  for (Index c = out.cols() - 2 * std::ssize(panels); const auto& panel : panels) {
    panel->forward(rows, found);
    const double centre = has_intercept_ && panel == panels[0] ? target.mean : 0;
    for (Index i = 0; i < rows.count(); ++i) {
      if (std::isnan(out(first_row + i, 2))) continue;  // The row lacks an input, and so has no latent mean.
      out(first_row + i, c) = centre + target.sd * found.mean[i];
      out(first_row + i, c + 1) = target.sd * std::sqrt(found.variance[i] + found.conditional[i]);
    }
    c += 2;
  }
}

Matrix RowPredictor::predict(Shard shard, int threads) const {
  const Strings& labels = schema_.target().levels;
  const bool has_steps = has_cdf_ && observation_.kind().is_discrete();
  const Warp& warp = observation_.warp();
  const Gaps gaps = fill_gaps(schema_, is_needed_, shard);
  Matrix out = Matrix::Constant(shard.local_rows(), std::ssize(names_), kNaN);
  const auto write_row = [&](Index row, const Forecast& forecast) {
    if (gaps.input[row]) return;
    const Warp::Moments latent = warp.latent(forecast.distribution.mean, forecast.distribution.variance);
    Index c = 0;
    for (const double value : {forecast.target.mean, forecast.target.sd, latent.mean, latent.sd}) out(row, c++) = value;
    for (const double level : quantiles_) out(row, c++) = warp.inverse(forecast.distribution.quantile(level));
    if (!labels.empty()) {
      out(row, c++) = 1 - forecast.target.mean;
      out(row, c++) = forecast.target.mean;
    }
    if (gaps.target[row]) return;
    out(row, c++) = forecast.log_density;
    out(row, c++) = forecast.observed;
    if (has_cdf_) out(row, c++) = forecast.distribution.cdf(forecast.z);
    if (has_steps) out(row, c) = forecast.distribution.cdf(forecast.z - 1);
  };
  parallel_for(threads, shard.end_block - shard.first_block, [&](int /*thread*/) -> ItemTask {
    std::vector<std::shared_ptr<Panel>> panels;
    for (const auto& term : terms_) panels.push_back(term->make_panel());
    return [&, panels, forecaster = std::make_shared<Forecaster>(observation_, *evaluator_)](Index item) {
      forecaster->each_row(shard.block(shard.first_block + item), [&](Index i, const Forecast& forecast) {
        write_row(item * shard.blocks.block_rows + i, forecast);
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
      {"error_rate", error_rate, "share of rows whose likelier class is wrong"},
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
  const bool is_label = model.schema().target().domain == Domain::label;

  // One pass gives all the scores, so streamed rows are read once. The squared error and the hits follow the risks.
  const Index risk_sums = risks.summation.size;
  const auto make_task = [=]() -> BlockTask {
    return [=, add_risks = risks.summation.make_task(),
            forecaster = std::make_shared<Forecaster>(*observation, *evaluator)](const Rows& rows, Sums sums) {
      add_risks(rows, sums.first(risk_sums));
      std::array<double, 2> block{};
      forecaster->each_row(rows, [&](Index i, const Forecast& forecast) {
        const double error = forecast.observed - forecast.target.mean;
        const bool is_right = is_label ? (forecast.target.mean > 0.5) == (forecast.z == 1)
                                       : forecast.distribution.covers(forecast.z, 0.05);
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
  if (domain == Domain::label) return {.risks = evaluation.risks, .error_rate = 1 - evaluation.hits};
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
