#include "loss/observation.hpp"

#include <cmath>

namespace lgm {
namespace {

std::unique_ptr<Likelihood> make_likelihood(const LikelihoodKind& kind, const Column& target, ConstSpan parameters) {
  if (kind.is_ordinal()) return make_ordinal_among(kind, parameters, used_classes(target));
  return kind.make != nullptr ? kind.make(parameters) : nullptr;
}

}  // namespace

Observation::Observation(const Spec& spec, const Schema& schema, ConstSpan parameters)
    : kind_(likelihood_of(spec)),
      declared_(likelihood_parameters(spec, schema)),
      functions_(parameter_functions(spec)),
      has_several_(spec.has_several_functions()),
      has_blocks_(spec.has_blocks()),
      points_(spec.solver.points.value_or(4096)),
      warp_parameters_(Warp::parameter_count(spec.likelihood.transform)),
      parameters_(as_vector(parameters)),
      likelihood_(make_likelihood(kind_, schema.target(), parameters.first(declared_.size()))),
      warp_(spec.likelihood.transform, schema.target(), parameters.subspan(declared_.size())),
      is_transformed_(spec.likelihood.transform != Transform::none),
      target_scale_(schema.target().scale),
      target_mean_(schema.target().mean),
      precision_shift_(typical_precision_shift(spec, schema)),
      target_(schema.find(Role::target).value()),
      weight_(schema.find(Role::weight)),
      offset_(schema.find(Role::offset)),
      trials_(schema.find(Role::trials)),
      event_(schema.find(Role::event)),
      left_censored_(schema.find(Role::left_censored)),
      upper_(schema.find(Role::upper)),
      noise_(schema.find(Role::noise)),
      precision_(schema.find(Role::precision)),
      first_cut_(kind_.is_ordinal() ? cut_name(schema.target(), 0) : ""),
      lowest_class_(kind_.is_ordinal() ? used_classes(schema.target()).lowest : 0) {}

Vector Observation::starting_parameters(const Spec& spec, const Schema& schema) {
  std::vector<double> start;
  for (const ObservationParameter& each : likelihood_parameters(spec, schema))
    start.push_back(each.unbounded(each.start));
  start.resize(start.size() + Warp::parameter_count(spec.likelihood.transform));
  if (spec.has_blocks())
    start.insert(start.end(), parameter_functions(spec).size(), std::log(0.5 / std::sqrt(variance_of_z(spec, schema))));
  return as_vector(start);
}

ParameterBounds Observation::bounds(const Spec& spec, const Schema& schema, double noise_floor) {
  ParameterBounds bounds;
  for (const ObservationParameter& each : likelihood_parameters(spec, schema, noise_floor))
    bounds.append(1, each.unbounded(each.lower), each.unbounded(each.upper), each.is_fixed ? 0 : 1);
  if (spec.likelihood.transform == Transform::asinh) {
    const bool held = spec.is_fixed(Fixed::transform);
    bounds.append(1, -10, 10, held ? 0 : 0.3);
    // With tied targets the density is unbounded as the width goes to 0.
    bounds.append(1, std::log(1e-2), std::log(1e3), held ? 0 : 1);
  }
  const double log_unit = std::log(variance_of_z(spec, schema)) / 2;
  if (spec.has_blocks())
    bounds.append(std::ssize(parameter_functions(spec)), -10 - log_unit, 5 - log_unit,
                  spec.is_fixed(Fixed::kernel) ? 0 : 1);
  return bounds;
}

std::vector<Hyperparameter> Observation::hyperparameters() const {
  std::vector<Hyperparameter> named;
  if (kind_.is_ordinal())
    named.push_back({"cutpoint[" + first_cut_ + "]", 0 - parameters_.head(lowest_class_).array().exp().sum()});
  for (Index p = 0; p < std::ssize(declared_); ++p) {
    const ObservationParameter& each = declared_[p];
    const double value =
        each.bounded(parameters_[p]) + (each.range == LikelihoodParameter::Range::gap ? named.back().value : 0);
    if (!each.is_by_row)
      named.push_back({each.name, each.name == "noise_variance" ? square(warp_.latent(0, value).sd) : value});
  }
  if (warp_parameters_ > 0) {
    named.push_back({"asinh_location", warp_.asinh_in_units().mean});
    named.push_back({"asinh_scale", warp_.asinh_in_units().sd});
  }
  for (Index k = 0; has_blocks_ && k < std::ssize(functions_); ++k)
    named.push_back({functions_[k].name + ":amplitude", amplitude(k + 1) / warp_.latent(0, 1).sd});
  return named;
}

double Observation::resolution() const {
  if (kind_.is_discrete()) return 1 / std::max(1.0, target_mean_);
  const double first = (declared_[0].is_by_row ? declared_[0].usual : parameters_[0]) + precision_shift_;
  if (kind_.has("scale")) return std::exp(2 * first);
  if (kind_.has("power")) return std::exp(-first) * std::pow(target_mean_, declared_[1].bounded(parameters_[1]) - 2);
  return std::exp(kind_.support == Support::real ? first : -first);  // The noise, or 1 / shape.
}

double Observation::total_weight(const Rows& rows) const {
  if (!weight_) return static_cast<double>(rows.count());
  return simd::sum(rows.count(), [weights = rows.column(*weight_)](Index i) { return weights[i]; });
}

double Observation::baseline(const Rows& rows, Index function) const {
  if (function == 0 || functions_.empty()) return baseline(rows);
  const ParameterFunction& of = functions_[function - 1];
  return (declared_[of.parameter].usual - parameters_[of.parameter]) / of.multiple;
}

double Observation::baseline(const Rows& rows) const {
  if (!likelihood_) return 0;
  // Half an event keeps the link finite when there is none.
  const bool can_be_at_end = kind_.is_discrete() || kind_.support == Support::closed_share;
  double total = can_be_at_end ? 0.5 : (kind_.support == Support::amount ? target_mean_ + 1e-100 : 0);
  double exposure = can_be_at_end ? 1 : 1e-100;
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

bool Observation::is_censored(const Rows& rows, Index i) const {
  return (event_ && rows.column(*event_)[i] == 0) || (left_censored_ && rows.column(*left_censored_)[i] == 1) ||
         (upper_ && (rows.column(*upper_)[i] > target(rows, i) || rows.column(*upper_)[i] == -kInfinity));
}

double Observation::penalty(const Rows& rows, Index i) const {
  return is_censored(rows, i) ? -warp_.log_scale() : warp_.forward(target(rows, i)).penalty;
}

Index Observation::load(const Rows& rows, Index first, Responses& responses) const {
  const Index count = std::min(kLanes, rows.count() - first);
  responses.y.load(rows.column(target_) + first, count);
  if (kind_.support == Support::real) {
    for (double& y : responses.y) y = warp_.forward(y).z;
  }
  responses.binomial = trials_.has_value();
  responses.trials.fill(1);
  if (trials_) responses.trials.load(rows.column(*trials_) + first, count);
  if (noise_) {
    responses.shifts[0].emplace().load(rows.column(*noise_) + first, count);
    simd::log(*responses.shifts[0]);
  }
  if (precision_) {
    Lanes& shift = responses.shifts[0].emplace();
    shift.load(rows.column(*precision_) + first, count);
    simd::log(shift);
    each_lane([&, power = power_of_precision(kind_)](Index i) { shift[i] *= power; });
  }
  responses.is_censored = false;
  for (Index i = 0; (event_ || left_censored_ || upper_) && i < kLanes; ++i) {
    const Index row = first + std::min(i, count - 1);
    responses.lower[i] = responses.upper[i] = responses.y[i];
    if (!is_censored(rows, row)) continue;
    responses.is_censored = true;
    // RowChecker marks an interval that is open below by an upper end of minus infinity.
    const double upper = upper_ ? rows.column(*upper_)[row] : kNaN;
    if (upper > target(rows, row)) responses.upper[i] = upper == kInfinity ? upper : warp_.forward(upper).z;
    if (upper == -kInfinity) responses.lower[i] = upper;
    if (event_ && rows.column(*event_)[row] == 0) responses.upper[i] = kInfinity;
    if (left_censored_ && rows.column(*left_censored_)[row] == 1) responses.lower[i] = -kInfinity;
  }
  return count;
}

Index Observation::load(const Rows& rows, const Marginals& latent, Index first, Responses& responses,
                        LatentLanes& lanes) const {
  const Index count = load(rows, first, responses);
  lanes.mean.load(&latent.mean[first], count);
  lanes.variance.load(&latent.variance[first], count);
  lanes.conditional.load(&latent.conditional[first], count);
  for (Index i = 0; offset_ && i < kLanes; ++i) lanes.mean[i] += offset(rows, first + std::min(i, count - 1));
  return count;
}

std::unique_ptr<Likelihood> Observation::shifted_likelihood(const std::array<double, kMostShifts>& shifts) const {
  Vector moved = parameters_.head(std::ssize(declared_));
  for (Index p = 0; p < std::min(kMostShifts, moved.size()); ++p) moved[p] += shifts[p];
  return kind_.make(entries(moved));
}

void Observation::losses(const Rows& rows, const Marginals& latent, const Loss& loss, bool want_parameters,
                         RowSlopes& out) const {
  out.loss = 0;
  out.d_parameters.setZero(parameters_.size());
  if (out.is_for_nodes) out.by_row.setZero(1 + parameters_.size(), rows.count());
  if (has_several_) return several_losses(rows, latent.several, loss, out);
  for (Vector* each : {&out.slope, &out.lambda, &out.curvature, &out.d_conditional}) each->resize(rows.count());
  Responses responses;
  responses.parameters = want_parameters ? (kind_.is_ordinal() ? kOrdinalSlopes : std::ssize(declared_)) : 0;
  responses.is_coarse = out.is_for_nodes;
  LatentLanes lanes;
  RowLoss result;
  Lanes weights;
  weights.fill(1);
  for (Index first = 0; first < rows.count(); first += kLanes) {
    const Index count = load(rows, latent, first, responses, lanes);
    if (weight_) weights.load(rows.column(*weight_) + first, count);
    likelihood_->prepare(responses);
    row_loss(kind_, *likelihood_, loss, responses, lanes, result);
    for (Index i = 0; loss.is_tempered && i < count; ++i) result.terms.value[i] = tempered(result.terms.value[i]);

    const Terms& terms = result.terms;
    out.loss += simd::sum(count, [&](Index i) { return weights[i] * terms.value[i]; });
    for (Index i = 0; out.is_for_nodes && i < count; ++i) out.by_row(0, first + i) = weights[i] * terms.value[i];
    if (want_parameters)
      likelihood_->add_gradient(responses, terms, weights, count, out.gradient_of(first), out.by_row.rows());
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
  if (!is_transformed_ && !event_ && !left_censored_ && !upper_) return;

  for (Index i = 0; i < rows.count(); ++i) {
    const double w = weight(rows, i);
    (out.is_for_nodes ? out.by_row(0, i) : out.loss) += w * penalty(rows, i);
    // The loss depends on z - f, so its slope in z is minus that in f.
    if (want_parameters && warp_parameters_ > 0 && w > 0)
      warp_.add_gradient(target(rows, i), -out.slope[i] / w, w,
                         out.gradient_of(i).subspan(declared_.size(), warp_parameters_));
  }
}

}  // namespace lgm
