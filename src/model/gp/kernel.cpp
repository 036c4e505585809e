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

}  // namespace

Kernel::Kernel(const std::string& text, const Inputs& inputs) {
  const KernelExpression expression(text);
  terms = expression.terms;
  size = std::ssize(terms);
  for (const KernelExpression::Leaf& leaf : expression.leaves) {
    const Factor& factor = factors.emplace_back(Factor{leaf.kind, features_of(leaf, inputs), size, leaf.period});
    size += std::ssize(factor.features) * (factor.is_periodic() ? 2 : 1);
  }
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

Vector Kernel::start(const Spec& spec, double unit, const Matrix& x, const Vector& y) const {
  Vector values(size);
  const double variance = spec.gp.kernel_variance.value_or(unit);
  values.head(std::ssize(terms)).setConstant(variance / static_cast<double>(terms.size()));
  for (const Factor& factor : factors) {
    // Typical inputs then start about one lengthscale apart, however many columns there are.
    const double reach = std::sqrt(static_cast<double>(factor.features.size()));
    for (Index k = 0; k < std::ssize(factor.features); ++k) {
      const Column& column = *factor.features[k].column;
      const double usual = reach * (factor.is_periodic() ? 1 : column.spread());
      values[factor.lengthscale(k)] = spec.gp.lengthscale.value_or(usual);
      if (!factor.is_periodic()) continue;
      values[factor.period(k)] = factor.given_period > 0 ? factor.given_period / column.scale
                                                         : strongest_period(x.col(factor.features[k].first), y);
    }
  }
  return values.array().log();
}

ParameterBounds Kernel::bounds(ConstSpan parameters, double unit) const {
  ParameterBounds bounds;
  bounds.append(std::ssize(terms), std::log(1e-6 * unit), std::log(1e4 * unit), 1);
  for (const Factor& factor : factors) {
    for (const Inputs::Feature& feature : factor.features) {
      const double spread = factor.is_periodic() ? 1 : feature.column->spread();
      bounds.append(1, std::log(1e-4 * spread), std::log(1e4 * spread), 1);
    }
    for (Index k = 0; factor.is_periodic() && k < std::ssize(factor.features); ++k) {
      // The period's scale is a change that shifts the phase by about a radian across the data.
      const double spread = factor.features[k].column->spread();
      const double cycles = spread / std::exp(parameters[factor.period(k)]);
      bounds.append(1, std::log(1e-6 * spread), std::log(1e4 * spread), std::min(1.0, 0.1 / cycles));
    }
  }
  return bounds;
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

std::vector<Hyperparameter> Kernel::hyperparameters(ConstSpan parameters, double sd_unit) const {
  Strings labels;  // A kind that occurs twice is numbered.
  for (const Factor& factor : factors) {
    const auto same = [&](const Factor& other) { return other.kind == factor.kind; };
    const auto number = std::count_if(factors.data(), &factor + 1, same);
    labels.push_back(factor.kind->name + (std::ranges::count_if(factors, same) > 1 ? fmt::format("#{}", number) : ""));
  }
  std::vector<Hyperparameter> named;
  for (std::size_t t = 0; t < terms.size(); ++t) {
    std::string label;
    for (const Index f : terms[t]) label += (label.empty() ? "" : "*") + labels[f];
    named.push_back(
        {terms.size() > 1 ? label + ".variance" : "kernel_variance", std::exp(parameters[t]) * square(sd_unit)});
  }
  for (std::size_t f = 0; f < factors.size(); ++f) {
    const Factor& factor = factors[f];
    const std::string prefix = factors.size() > 1 ? labels[f] + "." : "";
    for (Index k = 0; k < std::ssize(factor.features); ++k) {
      const Column& column = *factor.features[k].column;
      named.push_back({fmt::format("{}lengthscale[{}]", prefix, column.name),
                       std::exp(parameters[factor.lengthscale(k)]) * (factor.is_periodic() ? 1 : column.scale)});
      if (!factor.is_periodic()) continue;
      named.push_back(
          {fmt::format("{}period[{}]", prefix, column.name), std::exp(parameters[factor.period(k)]) * column.scale});
    }
  }
  return named;
}

}  // namespace lgm
