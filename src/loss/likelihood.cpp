#include "loss/likelihood.hpp"

#include "core/error.hpp"
#include "loss/quadrature.hpp"

namespace lgm {

// The makers are defined in likelihoods/.
using MakeLikelihood = std::unique_ptr<Likelihood>(ConstSpan parameters);
MakeLikelihood make_gaussian, make_general_gaussian, make_logistic, make_probit, make_poisson, make_negative_binomial,
    make_student_t, make_gamma, make_ordinal, make_ordinal_probit, make_weibull, make_lognormal, make_beta,
    make_beta_binomial, make_tweedie, make_zero_inflated, make_hurdle;

const std::vector<LikelihoodKind>& likelihood_kinds() {
  using Range = LikelihoodParameter::Range;
  // The noise's start and bounds are multiples of the target's variance.
  static const LikelihoodParameter kNoise{"noise_variance", 0.5, 1e-16, 1e3};
  static const LikelihoodParameter kDispersion{"dispersion", 1, 1e-4, 1e6};
  static const LikelihoodParameter kPrecision{"dispersion", 4, 1e-4, 1e6};
  static const LikelihoodParameter kScale{"scale", 1, 1e-6, 1e3};
  static const LikelihoodParameter kZero{"zero_probability", 0.2, 1e-9, 1 - 1e-9, Range::probability, Fixed::all};
  static const LikelihoodParameter kPower{"power", 1.5, 1.02, 1.98, Range::power, Fixed::power};
  constexpr OtherTerm kPhi{"phi", -1, "1 / dispersion: what R and statsmodels call the dispersion"};
  constexpr OtherTerm kAlpha{"alpha", -1, "1 / dispersion, as in statsmodels; dispersion is R's theta"};
  static const std::vector<LikelihoodKind> kKinds{
      {.name = "gaussian",
       .support = Support::real,
       .parameters = {kNoise},
       .make = make_gaussian,
       .takes_censoring = true,
       .has_closed_forms = true,
       .knows_density_peak = true,
       .other_term = {"noise_sd", 0.5, "the root of noise_variance"}},
      {.name = "logistic", .support = Support::binary, .parameters = {}, .make = make_logistic},
      {.name = "probit", .support = Support::binary, .parameters = {}, .make = make_probit},
      {.name = "poisson", .support = Support::count, .parameters = {}, .make = make_poisson},
      {.name = "negative-binomial",
       .support = Support::count,
       .parameters = {kDispersion},
       .make = make_negative_binomial,
       .other_term = kAlpha},
      {.name = "student-t",
       .support = Support::real,
       .parameters = {kNoise, {"dof", 4, 0.5, 1e3, Range::positive, Fixed::dof}},
       .make = make_student_t,
       .knows_density_peak = true,
       .other_term = {"noise_scale", 0.5, "noise_variance is its square, and not the variance"}},
      {.name = "gamma",
       .support = Support::positive,
       .parameters = {kDispersion},
       .make = make_gamma,
       .knows_density_peak = true,
       .other_term = kPhi},
      {.name = "categorical", .support = Support::classes, .parameters = {}, .make = nullptr},
      {.name = "ordinal", .support = Support::classes, .parameters = {}, .make = make_ordinal, .is_coupled = true},
      {.name = "ordinal-probit",
       .support = Support::classes,
       .parameters = {},
       .make = make_ordinal_probit,
       .is_coupled = true},
      {.name = "weibull",
       .support = Support::positive,
       .parameters = {kScale},
       .make = make_weibull,
       .is_coupled = true,
       .takes_censoring = true,
       .other_term = {"shape", -1, "1 / scale; scale is that of R's survreg"}},
      {.name = "lognormal",
       .support = Support::positive,
       .parameters = {kScale},
       .make = make_lognormal,
       .is_coupled = true,
       .takes_censoring = true},
      {.name = "beta", .support = Support::share, .parameters = {kPrecision}, .make = make_beta, .is_coupled = true},
      {.name = "beta-binomial",
       .support = Support::binary,
       .parameters = {kPrecision},
       .make = make_beta_binomial,
       .is_coupled = true},
      {.name = "tweedie",
       .support = Support::amount,
       .parameters = {{"dispersion", 1, 1e-12, 1e12}, kPower},
       .make = make_tweedie,
       .is_coupled = true,
       .other_term = kPhi},
      {.name = "zero-inflated-poisson",
       .support = Support::count,
       .parameters = {kZero},
       .make = make_zero_inflated,
       .is_coupled = true},
      {.name = "zero-inflated-negative-binomial",
       .support = Support::count,
       .parameters = {kDispersion, kZero},
       .make = make_zero_inflated,
       .is_coupled = true,
       .other_term = kAlpha},
      {.name = "hurdle-poisson",
       .support = Support::count,
       .parameters = {kZero},
       .make = make_hurdle,
       .is_coupled = true},
      {.name = "hurdle-negative-binomial",
       .support = Support::count,
       .parameters = {kDispersion, kZero},
       .make = make_hurdle,
       .is_coupled = true,
       .other_term = kAlpha},
  };
  return kKinds;
}

double LikelihoodParameter::unbounded(double value) const {
  if (range == Range::probability) return std::log(value / (1 - value));
  if (range == Range::power) return std::log((value - 1) / (2 - value));
  return range == Range::any ? value : std::log(value);
}

double LikelihoodParameter::bounded(double theta) const {
  if (range == Range::probability || range == Range::power)
    return (range == Range::power ? 1 : 0) + 1 / (1 + std::exp(-theta));
  return range == Range::any ? theta : std::exp(theta);
}

const LikelihoodKind& likelihood_named(const std::string& name) {
  const auto found = std::ranges::find(likelihood_kinds(), name, &LikelihoodKind::name);
  if (found == likelihood_kinds().end()) refuse("there is no likelihood '{}'.", name);
  return *found;
}

const LikelihoodKind& likelihood_of(const Spec& spec) {
  const LikelihoodKind& named = likelihood_named(spec.likelihood.name);
  const bool is_plain = !spec.data.is_censored() && spec.data.noise_column.empty() &&
                        spec.data.precision_weights.empty() && spec.likelihood.formula_scale.empty();
  if (is_plain || !named.is_gaussian()) return named;
  static const LikelihoodKind kGeneral{.name = named.name,
                                       .support = named.support,
                                       .parameters = named.parameters,
                                       .make = make_general_gaussian,
                                       .is_coupled = true,
                                       .takes_censoring = true,
                                       .other_term = named.other_term};
  return kGeneral;
}

bool LikelihoodKind::has(const std::string& parameter) const {
  return std::ranges::find(parameters, parameter, &LikelihoodParameter::name) != parameters.end();
}

void Likelihood::gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const {
  const auto loss = [&](const Lanes& f, Terms& at) { terms(responses, f, at); };
  gaussian_average(loss, {node_spacing(responses), growth(responses), responses.parameters, false, responses.is_coarse},
                   mean, variance, out);
}

void Likelihood::bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const {
  log_concave_bayes(*this, responses, mean, variance, out);
}

void Likelihood::add_gradient(const Responses& responses, const Terms& terms, const Lanes& weights, Index count,
                              Span gradient, Index stride) const {
  for (Index p = 0; p < responses.parameters; ++p) {
    if (stride == 0) gradient[p] += simd::sum(count, [&](Index i) { return weights[i] * terms.d_parameter[p][i]; });
    for (Index i = 0; stride > 0 && i < count; ++i) gradient[i * stride + p] += weights[i] * terms.d_parameter[p][i];
  }
}

}  // namespace lgm
