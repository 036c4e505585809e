// The members of GlmSummary that concern the fixed effects.
#include <fmt/ranges.h>
#include "core/linalg.hpp"
#include "core/plural.hpp"
#include "model/terms/summary.hpp"

namespace lgm {

GlmSummary::FixedTable GlmSummary::fixed_table() const {
  const Vector means = predictor_.coefficients(weights_.head(predictor_.fixed_size()));
  Vector units(moments_.fixed_sds.size());
  FixedTable out;
  for (const PlacedTerm& term : predictor_.fixed_terms()) {
    const Strings names = term.fixed->names();
    const Strings labels = term.fixed->term_labels();
    for (const Index j : term.fixed->reported()) {
      const Index at = std::ssize(out.rows);
      const Index weight = term.weights.first + j;
      units[at] = unit(term);
      out.rows.push_back({.name = term.prefix + names[j],
                          .mean = units[at] * means[weight] +
                                  (weight == 0 && term.function == 0 && term.fixed->has_intercept() ? target_.mean : 0),
                          .sd = units[at] * moments_.fixed_sds[at],
                          .term = term.prefix + labels[j],
                          .kind = name_of(Term::Kind::fixed),
                          .dof = moments_.fixed_dof[at],
                          .weight = weight});
    }
  }
  if (moments_.fixed_covariance.cols() != units.size()) return out;
  out.covariance = units.asDiagonal() * moments_.fixed_covariance * units.asDiagonal();
  const LikelihoodKind& kind = likelihood_of(model_.spec());
  return moments_.response || kind.is_ordinal() ? with_likelihood(out) : out;
}

/// Each row is A beta + B phi, for the coefficients beta and the likelihood's parameters phi. beta moves by R for each
/// unit of phi, so the covariance is A V A' + (AR + B) cov(phi) (AR + B)'. As in R, an ordinal model has thresholds
/// in place of its intercept, and a model of zeros has the logit of their probability.
GlmSummary::FixedTable GlmSummary::with_likelihood(const FixedTable& given) const {
  const LikelihoodKind& kind = likelihood_of(model_.spec());
  const Index count = std::ssize(given.rows);
  const Index parameters = model_.observation_size();
  const Index first = kind.is_ordinal() ? 1 : 0;
  const bool has_constant_zeros = kind.has("zero_probability") && model_.spec().likelihood.formula_zero.empty();
  const Index added = kind.is_ordinal() ? parameters + 1 : (has_constant_zeros ? 1 : 0);
  FixedTable out{{given.rows.begin() + first, given.rows.end()}};
  Matrix of_beta = Matrix::Zero(count - first + added, count);
  Matrix of_phi = Matrix::Zero(of_beta.rows(), parameters);
  of_beta.topRightCorner(count - first, count - first).setIdentity();
  for (Index j = 0; kind.is_ordinal() && j < added; ++j) {
    const Index at = std::ssize(out.rows);
    of_beta(at, 0) = -1;
    of_phi.row(at).head(j) = point_.theta.head(j).array().exp();
    out.rows.push_back({.name = cut_name(model_.schema().target(), j),
                        .mean = of_phi.row(at).sum() - given.rows[0].mean,
                        .term = "(thresholds)",
                        .kind = "fixed"});
  }
  if (has_constant_zeros) {
    of_phi(count, parameters - 1) = 1;
    out.rows.push_back({.name = "zero:(intercept)",
                        .mean = point_.theta[parameters - 1],
                        .term = "zero:(intercept)",
                        .kind = "fixed"});
  }
  out.covariance = congruence(of_beta.transpose(), given.covariance);
  if (moments_.response && moments_.theta_covariance.size() > 0) {
    Matrix response = moments_.response->leftCols(predictor_.fixed_size()).transpose();
    response.topRows(predictor_.fixed().size()) *= target_.sd;
    const Matrix pull =
        product(of_beta, Matrix(predictor_.coefficients(response)(predictor_.reported(), Eigen::indexing::all))) +
        of_phi;
    out.covariance += congruence(pull.transpose(), moments_.theta_covariance.topLeftCorner(parameters, parameters));
  }
  for (Index j = 0; j < std::ssize(out.rows); ++j) out.rows[j].sd = std::sqrt(out.covariance(j, j));
  return out;
}

/// Names the coefficients that the default prior N(0, 1) moves far. Their marginal q has the precision H, which
/// includes the prior's I. Under a flat prior, one Newton step would move their mean m by (H - I)^-1 m.
std::string GlmSummary::prior_warning() const {
  constexpr double kLargestHarmlessShift = 0.25;
  constexpr double kAlmostFlat = 1e-6;
  constexpr Index kMostNamed = 5;
  const Spec& spec = model_.spec();
  const bool has_default_prior = !spec.has_formula() && spec.glm.prior_sd == GlmSpec().prior_sd &&
                                 !spec.glm.learn_prior_sd && spec.glm.prior.empty() && spec.bounds_evidence() &&
                                 spec.objective.covariance == CovarianceForm::full;
  if (!has_default_prior || moments_.fixed_covariance.size() == 0) return "";
  std::vector<Index> ordinary;  // Without a formula, the coefficients are in the order of their weights.
  std::vector<double> scales;
  Strings names;
  for (const PlacedTerm& term : predictor_.fixed_terms()) {
    const Strings own = term.fixed->names();
    for (Index j = term.fixed->has_intercept() ? 1 : 0; j < term.weights.size; ++j) {
      ordinary.push_back(term.weights.first + j);
      scales.push_back(term.fixed->scale_of(j));
      names.push_back(term.prefix + own[j]);
    }
  }
  // (H - I)^-1 m = (I - V)^-1 V m
  const Matrix covariance =
      as_vector(scales).asDiagonal() * moments_.fixed_covariance(ordinary, ordinary) * as_vector(scales).asDiagonal();
  Matrix rest = (kAlmostFlat - 1) * covariance;
  rest.diagonal().array() += 1;
  const std::optional<Matrix> lower = ordinary.empty() ? std::nullopt : cholesky(std::move(rest));
  if (!lower) return "";
  const Vector shifts = solve_from_cholesky(*lower, covariance * Vector(weights_(ordinary)))
                            .cwiseAbs()
                            .cwiseQuotient(covariance.diagonal().cwiseSqrt());
  std::vector<Index> moved;
  for (Index j = 0; j < shifts.size(); ++j) {
    if (shifts[j] > kLargestHarmlessShift) moved.push_back(j);
  }
  if (moved.empty()) return "";
  std::ranges::stable_sort(moved, std::greater(), [&](Index j) { return shifts[j]; });
  Strings parts;
  for (const Index j : std::span(moved).first(std::min(std::ssize(moved), kMostNamed)))
    parts.push_back(fmt::format("{} by {:.2g}", names[j], shifts[j]));
  return fmt::format(
      "the default prior moves {} by over a quarter of an sd: {}{}. For the estimates of other GLM "
      "programs, give --prior-sd 100 or a --formula.",
      count_of(moved.size(), "coefficient"), fmt::join(parts, ", "), parts.size() < moved.size() ? ", ..." : "");
}

}  // namespace lgm
