#include "model/terms/components.hpp"

#include "model/terms/glm.hpp"

namespace lgm {

namespace {

Component::Kind component_kind(LikelihoodParameter::Range range) {
  using Range = LikelihoodParameter::Range;
  switch (range) {
    case Range::positive: return Component::Kind::length;
    case Range::probability: return Component::Kind::share;
    case Range::power: return Component::Kind::power;
    default: return Component::Kind::location;
  }
}

}  // namespace

double unbounded(const Component& component) {
  if (component.kind == Component::Kind::location) return component.value;
  if (component.kind == Component::Kind::correlation)
    return std::atanh(std::clamp(component.value, -1 + 1e-15, 1 - 1e-15));
  if (component.kind == Component::Kind::power) return std::log((component.value - 1) / (2 - component.value));
  return std::log(component.value / (component.kind == Component::Kind::share ? 1 - component.value : 1));
}

double bounded(Component::Kind kind, double value) {
  if (kind == Component::Kind::location) return value;
  if (kind == Component::Kind::correlation) return std::tanh(value);
  if (kind == Component::Kind::power) return 1 + 1 / (1 + std::exp(-value));
  return kind == Component::Kind::share ? 1 / (1 + std::exp(-value)) : std::exp(value);
}

std::vector<std::pair<Component, Index>> components_at(const Model& model, const Vector& theta) {
  const Observation observation = model.observation({.theta = theta});
  const Vector own = model.latent_point({.theta = theta}).theta;
  std::vector<std::pair<Component, Index>> all;
  for (const PlacedTerm* each : as_glm(model)->predictor().in_formula_order()) {
    for (Component& component : each->prior.components(each->theta.of(entries(own)),
                                                       each->function == 0 ? observation.warp().latent(0, 1).sd : 1)) {
      component.name.insert(0, each->prefix);
      all.emplace_back(std::move(component), each->groups);
    }
  }
  for (const auto& [name, value] : observation.hyperparameters()) {
    const std::vector<LikelihoodParameter>& declared = observation.kind().parameters;
    const auto parameter = std::ranges::find(declared, name, &LikelihoodParameter::name);
    if (name == "noise_variance") {
      all.push_back({{"residual_sd", std::sqrt(value)}, 0});
    } else if (parameter != declared.end()) {
      all.push_back({{name, value, component_kind(parameter->range)}, 0});
    }
  }
  return all;
}

Matrix component_slopes(const Model& model, const Vector& theta) {
  constexpr double kShift = 1e-3;
  Matrix slopes(theta.size(), components_at(model, theta).size());
  for (Index k = 0; k < theta.size(); ++k) {
    const auto above = components_at(model, theta + kShift * Vector::Unit(theta.size(), k));
    const auto below = components_at(model, theta - kShift * Vector::Unit(theta.size(), k));
    for (Index j = 0; j < slopes.cols(); ++j)
      slopes(k, j) = (unbounded(above[j].first) - unbounded(below[j].first)) / (2 * kShift);
  }
  return slopes;
}

}  // namespace lgm
