#include "predict/predictions.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/threads.hpp"
#include "loss/special.hpp"
#include "predict/row_losses.hpp"
#include "predict/t_tails.hpp"

namespace lgm {

void require_levels(const std::vector<double>& quantiles) {
  for (const double level : quantiles) {
    if (!(level >= 1e-6 && level <= 0.999999))
      refuse("a level of --quantiles is {}, but needs to be from 1e-6 to 0.999999.", level);
    if (std::ranges::count(quantiles, level) > 1) refuse_option("quantiles", "has {} twice.", level);
  }
}

RowPredictor::RowPredictor(const Model& model, const Point& point, const Schema& schema, Wanted wanted)
    : model_(model),
      point_(point),
      schema_(model.schema()),
      read_by_(schema),
      joint_(std::move(wanted.joint)),
      interval_(wanted.interval),
      has_intercept_(model.spec().intercept),
      observation_(model.observation(point)),
      evaluator_(begin_forecasts(model, point, Output::total_variance)),
      quantiles_(std::move(wanted.quantiles)),
      survival_times_(std::move(wanted.survival_times)),
      has_cdf_(wanted.has_target && schema_.target().levels.empty()),
      has_cdf_below_(has_cdf_ && (observation_.kind().is_discrete() || observation_.kind().has_atoms() ||
                                  model.spec().data.is_censored())),
      has_trials_(model.spec().has_formula() && !model.spec().data.trials.empty()) {
  if (model.spec().is_categorical() && !quantiles_.empty())
    refuse_option("quantiles", "needs a target with an order, and these classes have none.");
  if (schema_.target().has_classes() && !survival_times_.empty())
    refuse_option("survival-at", "needs a target that is a number, and not a class.");
  if (!model.spec().is_categorical()) names_ = {"mean", "sd", "latent_mean", "latent_sd"};
  for (const ParameterFunction& each : observation_.functions())
    names_.insert(names_.end(), {each.name + ":latent_mean", each.name + ":latent_sd"});
  require_levels(quantiles_);

  const auto part = [&](std::optional<std::string> only) {
    return as_glm(model)->begin({.output = Output::total_variance}, model.latent_point(point),
                                {wanted.groups, std::move(only)});
  };
  if (wanted.groups != Groups::fitted) evaluator_ = part({});
  // Rounding averages out in a sum over rows, but not in one row's prediction.
  constexpr double kFinerForOneRow = 1e-2;
  if (wanted.allows_single) evaluator_->try_single(kFinerForOneRow * observation_.resolution());
  for (const double level : quantiles_) names_.push_back(fmt::format("q{}", level));
  for (const double time : survival_times_) {
    if (std::ranges::count(survival_times_, time) > 1) refuse_option("survival-at", "has {} twice.", time);
    names_.push_back(fmt::format("survival_{}", time));
  }
  if (observation_.kind().support == Support::classes) names_.emplace_back("likeliest");
  for (const std::string& label : schema_.target().levels) names_.push_back("p_" + label);
  if (has_trials_) names_.emplace_back("trials");
  if (wanted.has_target) names_.insert(names_.end(), {"log_density", "observed"});
  if (has_cdf_) names_.emplace_back("cdf");
  if (has_cdf_below_) names_.emplace_back("cdf_below");
  if (interval_ && observation_.has_several_functions())
    refuse_option("interval", "needs a model of one latent function. Use --draws.");
  if (interval_) names_.insert(names_.end(), {"mean_lower", "mean_upper"});
  has_t_tails_ = needs_t_tails(model) && (has_cdf_ || !quantiles_.empty() || !survival_times_.empty());
  groups_ = wanted.groups;
  if ((interval_ || has_t_tails_) && as_glm(model) != nullptr)
    form_ = model.latent().linear_form(model.latent_point(point), {groups_});
  if (!wanted.by_term) return;
  const LinearPredictor& predictor = as_glm(model)->predictor();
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
  for (Index t = 0, c = std::ssize(names_) - 2 * std::ssize(panels); t < std::ssize(panels); ++t, c += 2) {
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

void RowPredictor::write_row(const Forecast& forecast, bool has_target, double dof, Index row, Matrix& out) const {
  const Warp& warp = observation_.warp();
  const LikelihoodKind& kind = observation_.kind();
  Index c = 0;
  const auto put = [&](double value) { out(row, c++) = value; };
  std::optional<Predictive> known;
  const auto distribution = [&]() -> const Predictive& {
    return known ? *known : known.emplace(forecast.distribution());
  };
  const auto cdf = [&](double z) -> double {
    if (std::isinf(z)) return z > 0 ? 1 : 0;
    return std::isfinite(dof) ? student_cdf(dof, (z - distribution().mean) / forecast.spread) : distribution().cdf(z);
  };
  for (Index k = -1; forecast.distribution && k <= std::ssize(observation_.functions()); ++k) {
    put((k < 0 ? forecast.target : forecast.functions[k]).mean);
    put((k < 0 ? forecast.target : forecast.functions[k]).sd);
  }
  for (const double level : quantiles_)
    put(warp.inverse(std::isfinite(dof) ? distribution().mean + forecast.spread * student_quantile(dof, level)
                                        : distribution().quantile(level)));
  for (const double time : survival_times_) {
    const double z = kind.is_discrete() ? std::floor(time) : warp.forward(time).z;
    put(std::isnan(z) ? 1 : std::max(1 - cdf(z), 0.0));  // Under a logarithm, a time can be below every target.
  }
  if (kind.support == Support::classes) put(forecast.likeliest());
  std::for_each(forecast.probabilities.begin(), forecast.probabilities.end(), put);
  if (has_trials_) put(distribution().trials);
  if (!has_target) return;
  put(forecast.log_density);
  put(forecast.observed);
  if (has_cdf_) put(cdf(forecast.upper));
  if (!has_cdf_below_) return;
  if (distribution().has_step_at(forecast.lower)) return put(distribution().cdf_below(forecast.lower));
  put(forecast.lower == forecast.upper ? out(row, c - 1) : cdf(forecast.lower));
}

/// The mean response increases with f, so its quantiles are those of f, transformed.
void RowPredictor::add_interval(const Rows& rows, Index first_row, Forecaster& forecaster, Matrix& out) const {
  const Marginals latent = forecaster.marginals();
  const Vector dof = form_ ? degrees_of_freedom(model_, point_, *form_, {groups_}, rows, Vector::Zero(rows.count()))
                           : Vector::Constant(rows.count(), kInfinity);
  const Vector reach = dof.unaryExpr([&](double each) { return interval_reach(interval_.value(), each); })
                           .cwiseProduct((latent.variance + latent.conditional).cwiseSqrt());
  Index c = std::ssize(names_) - 2 * std::ssize(terms_) - 2;
  for (const double side : {-1, 1}) {
    forecaster.each_row_at(rows, latent.mean + side * reach, [&](Index i, const Forecast& forecast) {
      if (!std::isnan(out(first_row + i, 2))) out(first_row + i, c) = forecast.target.mean;
    });
    ++c;
  }
}

Matrix RowPredictor::predict(Shard shard, int threads) const {
  Matrix out = Matrix::Constant(shard.local_rows(), width(), kNaN);
  const Gaps gaps = fill_gaps(read_by_, shard.held);
  parallel_for(threads, shard.end_block - shard.first_block, [&](int /*thread*/) -> ItemTask {
    std::vector<std::shared_ptr<Panel>> panels;
    for (const auto& term : terms_) panels.push_back(term->make_panel());
    return [&, panels, forecaster = std::make_shared<Forecaster>(observation_, schema_, *evaluator_)](Index item) {
      const Rows rows = shard.block(shard.first_block + item);
      const Index first = item * shard.blocks.block_rows;
      const Vector dof = has_t_tails_ ? target_dof(model_, point_, form_.value(), {groups_}, rows, *forecaster)
                                      : Vector::Constant(rows.count(), kInfinity);
      forecaster->each_row(rows, [&](Index i, const Forecast& forecast) {
        if (!gaps.input[first + i]) write_row(forecast, !gaps.target[first + i], dof[i], first + i, out);
      });
      if (interval_) add_interval(rows, first, *forecaster, out);
      add_terms(rows, first, panels, out);
      if (joint_)
        out.block(first, std::ssize(names_), rows.count(), joint_->width()) =
            joint_->predict(rows, [&](Index i) { return gaps.input[first + i]; });
    };
  });
  return out;
}

}  // namespace lgm
