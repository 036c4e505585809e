#include "core/options.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/unicode.hpp"

namespace lgm {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Reading, delimiter, decimal, encoding, skip_rows, datasets, quotes,
                                                na_values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(
    Options, data, test, reading, test_datasets, target, features, ignore, categorical, random, weights, offset, trials,
    positive, missing, transform, standardize, intercept, model, likelihood, noise_variance, dispersion, dof, objective,
    eta, smoothing, loss, covariance, max_mean_norm, min_eigenvalue, max_eigenvalue, max_covariance_norm, block_rows,
    prior_sd, learn_prior_sd, intercept_sd, prior, inducing, inducing_init, kernel, lengthscale, kernel_variance,
    jitter, topics, vocab, topics_init, prior_mean, prior_covariance, points, certifiable, follows_candidate,
    shares_features, fix, init, precision, tolerance, max_iterations, seed)

namespace {

nlohmann::json with_texts_changed(nlohmann::json json, std::string (*change)(std::string_view)) {
  if (json.is_string()) return change(json.get<std::string>());
  if (json.is_structured()) {
    for (nlohmann::json& item : json) item = with_texts_changed(std::move(item), change);
  }
  return json;
}

}  // namespace

bool contains(const Strings& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

bool Options::holds(const std::string& part) const { return contains(fix, part) || contains(fix, "all"); }

Strings Options::model_files() const {
  Strings paths{prior, vocab, topics_init, prior_mean, prior_covariance};
  if (!contains({"kmeans", "first"}, inducing_init)) paths.push_back(inducing_init);
  std::erase(paths, "");
  return paths;
}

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

std::string Options::to_json() const { return with_texts_changed(*this, with_bytes_as_characters).dump(); }

Options Options::from_json(const std::string& text) {
  return with_texts_changed(nlohmann::json::parse(text), with_bytes_restored).get<Options>();
}

}  // namespace lgm
