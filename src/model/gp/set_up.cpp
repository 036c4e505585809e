#include "model/gp/set_up.hpp"

#include <numeric>
#include <set>
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "core/random.hpp"
#include "core/stop.hpp"
#include "data/formula_columns.hpp"
#include "model/gp/gp_evaluator.hpp"
#include "model/gp/inducing.hpp"

namespace lgm {
namespace {

constexpr double kNarrowSd = 1e-3;

Matrix inputs_of(const Inputs& inputs, const Rows& rows) {
  Matrix x;
  inputs.fill(rows, x);
  return x;
}

/// The rounding error of k(Z, Z) grows with its order. The gradient in theta passes through the inverse of that matrix
/// twice, and so needs more jitter than q alone does.
double least_jitter(const Spec& spec, bool is_exact, Index inducing) {
  const bool needs_gradient = !is_exact || is_predictive(spec.objective.kind) || spec.objective.smoothing > 0;
  return needs_gradient ? 1e-8 : std::max(3e-15, 1e-16 * static_cast<double>(inducing));
}

Record gp_structure(const Spec& spec, const InducingPlan& plan, Index inducing) {
  Record structure;
  structure.set("inducing", inducing);
  if (plan.sees_all_rows() &&
      (likelihood_of(spec).support == Support::binary || likelihood_of(spec).support == Support::classes))
    structure.set("ties_lengthscales", Index{1});
  if (!plan.covers_inputs()) return structure;
  const bool is_exact = plan.sees_all_rows() && has_exact_evidence(spec);
  structure.set("covers_inputs", Index{1});
  if (is_exact) structure.set("is_exact", Index{1});
  if (spec.gp.picks_jitter) structure.set("jitter", least_jitter(spec, is_exact, inducing));
  return structure;
}

/// A GP at one theta, which gives the whitened features of any inputs.
struct GpFeatures {
  const GpShape& shape;
  Vector theta;
  Matrix inverse = factor_inducing(shape, theta).inverse;

  /// k(x, Z) L^-T. `left` receives the mean of the conditional variance.
  Matrix features(const Matrix& x, double* left = nullptr) const {
    Gram<double> gram(shape.kernel, shape.kernel_part(theta), false);
    const Matrix& cross = gram.forward(x, shape.inducing_part(theta));
    Matrix all = outer_product(cross.leftCols(shape.inducing), inverse);
    if (left != nullptr) *left = (cross.col(shape.inducing) - all.rowwise().squaredNorm()).mean();
    return all;
  }
};

/// The earlier posterior of f at the new inducing inputs: with A = L_new^-1 k(Z_new, Z) L^-T, its mean is Am, and its
/// covariance is I + A (V - I) A'.
Point carried_over(const Point& point, const GpFeatures& before, const GpFeatures& after) {
  constexpr double kAgainstRounding = 1e-9;
  const Matrix map = product(after.inverse, before.features(after.shape.inducing_part(after.theta)));
  Matrix excess = point.covariance();
  excess.diagonal().array() -= 1;
  Matrix covariance = congruence(map.transpose(), excess);
  covariance.diagonal().array() += 1 + kAgainstRounding;
  if (auto lower = cholesky(std::move(covariance)))
    return {CovarianceForm::full, map * point.mean, std::move(*lower), after.theta};
  return {CovarianceForm::diagonal, map * point.mean, Vector::Constant(map.rows(), kNarrowSd), after.theta};
}

/// The first pivots of a Cholesky factorisation that always takes the largest variance that is left, if that is over
/// `least`.
std::vector<Index> greedy_pivots(const Matrix& covariance, Index count, double least) {
  std::vector<Index> pivots;
  Matrix lower(covariance.rows(), count);
  Vector left = covariance.diagonal();
  Vector explained = Vector::Zero(covariance.rows());
  for (Index k = 0; k < count; ++k) {
    heed_stop();
    Index pivot = 0;
    const double variance = left.maxCoeff(&pivot);
    if (!(variance > least)) break;
    const Vector row = lower.row(pivot).head(k);
    if (k > 0) multiply_vector(lower.leftCols(k), Op::plain, row.data(), explained.data());
    lower.col(k) = (covariance.col(pivot) - explained) / std::sqrt(variance);
    left -= lower.col(k).cwiseAbs2();
    pivots.push_back(pivot);
  }
  return pivots;
}

/// A further function shares f's kernel, so its formula can only name the same columns.
void require_shared_features(const Spec& spec, const Inputs& inputs) {
  std::set<std::string> features;
  for (const Inputs::Feature& feature : inputs.features()) features.insert(feature.column->name);
  each_further_formula(spec, [&](const std::string& /*name*/, const Formula& further) {
    std::set<std::string> named;
    further.each_variable([&](const Variable& variable) { named.insert(variable.value.label()); });
    if (!further.has(TermCall::Kind::group) && (further.has_dot ? named.empty() : named == features)) return;
    refuse_option("formula",
                  "under --model gp adds a GP with the same features and kernel, so write '~ .'.\nFor other terms, use "
                  "a GLM with --formula.");
  });
}

}  // namespace

Point narrow_q(Index inducing, Index functions, const Vector& theta) {
  if (functions == 1)
    return {CovarianceForm::diagonal, Vector::Zero(inducing), Vector::Constant(inducing, kNarrowSd), theta};
  return {CovarianceForm::full, Vector::Zero(functions * inducing),
          kNarrowSd * Matrix::Identity(inducing, inducing).replicate(1, functions), theta};
}

std::vector<Index> gp_rows_to_sample(const Spec& spec, Index rows) {
  std::vector<Index> wanted(std::min(rows, gp_sample_rows(spec)));
  std::iota(wanted.begin(), wanted.end(), 0);
  const Random random(spec.solver.seed, Purpose::sample);
  for (Index k = spec.gp.starts_from_first_rows() ? spec.gp.inducing : 0;
       std::ssize(wanted) < rows && k < std::ssize(wanted); ++k)
    wanted[k] = random.permuted(k, rows);
  return wanted;
}

Index count_inducing(const Spec& spec, const Schema& schema, const Rows& sample) {
  const Matrix x = inputs_of(Inputs(schema), sample);
  return InducingPlan(spec, x).count();
}

Setup set_up_gp(const Spec& spec, const Schema& schema, const Rows& sample, const Observation& observation) {
  const Inputs inputs(schema);
  if (!spec.gp.shares_features) Kernel(spec.gp.kernel, inputs).require_all_used(inputs);
  require_shared_features(spec, inputs);
  const Matrix x = inputs_of(inputs, sample);
  const InducingPlan plan(spec, x);
  const Matrix z = plan.choose(inputs);
  Setup setup{gp_structure(spec, plan, z.rows())};
  if (z.rows() < spec.gp.inducing && !plan.covers_inputs() && !spec.gp.starts_from_file()) {
    setup.notes.push_back(fmt::format("{} inducing inputs are used, not {}: there are no more distinct inputs{}.",
                                      z.rows(), spec.gp.inducing,
                                      spec.solver.certifiable ? " in the rows that --certifiable splits off" : ""));
  }
  const GpShape shape(spec, schema, setup.structure);
  Vector theta(shape.theta_size());
  shape.mean_part(theta) = spec.intercept ? observation.baseline(sample) : 0;
  theta.segment(shape.kernel_block.first, shape.kernel_block.size) =
      shape.kernel.start(spec, variance_of_z(spec, schema), x, observation.targets(sample));
  shape.inducing_part(theta) = z;
  setup.start = narrow_q(z.rows(), shape.functions, theta);
  return setup;
}

Setup adapt_gp(const Spec& spec, const Schema& schema, const Rows& sample, const Setup& earlier) {
  constexpr double kClearlyLess = 0.25;
  const GpShape old_shape(spec, schema, earlier.structure);
  const Matrix x = inputs_of(old_shape.inputs, sample);
  Spec choice = spec;
  choice.gp.inducing_init = "kmeans";
  if (!spec.gp.resizes && !old_shape.covers_inputs) choice.gp.inducing = old_shape.inducing;
  const InducingPlan plan(choice, x);
  Setup kept{gp_structure(spec, plan, old_shape.inducing), earlier.start};
  const bool needs_more_jitter = spec.gp.picks_jitter && !spec.is_fixed(Fixed::kernel);
  kept.structure.set("jitter",
                     std::max(old_shape.jitter, needs_more_jitter ? least_jitter(spec, false, old_shape.inducing) : 0));
  kept.structure.erase("is_exact");
  if (!old_shape.covers_inputs) kept.structure.erase("covers_inputs");
  if (!spec.gp.resizes && (spec.is_fixed(Fixed::inducing) || spec.gp.inducing_init != "kmeans")) return kept;

  const Matrix z = plan.choose(old_shape.inputs);
  Setup fresh{gp_structure(spec, plan, z.rows())};
  const GpShape shape(spec, schema, fresh.structure);
  const GpFeatures before{old_shape, earlier.start.theta};
  const GpFeatures after{shape, joined(before.theta.head(shape.inducing_block.first), z.reshaped())};
  if (before.inverse.size() == 0 || after.inverse.size() == 0) return kept;
  if (!plan.covers_inputs() && z.rows() == old_shape.inducing) {
    double left_before = 0;
    double left_after = 0;
    before.features(x, &left_before);
    after.features(x, &left_after);
    if (left_after > kClearlyLess * left_before) return kept;
  }
  fresh.start = shape.functions == 1 ? carried_over(earlier.start, before, after)
                                     : narrow_q(z.rows(), shape.functions, after.theta);
  for (Index k = 0; shape.functions > 1 && k < shape.functions; ++k) {
    const Point block = carried_over(earlier.start.block(k), before, after).in_form(CovarianceForm::full);
    fresh.start.mean.segment(k * z.rows(), z.rows()) = block.mean;
    block_of(fresh.start.cov_factor, k) = block.cov_factor;
  }
  return fresh;
}

Setup cover_inputs(const Spec& spec, const Schema& schema, const Rows& sample, const Setup& earlier) {
  Spec covering = spec;
  covering.gp.inducing = sample.count();
  covering.gp.picks_inducing = false;
  covering.gp.resizes = true;
  return adapt_gp(covering, schema, sample, earlier);
}

/// The old inputs come first, so their whitened values keep their q, and those of the new ones have the prior's.
Setup add_inducing(const Spec& spec, const Schema& schema, const Rows& sample, const Setup& earlier, Index count) {
  constexpr Index kCandidatesForEach = 4;
  constexpr double kLeastJitters = 10;  // An input with less conditional variance adds nothing.
  const GpShape shape(spec, schema, earlier.structure);
  const Point& point = earlier.start;
  const GpFeatures before{shape, point.theta};
  if (before.inverse.size() == 0) return earlier;
  const Matrix x = inputs_of(shape.inputs, sample.part(0, std::min(sample.count(), kCandidatesForEach * count)));
  Matrix conditional = -outer_square(before.features(x));
  conditional += Gram<double>(shape.kernel, shape.kernel_part(point.theta), false).forward(x, x).leftCols(x.rows());
  const std::vector<Index> added = greedy_pivots(
      conditional, count, kLeastJitters * shape.jitter * shape.kernel.total_variance(shape.kernel_part(point.theta)));
  if (const double least = least_jitter(spec, false, shape.inducing);
      std::ssize(added) < count && spec.gp.picks_jitter && shape.jitter > least) {
    const Record finer = Record(earlier.structure).set("jitter", least);
    const GpShape finer_shape(spec, schema, finer);
    if (const GpFeatures after{finer_shape, point.theta}; after.inverse.size() > 0) {
      const Setup refined{finer, carried_over(point, before, after).in_form(CovarianceForm::full)};
      return add_inducing(spec, schema, sample, refined, count);
    }
  }

  const Index size = shape.inducing + std::ssize(added);
  Matrix z(size, x.cols());
  z.topRows(shape.inducing) = shape.inducing_part(point.theta);
  z.bottomRows(std::ssize(added)) = x(added, Eigen::indexing::all);
  Setup larger{earlier.structure,
               {CovarianceForm::full, joined(point.mean, Vector::Zero(std::ssize(added))), Matrix::Identity(size, size),
                joined(point.theta.head(shape.inducing_block.first), z.reshaped())}};
  larger.structure.set("inducing", size);
  larger.start.cov_factor.topLeftCorner(shape.inducing, shape.inducing) = point.cov_factor;
  return larger;
}

}  // namespace lgm
