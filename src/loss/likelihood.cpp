#include "loss/likelihood.hpp"

#include "core/error.hpp"
#include "loss/quadrature.hpp"

namespace lgm {

// They are in likelihoods/.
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
  static const std::vector<LikelihoodKind> kKinds{
      {"gaussian", Support::real, {kNoise}, make_gaussian, false, true},
      {"logistic", Support::binary, {}, make_logistic},
      {"probit", Support::binary, {}, make_probit},
      {"poisson", Support::count, {}, make_poisson},
      {"negative-binomial", Support::count, {kDispersion}, make_negative_binomial},
      {"student-t", Support::real, {kNoise, {"dof", 4, 0.5, 1e3, Range::positive, Fixed::dof}}, make_student_t},
      {"gamma", Support::positive, {kDispersion}, make_gamma},
      {"categorical", Support::classes, {}, nullptr},
      {"ordinal", Support::classes, {}, make_ordinal, true},
      {"ordinal-probit", Support::classes, {}, make_ordinal_probit, true},
      {"weibull", Support::positive, {kScale}, make_weibull, true, true},
      {"lognormal", Support::positive, {kScale}, make_lognormal, true, true},
      {"beta", Support::share, {kPrecision}, make_beta, true},
      {"beta-binomial", Support::binary, {kPrecision}, make_beta_binomial, true},
      {"tweedie", Support::amount, {{"dispersion", 1, 1e-12, 1e12}, kPower}, make_tweedie, true},
      {"zero-inflated-poisson", Support::count, {kZero}, make_zero_inflated, true},
      {"zero-inflated-negative-binomial", Support::count, {kDispersion, kZero}, make_zero_inflated, true},
      {"hurdle-poisson", Support::count, {kZero}, make_hurdle, true},
      {"hurdle-negative-binomial", Support::count, {kDispersion, kZero}, make_hurdle, true},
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
  const bool is_plain =
      !spec.data.is_censored() && spec.data.noise_column.empty() && spec.likelihood.formula_scale.empty();
  if (is_plain || !named.is_gaussian()) return named;
  static const LikelihoodKind kGeneral{named.name, named.support, named.parameters, make_general_gaussian, true, true};
  return kGeneral;
}

bool LikelihoodKind::has(const std::string& parameter) const {
  return std::ranges::find(parameters, parameter, &LikelihoodParameter::name) != parameters.end();
}

void Likelihood::gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const {
  const auto loss = [&](const Lanes& f, Terms& at) { terms(responses, f, at); };
  gaussian_average(loss, {node_spacing(responses), growth(responses), responses.parameters, false}, mean, variance,
                   out);
}

void Likelihood::bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const {
  log_concave_bayes(*this, responses, mean, variance, out);
}

void Likelihood::add_gradient(const Responses& responses, const Terms& terms, const Lanes& weights, Index count,
                              Span gradient) const {
  for (Index p = 0; p < responses.parameters; ++p)
    gradient[p] += simd::sum(count, [&](Index i) { return weights[i] * terms.d_parameter[p][i]; });
}

}  // namespace lgm
