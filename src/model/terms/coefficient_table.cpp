// The members of GlmSummary that concern the fixed effects.

#include "core/linalg.hpp"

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
  // A column for each row of the spread, with the change that it makes in the coefficients.
  Matrix pull(units.size(), 0);
  if (moments_.spread.size() > 0)
    pull = units.asDiagonal() * predictor_.coefficients(moments_.spread.leftCols(predictor_.fixed_size()).transpose())(
                                    predictor_.reported(), Eigen::indexing::all);
  for (Index j = 0; j < pull.rows(); ++j) out.rows[j].sd = std::hypot(out.rows[j].sd, pull.row(j).norm());
  if (moments_.fixed_covariance.cols() != units.size() || units.size() == 0) return out;
  out.covariance = units.asDiagonal() * moments_.fixed_covariance * units.asDiagonal();
  return moments_.spread.size() > 0 || likelihood_of(model_.spec()).is_ordinal() ? with_theta(out, pull) : out;
}

/// Each row is A beta + B phi, for the coefficients beta and the likelihood's parameters phi. Theta's uncertainty
/// moves beta by R and phi by T, so the covariance is A V A' + (AR + BT)(AR + BT)'. As in R, an ordinal model has
/// thresholds in place of its intercept, and a model of zeros has the logit of their probability.
GlmSummary::FixedTable GlmSummary::with_theta(const FixedTable& given, const Matrix& pull) const {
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
  const Index lowest = kind.is_ordinal() ? used_classes(model_.schema().target()).lowest : 0;
  const double first_cut = -point_.theta.head(lowest).array().exp().sum();
  for (Index j = 0; kind.is_ordinal() && j < added; ++j) {
    const Index at = std::ssize(out.rows);
    of_beta(at, 0) = -1;
    of_phi.row(at).head(j) = point_.theta.head(j).array().exp();
    out.rows.push_back({.name = cut_name(model_.schema().target(), j),
                        .mean = first_cut + of_phi.row(at).sum() - given.rows[0].mean,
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
  Matrix root = of_beta.lazyProduct(pull);
  if (moments_.responding > 0)
    root.leftCols(moments_.responding) += of_phi.lazyProduct(moments_.theta_root(parameters).topRows(parameters));
  if (root.cols() > 0) out.covariance += outer_square(root);
  for (Index j = 0; j < std::ssize(out.rows); ++j) {
    out.rows[j].sd = std::sqrt(out.covariance(j, j));
    if (moments_.clustered) out.rows[j].dof = moments_.fixed_dof[0];
  }
  return out;
}

}  // namespace lgm
