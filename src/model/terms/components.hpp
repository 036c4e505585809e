#pragma once

#include "model/model.hpp"
#include "model/terms/prior.hpp"

namespace lgm {

/// A GLM's variance components and then its likelihood's parameters, each with its number of groups.
std::vector<std::pair<Component, Index>> components_at(const Model& model, const Vector& theta);
/// The slope of each one's `unbounded` value, as a column, in each entry of theta.
Matrix component_slopes(const Model& model, const Vector& theta);

/// A component on the scale on which it can be any number, and back.
double unbounded(const Component& component);
double bounded(Component::Kind kind, double value);

}  // namespace lgm
