#include "model/additive/additive.hpp"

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
  if (spec.has_formula()) return true;
  if (spec.model != ModelKind::glm || !wants_sparse(spec)) return false;
  if (spec.glm.posterior == Posterior::automatic)
    return !spec.glm.random.empty() && !may_stream && !schema.numbered.is_sparse &&
           Design(spec, schema).size > kMostDenseWeights;
  if (schema.numbered.is_sparse)
    refuse_option("posterior", "{} does not apply to sparse LIBSVM features.", name_of(spec.glm.posterior));
  return true;
}

Setup Additive::set_up(const Spec& spec, const Survey& survey, const Observation& observation) {
  constexpr Index kRowsForBaseline = 4096;
  constexpr double kStartingSd = 1e-3;
  Setup setup;
  setup.structure.set_group("terms", AdditivePredictor::survey(spec, survey, observation));
  setup.structure.set("is_sparse", Index{wants_sparse(spec) ? 1 : 0});
  const AdditivePredictor predictor(spec, survey.schema(), setup.structure.group("terms"));
  const Columns sample = survey.sample(kRowsForBaseline);
  Point& start = setup.start;
  start = {CovarianceForm::full, Vector::Zero(predictor.size()), Matrix(predictor.size(), 0), predictor.start()};
  const FixedTerm& fixed = predictor.fixed();
  if (fixed.has_intercept()) start.mean[0] = observation.baseline(Rows(sample)) - fixed.prior_mean()[0];
  if (wants_sparse(spec)) return setup;
  // A dense q starts narrow, since under the prior a rate exp(f) can overflow.
  const Index first_random = fixed.size();
  start.form = CovarianceForm::diagonal;
  start.cov_factor = Vector::Constant(predictor.size(), kStartingSd);
  if (first_random == 0) return setup;
  const Matrix precision = dense_block(
      fixed.penalties(), fixed.scales(predictor.terms()[0].theta.of(entries(start.theta))).of_penalties, first_random);
  start.mean.head(first_random) = cholesky(precision).value().transpose() * Vector(start.mean.head(first_random));
  start.cov_factor.topRows(first_random).array() *= precision.diagonal().array().sqrt().min(1);
  return setup;
}

bool Additive::is_factorized() const {
  return structure_.has("precision") && structure_.group("precision").has("factor_starts");
}

std::string Additive::name() const { return fmt::format("GLM with {} weights and a {} posterior", size(), form()); }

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
  const FixedTerm& fixed = predictor_.fixed();
  found.fixed_covariance =
      fixed.coefficients(fixed.coefficients(covariance.topLeftCorner(fixed.size(), fixed.size())).transpose())
          .topLeftCorner(fixed.reported(), fixed.reported());
  found.fixed_sds = found.fixed_covariance.diagonal().cwiseSqrt();
  found.fixed_dof.setConstant(fixed.reported(), kInfinity);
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
  if (!covariance_) covariance_ = std::make_shared<SparseCovariance>(SparseQ::load(structure_.group("precision")));
  return evaluate_sparse(predictor_, point, covariance_, std::move(part));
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
    if (each->position == 0 && !spec_.glm.has_wide_prior)
      named.push_back({"prior_sd", predictor_.fixed().ordinary_sd(theta)});
    for (const Component& component : each->term->components(theta, warp.latent(0, 1).sd))
      named.push_back({component.name, component.value});
  }
  return named;
}

}  // namespace lgm
