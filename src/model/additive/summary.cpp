#include "model/additive/summary.hpp"

#include <fmt/ranges.h>

#include "loss/special.hpp"
#include "model/glm/design.hpp"

namespace lgm {
namespace {

/// An estimate whose standard error is beyond this, on the scale of its interval, is not determined by the data.
constexpr double kLargestUsefulError = 10;

/// The scale on which a component's interval is symmetric.
double unbounded(const Component& component) {
  if (component.kind == Component::Kind::correlation)
    return std::atanh(std::clamp(component.value, -1 + 1e-15, 1 - 1e-15));
  if (component.kind == Component::Kind::power) return std::log((component.value - 1) / (2 - component.value));
  return std::log(component.value / (component.kind == Component::Kind::share ? 1 - component.value : 1));
}

double bounded(Component::Kind kind, double value) {
  if (kind == Component::Kind::correlation) return std::tanh(value);
  if (kind == Component::Kind::power) return 1 + 1 / (1 + std::exp(-value));
  return kind == Component::Kind::share ? 1 / (1 + std::exp(-value)) : std::exp(value);
}

/// The components of the terms and then those of the likelihood, each with its number of groups.
std::vector<std::pair<Component, Index>> components_at(const Model& model, const Vector& theta) {
  const Observation observation = model.observation({.theta = theta});
  const Vector own = model.latent_point({.theta = theta}).theta;
  std::vector<std::pair<Component, Index>> all;
  for (const PlacedTerm* each : as_additive(model)->predictor().in_formula_order()) {
    for (Component& component : each->term->components(each->theta.of(entries(own)),
                                                       each->function == 0 ? observation.warp().latent(0, 1).sd : 1)) {
      component.name.insert(0, each->prefix);
      all.emplace_back(std::move(component), each->term->groups());
    }
  }
  for (const auto& [name, value] : observation.hyperparameters()) {
    using Range = LikelihoodParameter::Range;
    const std::vector<LikelihoodParameter>& declared = observation.kind().parameters;
    const auto parameter = std::ranges::find(declared, name, &LikelihoodParameter::name);
    if (name == "noise_variance") {
      all.push_back({{"residual_sd", std::sqrt(value)}, 0});
    } else if (parameter != declared.end()) {
      const Component::Kind bounded_kind =
          parameter->range == Range::power ? Component::Kind::power : Component::Kind::share;
      all.push_back({{name, value, parameter->range == Range::positive ? Component::Kind::length : bounded_kind}, 0});
    }
  }
  return all;
}

std::string few_of(const Strings& names) {
  constexpr std::size_t kMostListed = 8;
  return fmt::format("{}{}", fmt::join(std::span(names).first(std::min(names.size(), kMostListed)), ", "),
                     names.size() > kMostListed ? fmt::format(" and {} more", names.size() - kMostListed) : "");
}

}  // namespace

/// A component with what the delta method says of it on its unbounded scale.
struct AdditiveSummary::Linearized {
  Component component;
  Index groups;
  double error = kNaN;
  double drift = 0;  ///< It is 1 or -1 if the optimum is at the upper or the lower end of the component's range.
};

AdditiveSummary::AdditiveSummary(const Model& model, const Point& point, bool has_intervals,
                                 std::optional<FitMoments> moments)
    : model_(model),
      predictor_(as_additive(model)->predictor()),
      theta_(point.theta),
      has_intervals_(has_intervals),
      target_(model.observation(point).warp().latent(0, 1)),
      weights_(as_additive(model)->weights(model.latent_point(point))),
      moments_(moments ? std::move(*moments) : as_additive(model)->moments(model.latent_point(point))),
      fixed_(fixed_effects()) {}

std::vector<TermEffects> AdditiveSummary::effects() const {
  std::vector<TermEffects> all;
  for (const PlacedTerm* each : predictor_.in_formula_order()) {
    if (each->fixed() != nullptr) continue;
    const Matrix map = unit(*each) * each->term->to_units();
    const auto by_level = [&](const Vector& values) -> Matrix {
      return values.segment(each->weights.first, each->weights.size)
          .reshaped(map.rows(), each->weights.size / map.rows());
    };
    all.push_back({each, each->term->weight_labels(), map.lazyProduct(by_level(weights_)).transpose(),
                   unit(*each) * by_level(moments_.sds).transpose()});
  }
  return all;
}

std::vector<CoefficientSummary> AdditiveSummary::coefficients(bool levels) const {
  const bool has_formula = model_.spec().has_formula();
  std::vector<CoefficientSummary> all;
  const auto add = [&](std::string name, double mean, double sd, const std::string& term, Term::Kind kind, double dof) {
    const double reach = has_intervals_ ? sd * (std::isfinite(dof) ? student_quantile(dof, 0.975) : kNormal975) : kNaN;
    all.push_back({std::move(name), mean, sd, mean - reach, mean + reach, term, name_of(kind), dof});
  };
  for (const CoefficientSummary& each : fixed_.rows)
    add(each.name, each.mean, each.sd, each.term, Term::Kind::fixed, has_formula ? each.dof : kInfinity);
  if (has_formula && !levels) return all;
  for (const PlacedTerm* each : predictor_.fixed_terms()) {
    const FixedTerm& fixed = *each->fixed();
    const Strings names = fixed.weight_labels().levels;
    for (Index j = fixed.reported(), first = each->weights.first; j < fixed.size(); ++j)
      add(each->prefix + names[j], unit(*each) * weights_[first + j], unit(*each) * moments_.sds[first + j],
          each->prefix + fixed.term_of(j), Term::Kind::smooth, kInfinity);
  }
  for (const auto& [placed, labels, mean, sd] : effects()) {
    for (Index level = 0; level < mean.rows(); ++level) {
      for (Index j = 0; j < mean.cols(); ++j) {
        add(placed->prefix + labels.effects[j] + (labels.effects[j].empty() ? "" : ":") + labels.levels[level],
            mean(level, j), sd(level, j), placed->label(), placed->term->kind(), kInfinity);
        all.back().level = labels.levels[level];
        all.back().effect = labels.effects[j].empty() ? "(intercept)" : labels.effects[j];
      }
    }
  }
  if (has_formula || predictor_.repeats_terms() || likelihood_of(model_.spec()).is_coupled) return all;
  // They come in the order of a dense GLM's, in which fixed and random categories follow the columns.
  std::map<std::string, Index> places;
  for (const Design::Category& category : Design(model_.spec(), model_.schema()).categories) {
    const std::string& name = model_.schema().columns[category.column].name;
    places[category.random ? "(1 | " + name + ")" : name] = 1 + category.column;
  }
  std::ranges::stable_sort(all, {}, [&](const CoefficientSummary& each) { return places[each.term]; });
  return all;
}

std::vector<AdditiveSummary::Linearized> AdditiveSummary::linearized() const {
  constexpr double kShift = 1e-3;
  constexpr double kLeastDrift = 0.3;
  std::vector<Linearized> all;
  for (auto& [component, groups] : components_at(model_, theta_)) all.push_back({std::move(component), groups});
  if (moments_.theta_covariance.size() == 0) return all;
  Matrix slopes(theta_.size(), all.size());
  for (Index k = 0; k < theta_.size(); ++k) {
    const auto above = components_at(model_, theta_ + kShift * Vector::Unit(theta_.size(), k));
    const auto below = components_at(model_, theta_ - kShift * Vector::Unit(theta_.size(), k));
    for (Index j = 0; j < slopes.cols(); ++j)
      slopes(k, j) = (unbounded(above[j].first) - unbounded(below[j].first)) / (2 * kShift);
  }
  for (Index j = 0; j < slopes.cols(); ++j) {
    const double variance = slopes.col(j).dot(moments_.theta_covariance * slopes.col(j));
    const double drift = slopes.col(j).dot(moments_.theta_drift);
    if (variance > 0) all[j].error = std::sqrt(variance);
    if (std::abs(drift) > kLeastDrift) all[j].drift = std::copysign(1.0, drift);
  }
  return all;
}

std::vector<VarianceComponent> AdditiveSummary::components() const {
  std::vector<VarianceComponent> all;
  for (const auto& [component, groups, error, drift] : linearized()) {
    if (component.kind == Component::Kind::roughness) continue;
    VarianceComponent& out =
        all.emplace_back(VarianceComponent{.name = component.name, .estimate = component.value, .groups = groups});
    if (drift != 0) {
      (drift < 0 ? out.lower_95 : out.upper_95) = bounded(component.kind, drift * kInfinity);
    } else if (error < kLargestUsefulError) {
      out.lower_95 = bounded(component.kind, unbounded(component) - kNormal975 * error);
      out.upper_95 = bounded(component.kind, unbounded(component) + kNormal975 * error);
    }
  }
  return all;
}

std::vector<SmoothSummary> AdditiveSummary::smooths() const {
  const std::vector<const PlacedTerm*> fixed_terms = predictor_.fixed_terms();
  std::vector<std::pair<Index, SmoothSummary>> found;
  Index next = 0;
  for (const PlacedTerm& term : predictor_.terms()) {
    const FixedTerm& fixed = *fixed_terms[term.function]->fixed();
    const Strings names = fixed.weight_labels().levels;
    for (const std::string& curve : term->curve_labels()) {
      double dof = moments_.curve_dof[next++];
      for (Index j = fixed.reported(); j < fixed.size(); ++j) dof += names[j].starts_with(curve + ".free") ? 1 : 0;
      if (term->kind() == Term::Kind::smooth) found.push_back({term.position, {term.prefix + curve, dof}});
    }
  }
  std::ranges::stable_sort(found, {}, [](const auto& each) { return each.first; });
  std::vector<SmoothSummary> all;
  all.reserve(found.size());
  for (auto& each : found) all.push_back(std::move(each.second));
  return all;
}

Strings AdditiveSummary::aliased() const {
  Strings all;
  for (const PlacedTerm* each : predictor_.fixed_terms()) {
    if (predictor_.repeats_terms()) return each->fixed()->aliased();
    for (const std::string& name : each->fixed()->aliased()) all.push_back(each->prefix + name);
  }
  return all;
}

/// Three or more effects can be linearly dependent although no sd is 0 and no two are perfectly correlated.
Strings AdditiveSummary::rank_deficient() const {
  Strings all;
  if (moments_.theta_drift.size() == 0) return all;
  const Vector drift = model_.latent_point({.theta = moments_.theta_drift}).theta;
  for (const PlacedTerm* each : predictor_.in_formula_order()) {
    const bool is_at_boundary = !as_vector(each->theta.of(entries(drift))).isZero(0);
    if (each->term->kind() == Term::Kind::random && each->term->to_units().rows() > 2 && is_at_boundary)
      all.push_back(fmt::format("the covariance of {} is not of full rank", each->label()));
  }
  return all;
}

Strings AdditiveSummary::warnings() const {
  constexpr double kSeparatedShare = 0.04;  // It is the share of a wide prior's sd that the data have left.
  constexpr double kUnfittedShare = 0.999;  // Before the first iteration, q is still the prior.
  Strings separated;
  for (const PlacedTerm* each : predictor_.fixed_terms()) {
    const FixedTerm& fixed = *each->fixed();
    const Strings names = fixed.weight_labels().levels;
    for (Index j = 0; likelihood_of(model_.spec()).is_discrete() && j < fixed.size(); ++j) {
      const double share = std::sqrt(moments_.variances[each->weights.first + j]) / fixed.wide_sd(j);
      if (share > kSeparatedShare && share < kUnfittedShare) separated.push_back(each->prefix + names[j]);
    }
  }
  Strings singular;
  Strings unidentified;
  for (const auto& [component, groups, error, drift] : linearized()) {
    if (component.kind == Component::Kind::roughness) continue;
    const double end = bounded(component.kind, drift * kInfinity);
    if (drift != 0)
      singular.push_back(
          fmt::format("{} tends to {}", component.name, std::isinf(end) ? "infinity" : fmt::to_string(end)));
    if (drift == 0 && error >= kLargestUsefulError) unidentified.push_back(component.name);
  }
  std::ranges::move(rank_deficient(), std::back_inserter(singular));
  Strings all;
  if (!moments_.is_known()) all.emplace_back("the run was stopped before its sds were computed. A resume gives them.");
  if (const std::string shrunk = prior_warning(); !shrunk.empty()) all.push_back(shrunk);
  if (const Strings left_out = aliased(); !left_out.empty())
    all.push_back(fmt::format(
        "these columns are aliased, that is, combinations of earlier ones, and were left out: {}.", few_of(left_out)));
  if (!separated.empty()) {
    all.push_back(
        fmt::format("the data are separated: some rows are predicted perfectly, so only the prior keeps these "
                    "coefficients finite: {}.\n"
                    "Merge rare levels, or give a narrower prior, such as --prior-sd 2.5.",
                    few_of(separated)));
  }
  if (!singular.empty())
    all.push_back(
        fmt::format("the fit is singular, or at a boundary: {}. A simpler model fits as well.", few_of(singular)));
  if (!unidentified.empty())
    all.push_back(fmt::format(
        "the data do not identify {}. A fixed effect, another term or the noise explains the same variation.",
        few_of(unidentified)));
  return all;
}

/// A wide prior has the density 1 / (sd sqrt(2 pi)), where the flat one of REML has 1 in the data's own units.
double AdditiveSummary::to_restricted_likelihood() const {
  const FixedTerm& fixed = predictor_.fixed();
  double sum = 0;
  for (Index j = 0; j < fixed.size(); ++j) {
    if (fixed.wide_sd(j) == 0) return kNaN;
    sum += std::log(target_.sd * fixed.wide_sd(j) / fixed.scale_of(j)) + kLogTwoPi / 2;
  }
  return sum;
}

}  // namespace lgm
