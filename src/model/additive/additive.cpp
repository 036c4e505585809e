#include "model/additive/additive.hpp"

#include "cluster/memory.hpp"
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "model/glm/design.hpp"

namespace lgm {
namespace {

Index count_numbers(const Record& record) {
  Index count = 0;
  for (const auto& [name, value] : record.values())
    count += std::holds_alternative<Array>(*value) ? record.matrix(name).size() : 1;
  for (const auto& [name, group] : record.groups()) count += count_numbers(group);
  return count;
}

/// What any sparse fit needs for each weight: its prior's entries, its part of the factor, and its row of the run file.
void require_memory_for(const AdditivePredictor& predictor) {
  constexpr double kBytesForEachWeight = 400;
  const PlacedTerm& largest = predictor.terms().back();
  memory_budget().require(kBytesForEachWeight * static_cast<double>(predictor.size()),
                          fmt::format("{}, with its {} weights,", largest.label(), largest.weights.size),
                          "Use fewer levels, steps or cells.");
}

DensePrior required_prior(const AdditivePredictor& predictor, const Vector& theta) {
  std::optional<DensePrior> prior = DensePrior::at(predictor, theta);
  if (!prior) throw std::runtime_error("the prior's precision matrix is not positive definite.");
  return std::move(*prior);
}

}  // namespace

Additive::Additive(const Spec& spec, const Schema& schema, Record structure)
    : spec_(spec), structure_(std::move(structure)), predictor_(spec, schema, structure_.group("terms")) {}

bool Additive::wants_sparse(const Spec& spec) {
  return spec.glm.posterior != Posterior::dense && !spec.needs_dense_posterior() &&
         !(spec.has_formula() && Formula::parse(spec.glm.formula).has(TermCall::Kind::gp));
}

bool Additive::suits(const Spec& spec, const Schema& schema, bool may_stream) {
  // Up to this size, a dense step takes no longer than reading the data.
  constexpr Index kMostDenseWeights = 1000;
  if (spec.model != ModelKind::glm) return false;
  if (spec.has_formula() || spec.has_several_functions()) return true;
  if (!wants_sparse(spec)) return false;
  // Only the sparse path finds how the coefficients move with a likelihood's parameters.
  if (spec.glm.posterior == Posterior::automatic)
    return !may_stream && !schema.numbered.is_sparse &&
           (likelihood_of(spec).is_coupled ||
            (!spec.glm.random.empty() && Design(spec, schema).size > kMostDenseWeights));
  if (schema.numbered.is_sparse)
    refuse_option("posterior", "{} does not apply to sparse LIBSVM features.", name_of(spec.glm.posterior));
  return true;
}

Setup Additive::set_up(const Spec& spec, const Survey& survey, const Observation& observation) {
  constexpr Index kRowsForBaseline = 4096;

  Setup setup;
  setup.structure.set_group("terms", AdditivePredictor::survey(spec, survey, observation));
  setup.structure.set("is_sparse", Index{wants_sparse(spec) ? 1 : 0});
  const AdditivePredictor predictor(spec, survey.schema(), setup.structure.group("terms"));
  if (wants_sparse(spec)) require_memory_for(predictor);
  const Columns sample = survey.sample(kRowsForBaseline);
  Point& start = setup.start;
  start = {CovarianceForm::full, Vector::Zero(predictor.size()), Matrix(predictor.size(), 0), predictor.start()};
  for (const PlacedTerm* each : predictor.fixed_terms()) {
    if (each->fixed()->has_intercept())
      start.mean[each->weights.first] =
          observation.baseline(Rows(sample), each->function) - each->fixed()->prior_mean()[0];
  }
  if (wants_sparse(spec)) return setup;

  start.form = CovarianceForm::diagonal;
  start.cov_factor = Vector::Constant(predictor.size(), kStartingSd);
  for (const PlacedTerm* each : predictor.fixed_terms()) {
    const auto [first, count] = each->weights;
    if (count == 0) continue;
    const Matrix precision = dense_block(each->term->penalties(),
                                         each->term->scales(each->theta.of(entries(start.theta))).of_penalties, count);
    start.mean.segment(first, count) =
        cholesky(precision).value().transpose() * Vector(start.mean.segment(first, count));
    start.cov_factor.middleRows(first, count).array() *= precision.diagonal().array().sqrt().min(1);
  }
  return setup;
}

bool Additive::is_factorized() const {
  return structure_.has("precision") && structure_.group("precision").has("factor_starts");
}

std::string Additive::name() const {
  return fmt::format("GLM {}with {} weights and a {} posterior",
                     predictor_.functions() > 1 ? fmt::format("of {} functions ", predictor_.functions()) : "", size(),
                     form());
}

Vector Additive::weights(const Point& point) const {
  return predictor_.with_prior_mean(
      holds_sparse(point) ? point.mean : Vector(required_prior(predictor_, point.theta).unwhitening * point.mean));
}

FitMoments Additive::moments(const Point& point) const {
  if (holds_sparse(point)) return from_record<FitMoments>(structure_.group("moments"));
  const DensePrior prior = required_prior(predictor_, point.theta);
  const Matrix covariance = congruence(prior.unwhitening.transpose(), point.covariance());
  Matrix band = Matrix::Zero(FitMoments::band_width(predictor_), size());
  for (Index k = 0; k < band.rows(); ++k) band.row(k).tail(size() - k) = covariance.diagonal(k);
  // A curve's block of QV has the same trace as its block of the whitened covariance.
  FitMoments found = FitMoments::of(predictor_, band, point.variances());
  found.fixed_covariance = predictor_.coefficients(predictor_.coefficients(covariance).transpose());
  found.fixed_sds = found.fixed_covariance.diagonal().cwiseSqrt();
  found.fixed_dof.setConstant(found.fixed_sds.size(), kInfinity);
  return found;
}

Point Additive::densified(const Point& point) const {
  if (!holds_sparse(point)) return point;
  const SparseQ q = SparseQ::load(structure_.group("precision"));
  Matrix precision = Matrix::Zero(size(), size());
  q.pattern.each(
      [&](Index row, Index column, Index at) { precision(column, row) = precision(row, column) = q.precision[at]; });
  const Matrix lower = required_prior(predictor_, point.theta).lower;
  return {CovarianceForm::full, lower.transpose() * point.mean,
          inner_product(lower, invert_lower(cholesky(std::move(precision)).value()).transpose()), point.theta};
}

std::unique_ptr<LatentEvaluator> Additive::begin(const Query& query, const Point& point, PredictorPart part) const {
  if (!holds_sparse(point)) return evaluate_dense(predictor_, query, point, std::move(part));
  return evaluate_sparse(predictor_, point, sparse_covariance(), std::move(part));
}

std::shared_ptr<const SparseCovariance> Additive::sparse_covariance() const {
  if (!covariance_) covariance_ = std::make_shared<SparseCovariance>(SparseQ::load(structure_.group("precision")));
  return covariance_;
}

LinearForm Additive::linear_form(const Point& point, const PredictorPart& part) const {
  LinearForm form{predictor_.functions(),
                  0,
                  {{weights(point)}},
                  [this, theta = point.theta, part](const Rows& rows, Index function) {
                    return predictor_.entries(rows, entries(theta), part.groups, part.only, function);
                  }};
  std::shared_ptr<const WeightSpread>& spread = form.blocks[0].spread;
  if (holds_sparse(point)) {
    spread = sparse_covariance();
  } else if (point.form == CovarianceForm::point) {
    spread = dense_spread(Matrix::Zero(size(), 1));
  } else {
    spread = dense_spread(
        required_prior(predictor_, point.theta).unwhitened(point.in_form(CovarianceForm::full).cov_factor, Op::plain));
  }
  for (const PlacedTerm& each : predictor_.terms()) {
    const auto process = each->residual(each.theta.of(entries(point.theta)));
    if (process && part.only.value_or(each.label()) == each.label()) form.residuals.push_back(*process);
  }
  return form;
}

/// Whatever the terms learned of the data counts too, such as the scales of columns and the ranges of splines.
Index Additive::numbers_from_data(const Vector& theta) const {
  return theta.size() + count_numbers(structure_.group("terms"));
}

/// The weights themselves stay as they are.
Point Additive::transport(Point point, const Vector& theta) const {
  const std::optional<DensePrior> before = DensePrior::at(predictor_, point.theta);
  const std::optional<DensePrior> after = DensePrior::at(predictor_, theta);
  point.theta = theta;
  if (!before || !after) return point;
  const Matrix change = inner_product(after->lower, before->unwhitening);
  point.mean = change * point.mean;
  point.cov_factor = point.form == CovarianceForm::full ? product(change, point.cov_factor)
                                                        : Matrix(change.diagonal().asDiagonal() * point.cov_factor);
  return point;
}

std::vector<Hyperparameter> Additive::hyperparameters(const Point& point, const Warp& warp) const {
  std::vector<Hyperparameter> named;
  for (const PlacedTerm* each : predictor_.in_formula_order()) {
    const ConstSpan theta = each->theta.of(entries(point.theta));
    if (each->fixed() != nullptr && !spec_.glm.has_wide_prior && (each->function == 0 || spec_.glm.learn_prior_sd))
      named.push_back({(spec_.glm.learn_prior_sd ? each->prefix : "") + "prior_sd", each->fixed()->ordinary_sd(theta)});
    for (const Component& component : each->term->components(theta, each->function == 0 ? warp.latent(0, 1).sd : 1))
      named.push_back({each->prefix + component.name, component.value});
  }
  return named;
}

}  // namespace lgm
