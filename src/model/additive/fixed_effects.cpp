// The members of AdditiveSummary that concern the fixed effects.
#include "core/linalg.hpp"
#include "model/additive/summary.hpp"
#include "model/glm/prior.hpp"

namespace lgm {

AdditiveSummary::FixedEffects AdditiveSummary::fixed_effects() const {
  const Vector means = predictor_.coefficients(weights_);
  Vector units(means.size());
  FixedEffects out;
  for (const PlacedTerm* each : predictor_.fixed_terms()) {
    const FixedTerm& fixed = *each->fixed();
    const Strings names = fixed.weight_labels().levels;
    for (Index j = 0; j < fixed.reported(); ++j) {
      const Index at = std::ssize(out.rows);
      units[at] = unit(*each);
      const double centre = at == 0 && each->function == 0 && fixed.has_intercept() ? target_.mean : 0;
      out.rows.push_back({.name = each->prefix + names[j],
                          .mean = units[at] * means[at] + centre,
                          .sd = units[at] * moments_.fixed_sds[at],
                          .term = each->prefix + fixed.term_of(j),
                          .dof = moments_.fixed_dof[at]});
    }
  }
  if (moments_.fixed_covariance.cols() != means.size()) return out;
  out.covariance = units.asDiagonal() * moments_.fixed_covariance * units.asDiagonal();
  return moments_.fixed_response || likelihood_of(model_.spec()).is_ordinal() ? with_likelihood(out) : out;
}

/// Each row is A beta + B phi, for the coefficients beta and the likelihood's parameters phi. beta moves by R for each
/// unit of phi, so the covariance is A V A' + (AR + B) cov(phi) (AR + B)'. As in R, an ordinal model has thresholds
/// in place of its intercept, and a model of zeros has the logit of their probability.
AdditiveSummary::FixedEffects AdditiveSummary::with_likelihood(const FixedEffects& given) const {
  const LikelihoodKind& kind = likelihood_of(model_.spec());
  const Index count = std::ssize(given.rows);
  const Index parameters = model_.observation_size();
  const Index first = kind.is_ordinal() ? 1 : 0;
  const Index added = kind.is_ordinal() ? parameters + 1 : (kind.has("zero_probability") ? 1 : 0);
  FixedEffects out{{given.rows.begin() + first, given.rows.end()}};
  Matrix of_beta = Matrix::Zero(count - first + added, count);
  Matrix of_phi = Matrix::Zero(of_beta.rows(), parameters);
  of_beta.topRightCorner(count - first, count - first).setIdentity();
  for (Index j = 0; kind.is_ordinal() && j < added; ++j) {
    const Index at = std::ssize(out.rows);
    of_beta(at, 0) = -1;
    of_phi.row(at).head(j) = theta_.head(j).array().exp();
    out.rows.push_back({.name = cut_name(model_.schema().target(), j),
                        .mean = of_phi.row(at).sum() - given.rows[0].mean,
                        .term = "(thresholds)"});
  }
  if (kind.has("zero_probability")) {
    of_phi(count, parameters - 1) = 1;
    out.rows.push_back({.name = "zero:(intercept)", .mean = theta_[parameters - 1], .term = "zero:(intercept)"});
  }
  out.covariance = congruence(of_beta.transpose(), given.covariance);
  if (moments_.fixed_response && moments_.theta_covariance.size() > 0) {
    const Matrix pull = target_.sd * of_beta.lazyProduct(*moments_.fixed_response) + of_phi;
    out.covariance += congruence(pull.transpose(), moments_.theta_covariance.topLeftCorner(parameters, parameters));
  }
  for (Index j = 0; j < std::ssize(out.rows); ++j) out.rows[j].sd = std::sqrt(out.covariance(j, j));
  return out;
}

/// The marginal q of the ordinary weights has the precision of their prior, which is I, added to that of the data.
std::string AdditiveSummary::prior_warning() const {
  const Vector means = predictor_.coefficients(weights_);
  if (!has_default_prior(model_.spec()) || moments_.fixed_covariance.cols() != means.size()) return "";
  std::vector<Index> ordinary;
  std::vector<double> scales;
  Strings names;
  for (Index at = 0; const PlacedTerm* each : predictor_.fixed_terms()) {
    const FixedTerm& fixed = *each->fixed();
    const Strings own = fixed.weight_labels().levels;
    for (Index j = 0; j < fixed.reported(); ++j, ++at) {
      if (j == 0 && fixed.has_intercept()) continue;
      ordinary.push_back(at);
      scales.push_back(fixed.scale_of(j));
      names.push_back(each->prefix + own[j]);
    }
  }
  const Matrix covariance =
      as_vector(scales).asDiagonal() * moments_.fixed_covariance(ordinary, ordinary) * as_vector(scales).asDiagonal();
  std::optional<Matrix> lower = ordinary.empty() ? std::nullopt : cholesky(covariance);
  if (!lower) return "";
  return shrinkage_warning(names, means(ordinary).cwiseProduct(as_vector(scales)), covariance.diagonal(),
                           invert_from_cholesky(std::move(*lower)), std::vector<bool>(names.size(), true));
}

}  // namespace lgm
