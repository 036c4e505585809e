#include "core/options.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace lgm {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Reading, delimiter, decimal, encoding, skip_rows, datasets)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(
    Options, data, test, reading, test_datasets, target, features, ignore, categorical, random, weights, offset, trials,
    positive, missing, transform, standardize, intercept, model, likelihood, noise_variance, dispersion, dof, objective,
    eta, smoothing, loss, covariance, max_mean_norm, min_eigenvalue, max_eigenvalue, max_covariance_norm, block_rows,
    prior_sd, learn_prior_sd, intercept_sd, prior, inducing, inducing_init, kernel, lengthscale, kernel_variance,
    jitter, topics, vocab, topics_init, prior_mean, prior_covariance, points, certifiable, follows_candidate,
    shares_features, fix, init, precision, tolerance, max_iterations, seed)

bool contains(const Strings& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

bool Options::holds(const std::string& part) const { return contains(fix, part) || contains(fix, "all"); }

void Options::take_inputs(const Options& other) {
  data = other.data;
  test = other.test;
  reading = other.reading;
  target = other.target;
  max_iterations = other.max_iterations;
}

bool Options::bounds_evidence() const {
  return contains({"elbo", "collapsed", "joint", "mean-field"}, objective) && (eta == 0 || eta == 1) &&
         smoothing == 0 && loss == "log" && covariance != "point" && !certifiable;
}

std::string Options::to_json() const {
  return nlohmann::json(*this).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Options Options::from_json(const std::string& text) { return nlohmann::json::parse(text).get<Options>(); }

}  // namespace lgm
