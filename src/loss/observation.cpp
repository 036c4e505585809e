#include "loss/observation.hpp"

#include <cmath>

namespace lgm {

double variance_of_z(const Spec& spec, const Schema& schema) {
  return spec.likelihood.transform == Transform::asinh ? 1 : square(schema.target().spread());
}

Column target_column(const Spec& spec) {
  Column column;
  column.required_by = "--likelihood " + spec.likelihood.name;
  switch (likelihood_named(spec.likelihood.name).support) {
    case Support::binary: column.domain = spec.data.trials.empty() ? Domain::label : Domain::count; break;
    case Support::count: column.domain = Domain::count; break;
    case Support::positive: column.domain = Domain::positive; break;
    case Support::real:
      if (spec.likelihood.transform != Transform::log && spec.likelihood.transform != Transform::log1p) break;
      column.domain = spec.likelihood.transform == Transform::log ? Domain::positive : Domain::above_minus_one;
      column.required_by = "--transform " + name_of(spec.likelihood.transform);
  }
  return column;
}

Observation::Observation(const Spec& spec, const Schema& schema, ConstSpan parameters)
    : kind_(likelihood_named(spec.likelihood.name)),
      parameters_(as_vector(parameters)),
      likelihood_(kind_.make(parameters)),
      warp_(spec.likelihood.transform, schema.target(), parameters.subspan(kind_.parameters.size())),
      is_transformed_(spec.likelihood.transform != Transform::none),
      target_scale_(schema.target().scale),
      target_mean_(schema.target().mean),
      target_(schema.find(Role::target).value()),
      weight_(schema.find(Role::weight)),
      offset_(schema.find(Role::offset)),
      trials_(schema.find(Role::trials)) {}

Vector Observation::starting_parameters(const Spec& spec, const Schema& schema) {
  std::vector<double> start;
  for (const LikelihoodParameter& parameter : likelihood_named(spec.likelihood.name).parameters) {
    const bool is_noise = parameter.name == "noise_variance";
    const std::optional<double> given =
        is_noise ? spec.likelihood.noise_variance
                 : (parameter.name == "dof" ? spec.likelihood.dof : spec.likelihood.dispersion);
    start.push_back(std::log(given.value_or(parameter.start * (is_noise ? variance_of_z(spec, schema) : 1))));
  }
  start.resize(start.size() + Warp::parameter_count(spec.likelihood.transform));
  return as_vector(start);
}

ParameterBounds Observation::bounds(const Spec& spec, const Schema& schema, double noise_floor) {
  ParameterBounds bounds;
  for (const LikelihoodParameter& parameter : likelihood_named(spec.likelihood.name).parameters) {
    const bool is_noise = parameter.name == "noise_variance";
    const double unit = is_noise ? variance_of_z(spec, schema) : 1;
    const double lower = is_noise ? std::max(parameter.lower, noise_floor) : parameter.lower;
    bounds.append(1, std::log(lower * unit), std::log(parameter.upper * unit),
                  spec.is_fixed(parameter.name == "dof" ? Fixed::dof : Fixed::noise) ? 0 : 1);
  }
  if (spec.likelihood.transform == Transform::asinh) {
    const bool held = spec.is_fixed(Fixed::transform);
    bounds.append(1, -10, 10, held ? 0 : 0.3);
    // With tied targets the density is unbounded as the width goes to 0.
    bounds.append(1, std::log(1e-2), std::log(1e3), held ? 0 : 1);
  }
  return bounds;
}

std::vector<Hyperparameter> Observation::hyperparameters() const {
  std::vector<Hyperparameter> named;
  for (Index p = 0; p < std::ssize(kind_.parameters); ++p) {
    const std::string& name = kind_.parameters[p].name;
    const double value = std::exp(parameters_[p]);
    named.push_back({name, name == "noise_variance" ? square(warp_.latent(0, value).sd) : value});
  }
  if (parameters_.size() > std::ssize(named)) {
    named.push_back({"asinh_location", warp_.asinh_in_units().mean});
    named.push_back({"asinh_scale", warp_.asinh_in_units().sd});
  }
  return named;
}

double Observation::resolution() const {
  if (kind_.is_discrete()) return 1 / std::max(1.0, target_mean_);
  return std::exp(kind_.support == Support::real ? parameters_[0] : -parameters_[0]);  // The noise, or 1 / shape.
}

double Observation::total_weight(const Rows& rows) const {
  if (!weight_) return static_cast<double>(rows.count());
  return simd::sum(rows.count(), [weights = rows.column(*weight_)](Index i) { return weights[i]; });
}

double Observation::baseline(const Rows& rows) const {
  // Half an event keeps the link finite when there is none.
  double total = kind_.is_discrete() ? 0.5 : 0;
  double exposure = kind_.is_discrete() ? 1 : 1e-100;
  double offsets = 0;
  for (Index i = 0; i < rows.count(); ++i) {
    const double w = weight(rows, i);
    total += w * warp_.forward(target(rows, i)).z;
    exposure += w * (trials_ ? rows.column(*trials_)[i] : 1);
    offsets += w * offset(rows, i);
  }
  return likelihood_->link(total / exposure) - offsets / (total_weight(rows) + 1e-100);
}

Vector Observation::targets(const Rows& rows) const {
  Vector z(rows.count());
  for (Index i = 0; i < rows.count(); ++i) z[i] = warp_.forward(target(rows, i)).z - offset(rows, i);
  return z;
}

Index Observation::load(const Rows& rows, const Marginals& latent, Index first, Responses& responses,
                        LatentLanes& lanes) const {
  const Index count = std::min(kLanes, rows.count() - first);
  lanes.mean.load(&latent.mean[first], count);
  lanes.variance.load(&latent.variance[first], count);
  lanes.conditional.load(&latent.conditional[first], count);
  for (Index i = 0; offset_ && i < kLanes; ++i) lanes.mean[i] += offset(rows, first + std::min(i, count - 1));
  responses.y.load(rows.column(target_) + first, count);
  if (kind_.support == Support::real) {
    for (double& y : responses.y) y = warp_.forward(y).z;
  }
  responses.binomial = trials_.has_value();
  responses.trials.fill(1);
  if (trials_) responses.trials.load(rows.column(*trials_) + first, count);
  return count;
}

void Observation::losses(const Rows& rows, const Marginals& latent, const Loss& loss, bool want_parameters,
                         RowSlopes& out) const {
  for (Vector* each : {&out.slope, &out.lambda, &out.curvature, &out.d_conditional}) each->resize(rows.count());
  out.loss = 0;
  out.d_parameters.setZero(parameters_.size());
  Responses responses;
  responses.parameters = want_parameters ? std::ssize(kind_.parameters) : 0;
  LatentLanes lanes;
  RowLoss result;
  Lanes weights;
  weights.fill(1);
  for (Index first = 0; first < rows.count(); first += kLanes) {
    const Index count = load(rows, latent, first, responses, lanes);
    if (weight_) weights.load(rows.column(*weight_) + first, count);
    likelihood_->prepare(responses);
    row_loss(kind_, *likelihood_, loss, responses, lanes, result);
    constexpr double kTemperedAbove = 10;
    for (Index i = 0; loss.is_tempered && i < count; ++i) {
      double& value = result.terms.value[i];
      if (value > kTemperedAbove) value = kTemperedAbove * (1 + std::log(value / kTemperedAbove));
    }
    const Terms& terms = result.terms;
    const auto weighted_sum = [&](const Lanes& values) {
      return simd::sum(count, [&](Index i) { return weights[i] * values[i]; });
    };
    out.loss += weighted_sum(terms.value);
    for (Index p = 0; p < responses.parameters; ++p) out.d_parameters[p] += weighted_sum(terms.d_parameter[p]);
    simd::each(count, [&, slope = &out.slope[first], lambda = &out.lambda[first], curvature = &out.curvature[first],
                       d_conditional = &out.d_conditional[first]](Index i) {
      slope[i] = weights[i] * terms.slope[i];
      lambda[i] = weights[i] * 2 * terms.d_variance[i];
      curvature[i] = weights[i] * (terms.curvature[i] > 0 ? terms.curvature[i] : 0);
      d_conditional[i] = weights[i] * result.d_conditional[i];
    });
  }
  add_warp_terms(rows, want_parameters, out);
}

void Observation::add_warp_terms(const Rows& rows, bool want_parameters, RowSlopes& out) const {
  if (!is_transformed_) return;
  const Span gradient = entries(out.d_parameters).subspan(kind_.parameters.size());
  for (Index i = 0; i < rows.count(); ++i) {
    const double w = weight(rows, i);
    out.loss += w * warp_.forward(target(rows, i)).penalty;
    // The loss depends on z - f, so its slope in z is minus that in f.
    if (want_parameters && !gradient.empty() && w > 0)
      warp_.add_gradient(target(rows, i), -out.slope[i] / w, w, gradient);
  }
}

}  // namespace lgm
