#include "loss/parameters.hpp"

#include <fmt/format.h>

namespace lgm {
namespace {

/// The gap between the cuts around class j. The likelihood is greatest where a class without rows has no width, or lies
/// beyond all the rows, so such gaps are held near those limits. What is learned is the model of the used classes.
ObservationParameter gap_of_class(const Column& target, Index j) {
  constexpr double kNoWidth = 1e-6;
  constexpr double kBeyondAllRows = 20;
  const auto used = static_cast<double>(target.levels.size() - target.unused_levels.size());
  ObservationParameter gap{{fmt::format("cutpoint[{}]", cut_name(target, j)), std::min(1.0, 5 / used), kNoWidth, 1e3,
                            LikelihoodParameter::Range::gap, Fixed::all}};
  const auto [lowest, highest] = used_classes(target);
  const bool is_outermost = j == lowest || j == highest;
  gap.is_fixed = is_outermost || contains(target.unused_levels, target.levels[j]);
  if (gap.is_fixed) gap.start = is_outermost ? kBeyondAllRows : kNoWidth;
  return gap;
}

}  // namespace

double variance_of_z(const Spec& spec, const Schema& schema) {
  return spec.likelihood.transform == Transform::asinh ? 1 : square(schema.target().spread());
}

Column target_column(const Spec& spec) {
  Column column{.required_by = "--likelihood " + spec.likelihood.name};
  switch (likelihood_of(spec).support) {
    case Support::binary: column.domain = spec.data.trials.empty() ? Domain::label : Domain::count; break;
    case Support::classes: column.domain = spec.is_categorical() ? Domain::classes : Domain::ranks; break;
    case Support::count:
      column.domain = likelihood_of(spec).is_truncated ? Domain::positive_count : Domain::count;
      break;
    case Support::positive: column.domain = Domain::positive; break;
    case Support::amount: column.domain = Domain::non_negative; break;
    case Support::share: column.domain = Domain::share; break;
    case Support::closed_share: column.domain = Domain::closed_share; break;
    case Support::real:
      if (spec.likelihood.transform != Transform::log && spec.likelihood.transform != Transform::log1p) break;
      column.domain = spec.likelihood.transform == Transform::log ? Domain::positive : Domain::above_minus_one;
      column.required_by = "--transform " + name_of(spec.likelihood.transform);
  }
  return column;
}

std::string cut_name(const Column& target, Index j) { return target.levels[j] + "|" + target.levels[j + 1]; }

UsedClasses used_classes(const Column& target) {
  UsedClasses used{0, std::ssize(target.levels) - 1};
  while (used.lowest < used.highest && contains(target.unused_levels, target.levels[used.lowest])) ++used.lowest;
  while (used.lowest < used.highest && contains(target.unused_levels, target.levels[used.highest])) --used.highest;
  return used;
}

/// The function of a variance is the logarithm of its sd.
std::vector<ParameterFunction> parameter_functions(const Spec& spec) {
  const LikelihoodKind& kind = likelihood_of(spec);
  std::vector<ParameterFunction> all;
  const double multiple = kind.has("noise_variance") ? 2 : 1;
  // The loss of a count levels off as its dispersion grows, where that of a density grows exponentially.
  if (!spec.likelihood.formula_scale.empty())
    all.push_back({"scale", 0, multiple, kind.is_discrete() ? 0.6 : 0.3 / multiple, kind.is_discrete() ? 0 : multiple});
  if (!spec.likelihood.formula_zero.empty()) all.push_back({"zero", std::ssize(kind.parameters) - 1, 1, 0.7, 0});
  return all;
}

Index function_count(const Spec& spec, const Schema& schema) {
  if (!spec.is_categorical()) return 1 + std::ssize(parameter_functions(spec));
  return std::ssize(schema.target().levels) - (spec.has_blocks() ? 0 : 1);
}

double power_of_precision(const LikelihoodKind& kind) { return kind.support == Support::real ? -1 : 1; }

double typical_precision_shift(const Spec& spec, const Schema& schema) {
  const std::optional<Index> column = schema.find(Role::precision);
  return column ? power_of_precision(likelihood_of(spec)) * std::log(schema.columns[*column].mean) : 0;
}

std::vector<ObservationParameter> likelihood_parameters(const Spec& spec, const Schema& schema, double noise_floor) {
  using Range = LikelihoodParameter::Range;
  const LikelihoodKind& kind = likelihood_of(spec);
  const Column& target = schema.target();
  const LikelihoodSpec& given = spec.likelihood;
  std::vector<ObservationParameter> all;
  for (const LikelihoodParameter& declared : kind.parameters) {
    ObservationParameter& each = all.emplace_back(ObservationParameter{declared});
    if (each.name == "noise_variance") {
      const double unit = variance_of_z(spec, schema);
      each.start = given.noise_variance.value_or(each.start * unit);
      each.lower = std::max(each.lower, noise_floor) * unit;
      each.upper *= unit;
    }
    // A Tweedie dispersion has units. This start gives a row with the mean target an sd of that size.
    if (each.name == "dispersion" && kind.has("power") && target.mean > 0)
      each.start = std::pow(target.mean, given.power.value_or(1.5) - 2);
    if (each.name == "dispersion") each.start = given.dispersion.value_or(each.start);
    if (each.name == "dof") each.start = given.dof.value_or(each.start);
    if (each.name == "power") each.start = given.power.value_or(each.start);
  }
  if (schema.find(Role::precision)) {
    // The first parameter is that of a row of weight 1, and the weights can be of any size.
    const double factor = std::exp(-typical_precision_shift(spec, schema));
    if (!given.noise_variance && !given.dispersion) all[0].start *= factor;
    all[0].lower *= factor;
    all[0].upper *= factor;
  }
  const Index classes = std::ssize(target.levels);
  for (Index j = 1; kind.is_ordinal() && j + 1 < classes; ++j) all.push_back(gap_of_class(target, j));
  for (Index k = 0; spec.is_categorical() && spec.has_blocks() && k < classes; ++k)
    all.push_back(
        {{fmt::format("mean[{}]", target.levels[k]), 0, -1e3, 1e3, Range::any, Fixed::mean}, false, !spec.intercept});

  // A GP's function has no mean of its own, so there the parameter is that mean.
  if (!spec.data.noise_column.empty()) all[0].is_by_row = true;
  for (const ParameterFunction& function : parameter_functions(spec))
    all[function.parameter].is_by_row = !spec.has_blocks();
  for (ObservationParameter& each : all) {
    each.is_fixed = each.is_fixed || each.is_by_row || spec.is_fixed(each.part);
    each.usual = each.unbounded(each.start);
    if (each.is_by_row) each.start = each.name == "noise_variance" ? 1 / square(target.scale) : each.bounded(0);
  }
  return all;
}

}  // namespace lgm
