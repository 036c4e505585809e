#include "profile/theta_prior.hpp"

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "data/text/fields.hpp"
#include "model/terms/glm.hpp"

namespace lgm {

namespace {

constexpr double kScaleOnLink = 2.5;

double half_t_penalty(double ratio) { return 2 * std::log1p(square(ratio) / 3); }

}  // namespace

ThetaPrior::ThetaPrior(const Model& model) : model_(model) {
  // With few events, the likelihood grows without limit as the scale does.
  constexpr double kSdOfLogScale = 1.5;
  const Spec& spec = model.spec();
  const Vector start =
      joined(Observation::starting_parameters(spec, model.schema()), as_glm(model)->predictor().start());
  precisions_.setZero(start.size());
  if (spec.glm.maximizes_likelihood) return;
  for (Index k = 0; const ObservationParameter& each : likelihood_parameters(spec, model.schema())) {
    const double sd = each.name == "scale" && spec.data.is_censored() ? kSdOfLogScale : each.prior_sd;
    precisions_[k++] = each.is_fixed ? 0 : 1 / square(sd);
  }
  // With few classes observed in each group, the coefficients can grow with its sd at no cost. The volume of their wide
  // prior would then reward a larger sd without end.
  const LinearPredictor& predictor = as_glm(model)->predictor();
  const PlacedTerm& last = predictor.terms().back();
  const Support support = likelihood_of(spec).support;
  const bool has_classes = support == Support::binary || support == Support::classes;
  for (Index k = 0; has_classes && predictor.has_free_levels() && spec.has_jeffreys_prior() && k < last.prior.block;
       ++k)
    restrained_.push_back(model.observation_size() + last.theta.first + k);
  if (spec.glm.hyperpriors.empty()) return;

  const auto components = components_at(model, start);
  const Matrix slopes =
      model.bounds(start, Objective::elbo).scale.cwiseSign().asDiagonal() * component_slopes(model, start);
  Strings names;
  for (const auto& each : components) names.push_back(each.first.name);
  for (const std::string& text : spec.glm.hyperpriors) {
    Given each{Hyperprior::parse(text)};
    const std::string name = quoted_field(each.prior.component);
    each.component = std::ranges::find(names, each.prior.component) - names.begin();
    if (each.component == std::ssize(names))
      refuse_option("hyperprior", "names {}, but the model's components are: {}.", name, fmt::join(names, "; "));
    if (slopes.col(each.component).cwiseAbs().maxCoeff(&each.entry) == 0)
      refuse_option("hyperprior", "names {}, which is not learned.", name);
    if (component_of(each.entry)) refuse_option("hyperprior", "gives {} a second prior.", name);
    const Component::Kind kind = components[each.component].first.kind;
    if (bounded(kind, -kInfinity) < each.prior.least || bounded(kind, kInfinity) > each.prior.most)
      refuse_option("hyperprior", "has {}, but that component can lie from {} to {}.", quoted_field(text),
                    bounded(kind, -kInfinity), bounded(kind, kInfinity));
    precisions_[each.entry] = 0;
    std::erase(restrained_, each.entry);
    given_.push_back(std::move(each));
  }
}

std::optional<Index> ThetaPrior::component_of(Index entry) const {
  const auto found = std::ranges::find(given_, entry, &Given::entry);
  return found == given_.end() ? std::nullopt : std::optional(found->component);
}

double ThetaPrior::rest_of_default(Index entry, double log_sd) const {
  if (contains(restrained_, entry)) return 0;
  return half_t_penalty(std::exp(log_sd) / (likelihood_of(model_.spec()).support == Support::real ? 1 : kScaleOnLink));
}

/// A hyperprior's density is carried to the component's unbounded scale, on which its mode is never at a boundary.
double ThetaPrior::penalty(const Vector& theta) const {
  double sum = precisions_.dot(theta.cwiseAbs2()) / 2;
  for (const Index k : restrained_) sum += half_t_penalty(std::exp(theta[k]) / kScaleOnLink);
  if (given_.empty()) return sum;
  const auto components = components_at(model_, theta);
  for (const Given& each : given_) {
    const Component& at = components[each.component].first;
    const double lower = bounded(at.kind, -kInfinity);
    const double upper = bounded(at.kind, kInfinity);
    const double stretch =
        (std::isfinite(lower) ? at.value - lower : 1) * (std::isfinite(upper) ? upper - at.value : 1);
    sum -= each.prior.log_density(at.value) + std::log(stretch);
  }
  return sum;
}

ThetaPrior::Slopes ThetaPrior::slopes(const Vector& theta) const {
  constexpr double kShift = 1e-3;
  Slopes out{precisions_.cwiseProduct(theta), precisions_};
  for (Index k = 0; !(given_.empty() && restrained_.empty()) && k < theta.size(); ++k) {
    const double above = penalty(theta + kShift * Vector::Unit(theta.size(), k));
    const double below = penalty(theta - kShift * Vector::Unit(theta.size(), k));
    out.gradient[k] = (above - below) / (2 * kShift);
    out.curvature[k] = std::max(above + below - 2 * penalty(theta), 0.0) / square(kShift);
  }
  return out;
}

}  // namespace lgm
