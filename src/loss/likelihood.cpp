#include "loss/likelihood.hpp"

#include "core/error.hpp"
#include "loss/quadrature.hpp"

namespace lgm {

// One file each, in likelihoods/.
std::unique_ptr<Likelihood> make_gaussian(ConstSpan log_parameters);
std::unique_ptr<Likelihood> make_logistic(ConstSpan log_parameters);
std::unique_ptr<Likelihood> make_probit(ConstSpan log_parameters);
std::unique_ptr<Likelihood> make_poisson(ConstSpan log_parameters);
std::unique_ptr<Likelihood> make_negative_binomial(ConstSpan log_parameters);
std::unique_ptr<Likelihood> make_student_t(ConstSpan log_parameters);
std::unique_ptr<Likelihood> make_gamma(ConstSpan log_parameters);

const std::vector<LikelihoodKind>& likelihood_kinds() {
  // The noise's start and bounds are multiples of the target's variance.
  static const LikelihoodParameter kNoise{"noise_variance", 0.5, 1e-16, 1e3};
  static const LikelihoodParameter kDispersion{"dispersion", 1, 1e-4, 1e6};
  static const std::vector<LikelihoodKind> kKinds{
      {"gaussian", Support::real, {kNoise}, make_gaussian},
      {"logistic", Support::binary, {}, make_logistic},
      {"probit", Support::binary, {}, make_probit},
      {"poisson", Support::count, {}, make_poisson},
      {"negative-binomial", Support::count, {kDispersion}, make_negative_binomial},
      {"student-t", Support::real, {kNoise, {"dof", 4, 0.5, 1e3}}, make_student_t},
      {"gamma", Support::positive, {kDispersion}, make_gamma},
  };
  return kKinds;
}

const LikelihoodKind& likelihood_named(const std::string& name) {
  const auto found = std::ranges::find(likelihood_kinds(), name, &LikelihoodKind::name);
  if (found == likelihood_kinds().end()) refuse("there is no likelihood '{}'.", name);
  return *found;
}

bool LikelihoodKind::has(const std::string& parameter) const {
  return std::ranges::find(parameters, parameter, &LikelihoodParameter::name) != parameters.end();
}

void Likelihood::gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const {
  const auto loss = [&](const Lanes& f, Terms& at) { terms(responses, f, at); };
  gaussian_average(loss, {node_spacing(responses), grows_exponentially(), responses.parameters, false}, mean, variance,
                   out);
}

void Likelihood::bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const {
  log_concave_bayes(*this, responses, mean, variance, out);
}

}  // namespace lgm
