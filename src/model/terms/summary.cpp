#include "model/terms/summary.hpp"

#include <fmt/ranges.h>

#include <map>
#include "core/linalg.hpp"
#include "loss/special.hpp"
#include "model/infer.hpp"
#include "model/terms/components.hpp"
#include "model/terms/whitening.hpp"

namespace lgm {
namespace {

/// An estimate whose standard error is beyond this, on the scale of its interval, is not determined by the data.
constexpr double kLargestUsefulError = 10;

/// The ends of the interval of a log sd, from its estimate. With n = 1 / (2 error^2) values of its own, F would rise by
/// n (d + (e^-2d - 1) / 2) at the distance d.
std::pair<double, double> reach_of_log_sd(double error) {
  const double rise = square(interval_reach(0.95, kInfinity) * error);
  const auto excess = [rise](double d) { return d + std::expm1(-2 * d) / 2 - rise; };
  return {-find_crossing([&](double d) { return d > 0 ? excess(-d) : -rise; }, error, error),
          find_crossing([&](double d) { return d > 0 ? excess(d) : -rise; }, error, error)};
}

std::string few_of(const Strings& names) {
  constexpr std::size_t kMostListed = 8;
  return fmt::format("{}{}", fmt::join(std::span(names).first(std::min(names.size(), kMostListed)), ", "),
                     names.size() > kMostListed ? fmt::format(" and {} more", names.size() - kMostListed) : "");
}

}  // namespace

/// A component with what the delta method says of it on its unbounded scale.
struct GlmSummary::Linearized {
  Component component;
  Index groups;
  double error = kNaN;
  double drift = 0;    ///< 1 or -1 if the optimum is at the upper or the lower end of the component's range.
  Vector slopes = {};  ///< In theta.
};

GlmSummary::GlmSummary(const Model& model, const Point& point, const Record& structure, bool has_intervals)
    : model_(model),
      predictor_(as_glm(model)->predictor()),
      point_(point),
      has_intervals_(has_intervals),
      target_(model.observation(point).warp().latent(0, 1)),
      weights_(predictor_.with_prior_mean(as_glm(model)->deviations(model.latent_point(point)))),
      moments_(as_glm(model)->moments(model.latent_point(point), structure)),
      fixed_(fixed_table()) {}

std::vector<TermEffects> GlmSummary::effects() const {
  std::vector<TermEffects> all;
  for (const PlacedTerm* each : predictor_.in_formula_order()) {
    if (each->fixed) continue;
    const Matrix map = unit(*each) * each->to_units;
    const auto [first, size] = each->weights;
    const auto by_level = [effects = map.rows()](const Vector& own) -> Matrix {
      return own.reshaped(effects, Eigen::AutoSize);
    };
    Matrix variances = (unit(*each) * by_level(moments_.sds_of(*each))).cwiseAbs2();
    for (const auto& direction : moments_.spread.rowwise())
      variances += map.lazyProduct(by_level(direction.segment(first, size))).cwiseAbs2();
    WeightLabels labels = each->labels();
    std::vector<Index> shown;
    std::vector<Index> firsts;
    for (Index level = 0; level < std::ssize(labels.levels); ++level) {
      if (!labels.levels[level].empty()) firsts.push_back(first + shown.emplace_back(level) * map.rows());
    }
    std::erase(labels.levels, "");
    const Matrix means = map.lazyProduct(by_level(weights_.segment(first, size)));
    all.push_back({each, std::move(labels), means(Eigen::indexing::all, shown).transpose(),
                   variances(Eigen::indexing::all, shown).cwiseSqrt().transpose(), std::move(firsts)});
  }
  return all;
}

std::vector<TermDescription> GlmSummary::descriptions() const {
  const Vector theta = model_.latent_point({.theta = moments_.estimates.value_or(point_.theta)}).theta;
  std::vector<TermDescription> all;
  for (const PlacedTerm* each : predictor_.in_formula_order()) {
    if (each->describe) all.push_back({each->prefix + each->label, each->describe(each->theta.of(entries(theta)))});
  }
  return all;
}

std::vector<CoefficientSummary> GlmSummary::coefficients(bool levels) const {
  const bool has_formula = model_.spec().has_formula();
  std::vector<CoefficientSummary> all = fixed_.rows;
  const auto add = [&](const PlacedTerm& term, Index weight, const std::string& name, double mean, double sd,
                       const std::string& label) {
    all.push_back({term.prefix + name, mean, sd, kNaN, kNaN, term.prefix + label,
                   name_of(term.fixed ? Term::Kind::smooth : term.kind),
                   moments_.effect_dof ? (*moments_.effect_dof)[weight] : kInfinity, weight});
  };
  for (const PlacedTerm& term : predictor_.fixed_terms().first(levels ? predictor_.functions() : 0)) {
    const Strings names = term.fixed->names();
    const Strings labels = term.fixed->term_labels();
    const Vector sds = moments_.sds_of(term);
    for (Index j = 0, at = term.weights.first; j < term.weights.size; ++j, ++at) {
      if (!term.fixed->is_reported(j))
        add(term, at, names[j], unit(term) * weights_[at], unit(term) * sds[j], labels[j]);
    }
  }
  for (const auto& [placed, labels, mean, sd, firsts] :
       levels || !has_formula ? effects() : std::vector<TermEffects>()) {
    for (Index level = 0; level < mean.rows(); ++level) {
      for (Index j = 0; j < mean.cols(); ++j) {
        add(*placed, firsts[level] + j,
            labels.effects[j] + (labels.effects[j].empty() ? "" : ":") + labels.levels[level], mean(level, j),
            sd(level, j), placed->label);
        all.back().level = labels.levels[level];
        all.back().effect = labels.effects[j].empty() ? "(intercept)" : labels.effects[j];
      }
    }
  }
  const double normal_reach = interval_reach(has_intervals_ ? 0.95 : kNaN, kInfinity);
  for (CoefficientSummary& each : all) {
    if (!has_intervals_) each.dof = kInfinity;
    const double reach = each.sd * (std::isfinite(each.dof) ? interval_reach(0.95, each.dof) : normal_reach);
    std::tie(each.lower_95, each.upper_95) = std::pair(each.mean - reach, each.mean + reach);
  }
  if (has_formula || all.size() == fixed_.rows.size() || predictor_.repeats_terms() ||
      likelihood_of(model_.spec()).is_coupled)
    return all;
  // Without a formula, fixed and random categories follow the order of their columns.
  std::map<std::string, Index> places;
  for (const Index c : model_.schema().features()) {
    const Column& column = model_.schema().columns[c];
    if (column.has_levels()) places[column.random ? "(1 | " + column.name + ")" : column.name] = 1 + c;
  }
  std::ranges::stable_sort(all, {}, [&](const CoefficientSummary& each) { return places[each.term]; });
  return all;
}

/// Without a formula, the levels of a dense q count among the coefficients.
Matrix GlmSummary::covariance(const std::vector<CoefficientSummary>& rows) const {
  const Spec& spec = model_.spec();
  if (spec.has_formula() || rows.size() == fixed_.rows.size()) return fixed_.covariance;
  if (as_glm(model_)->is_sparse() || fixed_.covariance.size() == 0 || likelihood_of(spec).is_coupled ||
      spec.is_categorical()) {
    const bool is_fixed_first =
        std::ranges::is_partitioned(rows, [](const CoefficientSummary& each) { return each.level.empty(); });
    return is_fixed_first ? fixed_.covariance : Matrix();
  }
  const Point own = model_.latent_point(point_);
  Matrix root = Whitening::of(predictor_, own.theta).weight_factor(own);
  root.conservativeResize(Eigen::NoChange, root.cols() + moments_.spread.rows());
  if (moments_.spread.size() > 0) root.rightCols(moments_.spread.rows()) = moments_.spread.transpose();
  root = target_.sd * predictor_.coefficients(root);
  std::vector<Index> weights(rows.size());
  std::ranges::transform(rows, weights.begin(), &CoefficientSummary::weight);
  return outer_square(Matrix(root(weights, Eigen::indexing::all)));
}

std::vector<GlmSummary::Linearized> GlmSummary::linearized() const {
  const Vector theta = moments_.estimates.value_or(point_.theta);
  constexpr double kLeastDrift = 0.3;
  std::vector<Linearized> all;
  for (auto& [component, groups] : components_at(model_, theta)) all.push_back({std::move(component), groups});
  if (moments_.theta_covariance.size() == 0) return all;
  const Matrix slopes = component_slopes(model_, theta);
  for (Index j = 0; j < slopes.cols(); ++j) {
    const double variance = slopes.col(j).dot(moments_.theta_covariance * slopes.col(j));
    const double drift = slopes.col(j).dot(moments_.theta_drift);
    if (variance > 0) all[j].error = std::sqrt(variance);
    all[j].slopes = slopes.col(j);
    if (std::abs(drift) > kLeastDrift) all[j].drift = std::copysign(1.0, drift);
  }
  return all;
}

std::vector<VarianceComponent> GlmSummary::components() const {
  std::vector<VarianceComponent> all;
  constexpr double kLeastSlope = 0.02;
  for (Index j = -1; const auto& [component, groups, error, drift, slopes] : linearized()) {
    ++j;
    if (!component.is_estimate()) continue;
    VarianceComponent& out =
        all.emplace_back(VarianceComponent{.name = component.name, .estimate = component.value, .groups = groups});
    if (drift != 0) {
      (drift < 0 ? out.lower_95 : out.upper_95) = bounded(component.kind, drift * kInfinity);
    } else if (error < kLargestUsefulError) {
      const double reach = interval_reach(0.95, kInfinity) * error;
      const auto [below, above] =
          component.kind == Component::Kind::sd ? reach_of_log_sd(error) : std::pair(-reach, reach);
      out.lower_95 = bounded(component.kind, unbounded(component) + below);
      out.upper_95 = bounded(component.kind, unbounded(component) + above);
    }
    // The scan of a component's only entry replaces that interval. The scans of several entries can only widen it.
    const bool has_one_entry = (slopes.array().abs() > kLeastSlope).count() == 1;
    for (Index k = 0; moments_.limits && k < slopes.size(); ++k) {
      if (has_one_entry && std::abs(slopes[k]) <= kLeastSlope) continue;
      const auto at = [&, estimate = component.value](Index end) {
        const Vector theta = moments_.limits->col(2 * k + end);
        const double value = theta.hasNaN() ? kNaN : components_at(model_, theta)[j].first.value;
        if (value > 1e20 * std::abs(estimate) && estimate != 0) return kInfinity;
        return std::abs(value) < 1e-20 * std::abs(estimate) ? 0 : value;
      };
      for (Index end = 0; has_one_entry && end < 2; ++end) {
        if (!std::isnan(at(end))) ((end == 0) == (slopes[k] > 0) ? out.lower_95 : out.upper_95) = at(end);
      }
      for (Index end = 0; !has_one_entry && end < 2; ++end) {
        // An end that is not known stays so, since the scan of another entry only bounds it.
        if (std::isnan(at(end)) || (std::abs(slopes[k]) <= kLeastSlope && !(error < kLargestUsefulError))) continue;
        out.lower_95 = std::fmin(out.lower_95, std::fmin(at(end), component.value));
        out.upper_95 = std::fmax(out.upper_95, std::fmax(at(end), component.value));
      }
    }
  }
  return all;
}

std::vector<SmoothSummary> GlmSummary::smooths() const {
  std::vector<std::pair<Index, SmoothSummary>> found;
  Index next = 0;
  for (const PlacedTerm& term : predictor_.terms()) {
    const Strings names = term.free_part ? predictor_.terms()[term.function].fixed->names() : Strings();
    for (const std::string& curve : term.curves) {
      const auto free =
          std::ranges::count_if(names, [&](const std::string& name) { return name.starts_with(curve + ".free"); });
      const double dof = moments_.curve_dof[next++] + static_cast<double>(free);
      if (term.kind == Term::Kind::smooth) found.push_back({term.position, {term.prefix + curve, dof}});
    }
  }
  std::ranges::stable_sort(found, {}, [](const auto& each) { return each.first; });
  std::vector<SmoothSummary> all;
  all.reserve(found.size());
  for (auto& each : found) all.push_back(std::move(each.second));
  return all;
}

Strings GlmSummary::aliased() const {
  Strings all;
  for (const PlacedTerm& term : predictor_.fixed_terms()) {
    if (predictor_.repeats_terms()) return term.fixed->aliased();
    for (const std::string& name : term.fixed->aliased()) all.push_back(term.prefix + name);
  }
  return all;
}

/// Three or more effects can be linearly dependent although no sd is 0 and no two are perfectly correlated.
Strings GlmSummary::rank_deficient() const {
  Strings all;
  if (moments_.theta_drift.size() == 0) return all;
  const Vector drift = model_.latent_point({.theta = moments_.theta_drift}).theta;
  for (const PlacedTerm* each : predictor_.in_formula_order()) {
    const bool is_at_boundary = !as_vector(each->theta.of(entries(drift))).isZero(0);
    if (each->kind == Term::Kind::random && each->to_units.rows() > 2 && is_at_boundary)
      all.push_back(fmt::format("the covariance of {}{} is not of full rank", each->prefix, each->label));
  }
  return all;
}

Strings GlmSummary::separated() const {
  constexpr double kSeparatedShare = 0.04;  // The share of a wide prior's sd that the data have left.
  constexpr double kUnfittedShare = 0.999;  // Before the first iteration, q is still the prior.
  Strings all;
  for (const PlacedTerm& term : predictor_.fixed_terms()) {
    const Strings names = term.fixed->names();
    for (Index j = 0; j < term.weights.size; ++j) {
      const double share = std::sqrt(moments_.variances[term.weights.first + j]) / term.fixed->wide_sd(j);
      if (moments_.is_separated ? (*moments_.is_separated)[term.weights.first + j] > 0
                                : likelihood_of(model_.spec()).is_discrete() && !model_.spec().has_jeffreys_prior() &&
                                      share > kSeparatedShare && share < kUnfittedShare)
        all.push_back(term.prefix + names[j]);
    }
  }
  return all;
}

Strings GlmSummary::warnings() const {
  Strings singular;
  Strings unidentified;
  for (const auto& [component, groups, error, drift, slopes] : linearized()) {
    if (!component.is_estimate()) continue;
    const double end = bounded(component.kind, drift * kInfinity);
    if (drift != 0)
      singular.push_back(
          fmt::format("{} tends to {}", component.name,
                      std::isinf(end) ? (end > 0 ? "infinity" : "minus infinity") : fmt::to_string(end)));
    if (drift == 0 && error >= kLargestUsefulError) unidentified.push_back(component.name);
  }
  std::ranges::move(rank_deficient(), std::back_inserter(singular));
  Strings all = model_.warnings(point_);
  if (!moments_.is_known()) all.emplace_back("the run was stopped before its sds were computed. A resume gives them.");
  if (model_.spec().objective.covariance == CovarianceForm::diagonal && !predictor_.terms().back().fixed)
    all.emplace_back(
        "under --covariance diagonal, the sds of fixed effects beside other terms can be far too small. The default "
        "covariance has no such bias, and is sparse in a large model.");

  if (const Strings left_out = aliased(); !left_out.empty())
    all.push_back(fmt::format(
        "these columns are aliased, that is, combinations of earlier ones, and were left out: {}.", few_of(left_out)));
  if (const Strings names = predictor_.fixed().seen_only_at_zeros(); !names.empty())
    all.push_back(
        fmt::format("some groups of rows have only zeros, so a prior sd of {} stands in for data on these "
                    "coefficients: {}. Merge rare levels to estimate them.",
                    FixedEffects::kSdAtZeros, few_of(names)));
  if (const Strings names = separated(); !names.empty()) {
    all.push_back(
        fmt::format("the data are separated: some rows are predicted perfectly, so only the prior keeps these "
                    "coefficients finite: {}.\n"
                    "Merge rare levels, or give a narrower prior, such as --prior-sd 2.5.",
                    few_of(names)));
  }
  constexpr double kVanishedNoise = -18;  // The log of its variance, for a target whose own is 1.
  if (const std::optional<Index> weights = model_.schema().find(Role::weight);
      weights && model_.schema().columns[*weights].domain == Domain::count &&
      likelihood_of(model_.spec()).is_gaussian() && point_.theta[0] < kVanishedNoise)
    all.emplace_back(
        "--weights counts copies of a row, and a term fits those exactly, so no noise is left.\n"
        "If a larger weight means a more precise row, give --precision-weights instead.");
  if (!singular.empty())
    all.push_back(
        fmt::format("the fit is singular, or at a boundary: {}. A simpler model fits as well.", few_of(singular)));
  if (!unidentified.empty())
    all.push_back(fmt::format(
        "the data do not identify {}. A fixed effect, another term or the noise explains the same variation.",
        few_of(unidentified)));
  return all;
}

double GlmSummary::to_unit_information(double rows) const {
  const std::vector<Index> reported = predictor_.reported();
  std::vector<Index> places;
  double sum = 0;
  for (const PlacedTerm& term : predictor_.fixed_terms()) {
    for (Index j = 0, at = term.weights.first; j < term.weights.size; ++j, ++at) {
      if (term.fixed->wide_sd(j) == 0) continue;
      const Index place = std::ranges::find(reported, at) - reported.begin();
      const bool is_joint = place < moments_.fixed_covariance.cols();
      if (is_joint) places.push_back(place);
      sum += std::log(term.fixed->wide_sd(j) / std::sqrt(rows) /
                      (is_joint ? term.fixed->scale_of(j) : std::sqrt(moments_.variances[at])));
    }
  }
  return places.empty() ? sum : sum - log_abs_determinant(moments_.fixed_covariance(places, places)) / 2;
}

/// A wide prior has the density 1 / (sd sqrt(2 pi)), where the flat one of REML has 1 in the data's own units.
double GlmSummary::to_restricted_likelihood() const {
  const FixedEffects& fixed = predictor_.fixed();
  double sum = 0;
  for (Index j = 0; j < fixed.size(); ++j) {
    if (fixed.wide_sd(j) == 0) return kNaN;
    sum += std::log(target_.sd * fixed.wide_sd(j) / fixed.scale_of(j)) + kLogTwoPi / 2;
  }
  return sum;
}

}  // namespace lgm
