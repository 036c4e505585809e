#include "loss/likelihood.hpp"

#include "core/error.hpp"
#include "loss/likelihoods/zero_modified.hpp"
#include "loss/quadrature.hpp"

namespace lgm {

// The makers are defined in likelihoods/.
using MakeLikelihood = std::unique_ptr<Likelihood>(ConstSpan parameters);
MakeLikelihood make_gaussian, make_general_gaussian, make_logistic, make_probit, make_poisson, make_negative_binomial,
    make_student_t, make_gamma, make_ordinal, make_ordinal_probit, make_weibull, make_lognormal, make_beta,
    make_beta_binomial, make_tweedie, make_cloglog, make_negative_binomial_1, make_ordered_beta, make_hurdle_gamma;

namespace {

/// The likelihood levels off as the zeros vanish, so their logit has a prior.
LikelihoodParameter zero_parameter() {
  return {"zero_probability", 0.2, 1e-9, 1 - 1e-9, LikelihoodParameter::Range::probability, Fixed::all, 3};
}

std::vector<LikelihoodKind> plain_likelihood_kinds() {
  using Range = LikelihoodParameter::Range;
  // The noise's start and bounds are multiples of the target's variance.
  static const LikelihoodParameter kNoise{"noise_variance", 0.5, 1e-16, 1e3};
  static const LikelihoodParameter kDispersion{"dispersion", 1, 1e-4, 1e6};
  static const LikelihoodParameter kPrecision{"dispersion", 4, 1e-4, 1e6};
  static const LikelihoodParameter kScale{"scale", 1, 1e-6, 1e3};
  // Shares without a 0, or without a 1, set no limit to that cut.
  static const LikelihoodParameter kLowerCut{"lower_cutpoint", -2, -50, 50, Range::any, Fixed::all, 3};
  static const LikelihoodParameter kUpperCut{"upper_cutpoint", 4, 1e-6, 100, Range::gap, Fixed::all, 3};
  static const LikelihoodParameter kPower{"power", 1.5, 1.02, 1.98, Range::power, Fixed::power};
  constexpr OtherTerm kPhi{"phi", -1, "1 / dispersion: what R and statsmodels call the dispersion"};
  constexpr OtherTerm kAlpha{"alpha", -1, "1 / dispersion, as in statsmodels; dispersion is R's theta"};
  return {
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
      {.name = "cloglog", .support = Support::binary, .parameters = {}, .make = make_cloglog},
      {.name = "poisson", .support = Support::count, .parameters = {}, .make = make_poisson},
      {.name = "negative-binomial",
       .support = Support::count,
       .parameters = {kDispersion},
       .make = make_negative_binomial,
       .other_term = kAlpha},
      {.name = "negative-binomial-1",
       .support = Support::count,
       .parameters = {kDispersion},
       .make = make_negative_binomial_1,
       .is_coupled = true,
       .other_term = {"phi", -1, "1 / dispersion, as in glmmTMB: the variance is mean (1 + phi)"}},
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
      {.name = "ordered-beta",
       .support = Support::closed_share,
       .parameters = {kPrecision, kLowerCut, kUpperCut},
       .make = make_ordered_beta,
       .is_coupled = true},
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
      {.name = "hurdle-gamma",
       .support = Support::amount,
       .parameters = {kDispersion, zero_parameter()},
       .make = make_hurdle_gamma,
       .is_coupled = true,
       .own_zeros = LikelihoodKind::OwnZeros::hurdle,
       .other_term = kPhi},
  };
}

/// Appends the zero-inflated, hurdle and truncated forms of a likelihood of counts.
template <Counts kCounts>
void add_zero_modified(std::vector<LikelihoodKind>& kinds) {
  LikelihoodKind kind = *std::ranges::find(kinds, name_of(kCounts), &LikelihoodKind::name);
  kind.is_coupled = true;
  const auto add = [&](const std::string& prefix, MakeLikelihood* make) -> LikelihoodKind& {
    kind.name = prefix + name_of(kCounts);
    kind.make = make;
    return kinds.emplace_back(kind);
  };
  const auto inflated = [](ConstSpan parameters) { return make_zero_inflated(kCounts, parameters); };
  const auto hurdle = [](ConstSpan parameters) { return make_hurdle(kCounts, parameters); };
  const auto give_zeros = [](LikelihoodKind& added, LikelihoodKind::OwnZeros zeros) {
    added.parameters.push_back(zero_parameter());
    added.own_zeros = zeros;
  };
  give_zeros(add("zero-inflated-", inflated), LikelihoodKind::OwnZeros::inflated);
  give_zeros(add("hurdle-", hurdle), LikelihoodKind::OwnZeros::hurdle);
  add("truncated-", hurdle).is_truncated = true;
}

}  // namespace

const std::vector<LikelihoodKind>& likelihood_kinds() {
  static const std::vector<LikelihoodKind> kKinds = [] {
    std::vector<LikelihoodKind> kinds = plain_likelihood_kinds();
    add_zero_modified<Counts::poisson>(kinds);
    add_zero_modified<Counts::negative_binomial>(kinds);
    add_zero_modified<Counts::negative_binomial_1>(kinds);
    return kinds;
  }();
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
