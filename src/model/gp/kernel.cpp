#include "model/gp/kernel.hpp"

#include <cmath>
#include <set>

#include "core/error.hpp"
#include "model/gp/periodogram.hpp"

namespace lgm {
namespace {

std::vector<Inputs::Feature> features_of(const KernelExpression::Leaf& leaf, const Inputs& inputs) {
  std::vector<Inputs::Feature> chosen = leaf.columns.empty() ? inputs.features() : std::vector<Inputs::Feature>();
  for (const std::string& name : leaf.columns) {
    const auto found =
        std::ranges::find_if(inputs.features(), [&](const auto& each) { return each.column->name == name; });
    if (found == inputs.features().end()) refuse_option("kernel", "names '{}', which is not a feature.", name);
    chosen.push_back(*found);
  }
  for (const Inputs::Feature& feature : chosen) {
    if (feature.column->has_levels() && leaf.kind->embedding == Embedding::circular) {
      refuse("--kernel: periodic needs numeric columns, but '{}' holds categories.", feature.column->name);
    }
  }
  return chosen;
}

void apply_setting(const KernelExpression::Setting& setting, double unit, Kernel::Parameter& parameter) {
  using Relation = KernelExpression::Setting::Relation;
  const double value = setting.value / unit;
  if (setting.relation == Relation::at_least) parameter.least = value;
  if (setting.relation == Relation::at_most) parameter.most = value;
  if (setting.relation == Relation::equals) parameter.is_fixed = true;
  if (setting.relation == Relation::equals || setting.relation == Relation::starts_at) parameter.start = value;
  const double least = parameter.least.value_or(0);
  const double start = parameter.start.value_or(least);
  if (start < least || start > parameter.most.value_or(kInfinity))
    refuse_option("kernel", "gives a {} bounds that exclude each other, or its start.", setting.parameter);
}

/// Applies a setting of factor `f` to each parameter that it concerns.
void apply_setting(const KernelExpression::Setting& setting, Index f, const Inputs& inputs, Kernel& kernel) {
  if (setting.parameter == "variance") {
    for (std::size_t t = 0; t < kernel.terms.size(); ++t) {
      if (contains(kernel.terms[t], f)) apply_setting(setting, square(inputs.target_scale()), kernel.layout[t]);
    }
    return;
  }
  const Kernel::Factor& factor = kernel.factors[f];
  const bool is_period = setting.parameter == "period";
  if (!is_period && factor.shares_lengthscale && !setting.column.empty())
    refuse_option("kernel", "shares a lengthscale between columns, so '{}' has none of its own.", setting.column);
  bool is_found = false;
  for (Index k = 0; k < std::ssize(factor.features); ++k) {
    const Column& column = *factor.features[k].column;
    if (!setting.column.empty() && setting.column != column.name) continue;
    is_found = true;
    const bool has_units = is_period || !(factor.is_periodic() || factor.shares_lengthscale);
    apply_setting(setting, has_units ? column.scale : 1,
                  kernel.layout[is_period ? factor.period(k) : factor.lengthscale(k)]);
  }
  if (!is_found)
    refuse_option("kernel", "sets a {} of '{}', which is no column of that part.", setting.parameter, setting.column);
}

bool is_like(const Kernel::Factor& a, const Kernel::Factor& b) {
  return a.kind == b.kind &&
         std::ranges::equal(a.features, b.features, {}, &Inputs::Feature::index, &Inputs::Feature::index);
}

}  // namespace

Kernel::Kernel(const std::string& text, const Inputs& inputs) {
  const KernelExpression expression(text);
  terms = expression.terms;
  layout.assign(terms.size(), {Parameter::Kind::variance});
  for (const KernelExpression::Leaf& leaf : expression.leaves) {
    const Factor& factor =
        factors.emplace_back(Factor{leaf.kind, features_of(leaf, inputs), std::ssize(layout), leaf.shares_lengthscale});
    for (Index k = 0; k < factor.lengthscales(); ++k)
      layout.push_back({Parameter::Kind::lengthscale, factor.is_periodic() ? 1 : factor.features[k].column->spread()});
    for (Index k = 0; factor.is_periodic() && k < std::ssize(factor.features); ++k)
      layout.push_back({Parameter::Kind::period, factor.features[k].column->spread()});
    for (const KernelExpression::Setting& setting : leaf.settings)
      apply_setting(setting, std::ssize(factors) - 1, inputs, *this);
  }
  size = std::ssize(layout);
}

void Kernel::require_all_used(const Inputs& inputs) const {
  std::set<Index> used;
  for (const Factor& factor : factors) {
    for (const Inputs::Feature& feature : factor.features) used.insert(feature.index);
  }
  for (const Inputs::Feature& feature : inputs.features()) {
    if (!used.contains(feature.index))
      refuse("'{}' is a feature, but no part of --kernel uses it.", feature.column->name);
  }
}

/// Like factors start apart, since from equal starts they would get equal gradients for ever.
Vector Kernel::start(const Spec& spec, double unit, const Matrix& x, const Vector& y) const {
  constexpr double kApart = 4;
  Vector values(size);
  const double variance = spec.gp.kernel_variance.value_or(unit);
  values.head(std::ssize(terms)).setConstant(variance / static_cast<double>(terms.size()));
  Vector residual = y;
  for (const Factor& factor : factors) {
    const auto earlier =
        std::count_if(factors.data(), &factor, [&](const Factor& each) { return is_like(each, factor); });
    // Typical inputs then start about one lengthscale apart, however many columns there are.
    const double reach = std::sqrt(static_cast<double>(factor.features.size()));
    const double apart = factor.is_periodic() ? 1 : std::pow(kApart, -static_cast<double>(earlier % 4));
    for (Index j = factor.first; j < factor.first + factor.lengthscales(); ++j)
      values[j] = apart * spec.gp.lengthscale.value_or(reach * layout[j].spread);
    for (Index k = 0; factor.is_periodic() && k < std::ssize(factor.features); ++k) {
      const Vector column = x.col(factor.features[k].first);
      const std::optional<double> given = layout[factor.period(k)].start;
      values[factor.period(k)] = given ? *given : strongest_period(column, residual);
      residual = without_period(column, std::move(residual), values[factor.period(k)]);
    }
  }
  for (Index j = 0; j < size; ++j) {
    const Parameter& given = layout[j];
    values[j] = std::clamp(given.start.value_or(values[j]), given.least.value_or(0), given.most.value_or(kInfinity));
  }
  return values.array().log();
}

ParameterBounds Kernel::bounds(ConstSpan parameters, double unit, bool is_wide) const {
  ParameterBounds bounds{Vector(size), Vector(size), Vector::Ones(size)};
  for (Index j = 0; j < size; ++j) {
    const Parameter& each = layout[j];
    const double typical = each.kind == Parameter::Kind::variance ? unit : each.spread;
    const double least = (each.kind == Parameter::Kind::lengthscale ? 1e-4 : 1e-6) * typical;
    const double most = (is_wide ? 1e8 : 1e4) * typical;
    bounds.lower[j] = std::log(each.least.value_or(std::min(least, each.most.value_or(least))));
    bounds.upper[j] = std::log(each.most.value_or(std::max(most, each.least.value_or(most))));
    // A period's scale is a change that shifts the phase by about a radian across the data.
    if (each.kind == Parameter::Kind::period)
      bounds.scale[j] = std::min(1.0, 0.1 / (each.spread / std::exp(parameters[j])));
    if (each.is_fixed) bounds.scale[j] = 0;
  }
  return bounds;
}

std::vector<Vector> Kernel::revivals(ConstSpan parameters, double unit) const {
  constexpr double kOffVariance = 1e-3;
  constexpr double kOnVariance = 0.1;
  constexpr double kOffLengthscale = 5;  // In multiples of the lengthscale at which a column is switched on again.
  std::vector<Vector> all;
  const auto add = [&](Index j, double value) { all.emplace_back(as_vector(parameters))[j] = std::log(value); };
  for (Index t = 0; t < std::ssize(terms); ++t) {
    if (std::exp(parameters[t]) < kOffVariance * unit) add(t, kOnVariance * unit);
  }
  for (const Factor& factor : factors) {
    const Index end = factor.first + factor.lengthscales();
    const auto relative = [&](Index j) { return std::exp(parameters[j]) / layout[j].spread; };
    double shortest = kInfinity;
    for (Index j = factor.first; j < end; ++j) shortest = std::min(shortest, relative(j));
    const double on = std::clamp(2 * shortest, 1.0, 20.0);
    for (Index j = factor.first; j < end; ++j) {
      if (relative(j) > kOffLengthscale * on) add(j, on * layout[j].spread);
    }
  }
  return all;
}

Vector Kernel::resolution(ConstSpan parameters, const Inputs& inputs) const {
  Vector shortest = inputs.spreads();
  for (const Factor& factor : factors) {
    for (Index k = 0; factor.kind->is_stationary() && k < std::ssize(factor.features); ++k) {
      double distance = std::exp(parameters[factor.lengthscale(k)]);
      if (factor.is_periodic()) distance = std::min(distance, 1.0) * std::exp(parameters[factor.period(k)]) / 6;
      auto part = shortest.segment(factor.features[k].first, factor.features[k].width);
      part = part.cwiseMin(distance);
    }
  }
  return shortest;
}

double Kernel::total_variance(ConstSpan parameters) const {
  return as_vector(parameters.first(terms.size())).array().exp().sum();
}

Strings Kernel::factor_labels() const {
  Strings labels;
  for (const Factor& factor : factors) {
    const auto same = [&](const Factor& other) { return other.kind == factor.kind; };
    const auto number = std::count_if(factors.data(), &factor + 1, same);
    labels.push_back(factor.kind->name + (std::ranges::count_if(factors, same) > 1 ? fmt::format("#{}", number) : ""));
  }
  return labels;
}

Strings Kernel::term_labels() const {
  const Strings of_factors = factor_labels();
  Strings labels;
  for (const std::vector<Index>& term : terms) {
    std::string& label = labels.emplace_back();
    for (const Index f : term) label += (label.empty() ? "" : "*") + of_factors[f];
  }
  return labels;
}

std::vector<Hyperparameter> Kernel::hyperparameters(ConstSpan parameters, double sd_unit,
                                                    std::vector<Index>* sources) const {
  const Strings labels = factor_labels();
  std::vector<Hyperparameter> named;
  const auto add = [&](std::string name, Index j, double unit) {
    named.push_back({std::move(name), std::exp(parameters[j]) * unit});
    if (sources != nullptr) sources->push_back(j);
  };
  for (Index t = 0; const std::string& label : term_labels())
    add(terms.size() > 1 ? label + ".variance" : "kernel_variance", t++, square(sd_unit));
  for (std::size_t f = 0; f < factors.size(); ++f) {
    const Factor& factor = factors[f];
    const std::string prefix = factors.size() > 1 ? labels[f] + "." : "";
    for (Index k = 0; k < std::ssize(factor.features); ++k) {
      const Column& column = *factor.features[k].column;
      add(fmt::format("{}lengthscale[{}]", prefix, column.name), factor.lengthscale(k),
          factor.is_periodic() ? 1 : column.scale);
      if (factor.is_periodic()) add(fmt::format("{}period[{}]", prefix, column.name), factor.period(k), column.scale);
    }
  }
  return named;
}

}  // namespace lgm
