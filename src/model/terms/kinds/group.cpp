// (1 + x | g): each group has its own p effects, with one covariance Sigma for all the groups. Theta is the log sds,
// and then, unless the bar is double, the atanh of the canonical partial correlations, row by row.
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "data/formula_columns.hpp"
#include "model/terms/copies.hpp"
#include "model/terms/grouping.hpp"
#include "model/terms/model_matrix.hpp"
#include "model/terms/term.hpp"

namespace lgm {
namespace {

/// The lower factor of Sigma.
Matrix covariance_factor(Index effects, ConstSpan theta) {
  Matrix lower = Matrix::Zero(effects, effects);
  for (Index i = 0, next = effects; i < effects; ++i) {
    double rest = std::exp(theta[i]);
    for (Index j = 0; std::ssize(theta) > effects && j < i; ++j, ++next) {
      lower(i, j) = rest * std::tanh(theta[next]);
      rest /= std::cosh(theta[next]);
    }
    lower(i, i) = rest;
  }
  return lower;
}

/// N(0, Sigma). Each entry of the inverse of Sigma is the scale of a penalty of its own.
Prior unstructured(Index effects, bool is_correlated, double log_unit) {
  Prior prior{effects};
  prior.add_log_sds(effects, log_unit);
  prior.add_correlations(is_correlated ? effects * (effects - 1) / 2 : 0, 0);
  prior.penalties = [effects] {
    std::vector<PenaltyEntry> all;
    for (Index i = 0; i < effects; ++i) {
      for (Index j = 0; j <= i; ++j) all.push_back(PenaltyEntry::at(i, j, j * effects + i, 1));
    }
    return all;
  };
  prior.scales = [effects](ConstSpan theta) {
    const Matrix lower = covariance_factor(effects, theta);
    return PriorScales{invert_from_cholesky(lower).reshaped(), -2 * lower.diagonal().array().log().sum()};
  };
  prior.own_variances = [effects](ConstSpan theta, const RowEntries& rows) -> Vector {
    return rows.values.lazyProduct(covariance_factor(effects, theta)).rowwise().squaredNorm();
  };
  return prior;
}

std::vector<Component> group_components(const Matrix& covariance, const Strings& names, const std::string& grouping,
                                        bool is_correlated, double unit) {
  const Vector sds = covariance.diagonal().cwiseSqrt();
  std::vector<Component> all;
  for (Index j = 0; j < sds.size(); ++j)
    all.push_back(
        {fmt::format("random_sd[{}{}]", names[j] == "(intercept)" ? "" : names[j] + " | ", grouping), unit * sds[j]});
  for (Index i = 1; is_correlated && i < sds.size(); ++i) {
    for (Index j = 0; j < i; ++j) {
      all.push_back({fmt::format("random_cor[{}, {} | {}]", names[j], names[i], grouping),
                     covariance(i, j) / (sds[i] * sds[j]), Component::Kind::correlation});
    }
  }
  return all;
}

Term make_group(const TermSource& source) {
  const TermCall& call = source.call;
  const std::string name = label_of(call.grouping);
  const Grouping grouping(call.grouping, source.schema, source.structure);
  const NamedColumns columns = side_by_side(model_matrix(call.effects, source.schema, source.structure));
  const Index effects = columns.basis.size;
  Matrix to_units = columns.scaling.col(1).cwiseInverse().asDiagonal();
  to_units.row(0) -= columns.scaling.col(0).cwiseQuotient(columns.scaling.col(1));

  Prior within = unstructured(effects, call.is_correlated, source.log_unit);
  if (source.spec.is_fixed(Fixed::prior)) within.start.head(effects).setConstant(std::log(source.spec.glm.prior_sd));
  within.components = [=, is_correlated = call.is_correlated](ConstSpan theta, double unit) {
    return group_components(outer_square(product(to_units, covariance_factor(effects, theta))), columns.names(), name,
                            is_correlated, unit);
  };
  const auto labels = [=] {
    WeightLabels all{{}, columns.names()};
    if (all.effects[0] == "(intercept)") all.effects[0].clear();
    return all;
  };
  Term one{call.label, Term::Kind::random, columns.basis, within, labels, 0, to_units};
  for (const Interaction& term : call.effects.terms) {
    for (const Variable& variable : term)
      variable.each_column([&](const Variable& each) { one.columns.push_back(column_of(source.schema, each)); });
  }
  Term all = copied(one, grouping, name + "=");
  all.has_levels = true;
  return all;
}

Record survey_groups(const TermSource& source, const Survey& survey, const Observation& /*observation*/) {
  const TermCall& call = source.call;
  Index effects = 0;
  for (const NamedColumns& each : model_matrix(call.effects, source.schema, {})) effects += each.basis.size;
  if (effects < 1 || effects > kMostGroupEffects)
    refuse_option("formula", "gives each group of {} {} effects, but needs 1 to {}.", call.label, effects,
                  kMostGroupEffects);
  // Centring only changes the coordinates of a full Sigma, but it would change the meaning of a diagonal one.
  Record structure = survey_model_matrix(call.effects, survey, call.is_correlated ? Scaling::centred : Scaling::scaled);
  const Record groups = Grouping::survey(call.grouping, survey);
  if (groups.has("keys")) structure.set_vector("keys", groups.vector("keys"));
  if (source.spec.has_formula() && Grouping(call.grouping, source.schema, structure).size() < 2)
    refuse_option("formula", "has {}, but all the rows are in one group.", call.label);
  return structure;
}

}  // namespace

TermDefinition group_definition() { return {survey_groups, make_group}; }

}  // namespace lgm
