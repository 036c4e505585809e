#include "model/terms/glm.hpp"

#include "cluster/memory.hpp"
#include "core/error.hpp"
#include "core/serialize.hpp"
#include "model/dense_memory.hpp"
#include "model/terms/dense_evaluator.hpp"
#include "model/terms/forecasts.hpp"
#include "model/terms/inducing_basis.hpp"

namespace lgm {
namespace {

Index count_numbers(const Record& record) {
  Index count = 0;
  for (const auto& [name, value] : record.values())
    count += std::holds_alternative<Array>(*value) ? record.matrix(name).size() : 1;
  for (const auto& [name, group] : record.groups()) count += count_numbers(group);
  return count;
}

/// Both forms give the same numbers. A dense one stores its covariance, and serves small models of any objective.
bool wants_sparse(const Spec& spec, const LinearPredictor& predictor) {
  // Up to this size, a dense step takes no longer than reading the data.
  constexpr Index kMostDenseWeights = 1000;
  if (spec.glm.posterior != PosteriorForm::automatic) return spec.glm.posterior != PosteriorForm::dense;
  if (spec.needs_dense_posterior()) return false;
  if (predictor.size() > std::max(kMostDenseWeights, predictor.fixed_size())) return true;
  return !spec.has_several_functions() && !predictor.has_gp() && (spec.has_formula() || likelihood_of(spec).is_coupled);
}

/// What any fit needs for each weight: its prior's entries, its part of a factor, and its row of the run file.
constexpr double kBytesForEachWeight = 400;

void require_memory_for(const LinearPredictor& predictor) {
  const PlacedTerm& largest = predictor.terms().back();
  memory_budget().require(
      kBytesForEachWeight * static_cast<double>(predictor.size()),
      fmt::format("{}{}, with its {} weights,", largest.prefix, largest.label, largest.weights.size),
      "Use fewer levels, times or cells.");
}

void require_clusters(const Column& column, const LinearPredictor& predictor) {
  if (column.levels.size() < 2) refuse_option("cluster", "names '{}', whose rows are all in one cluster.", column.name);
  if (predictor.fixed_size() == 0 || predictor.fixed_size() > FitMoments::kMostForCovariance)
    refuse_option("cluster", "needs 1 to {} fixed effects, and the model has {}.", FitMoments::kMostForCovariance,
                  predictor.fixed_size());
  constexpr double kBytesForEachSum = 100;
  memory_budget().require(kBytesForEachSum * static_cast<double>(predictor.fixed_size()) *
                              static_cast<double>(std::ssize(column.levels) + predictor.size()),
                          "the clusters' scores", "Use fewer fixed effects or clusters.");
}

}  // namespace

Glm::Glm(const Spec& spec, const Schema& schema, Record structure)
    : spec_(spec),
      schema_(schema),
      structure_(std::move(structure)),
      predictor_(spec, schema, structure_.group("terms")),
      has_diagonal_prior_(!is_sparse() && Whitening::is_diagonal(predictor_)) {
  if (structure_.has("moments")) uncertainty_ = from_record<ThetaUncertainty>(structure_.group("moments"));
  if (!uncertainty_.is_propagated) uncertainty_.set_spread({}, {}, 0);
}

Record Glm::structure_for(const Spec& spec, const Schema& schema, const Record& terms) {
  const LinearPredictor predictor(spec, schema, terms);
  if (spec.glm.levels == LevelFamily::free_form && !predictor.has_free_levels())
    refuse_option("level-family",
                  "free-form needs a new run with a grouping of at most {} effects, in which the likelihood is not "
                  "gaussian or categorical.",
                  kMostFreeEffects);
  const bool is_sparse = wants_sparse(spec, predictor);
  if (is_sparse) require_memory_for(predictor);
  return Record().set_group("terms", terms).set("is_sparse", Index{is_sparse ? 1 : 0});
}

Setup Glm::set_up(const Spec& spec, const Survey& survey, const Observation& observation) {
  constexpr Index kRowsForBaseline = 4096;
  const Index features = survey.schema().numbered.sparse_count();
  memory_budget().require(
      kBytesForEachWeight * static_cast<double>(features), fmt::format("a model of {} features", features),
      "In LIBSVM every index up to the highest is a weight. Number the features without gaps, or leave rare ones out.");
  const Glm glm(spec, survey.schema(),
                structure_for(spec, survey.schema(), LinearPredictor::survey(spec, survey, observation)));
  const LinearPredictor& predictor = glm.predictor();
  if (const std::optional<Index> column = survey.schema().find_clusters())
    require_clusters(survey.schema().columns[*column], predictor);
  const Columns sample = survey.sample(kRowsForBaseline);
  Point start{CovarianceForm::full, Vector::Zero(glm.size()), Matrix(glm.size(), 0), predictor.start()};
  for (const PlacedTerm& term : predictor.fixed_terms()) {
    if (term.fixed->has_intercept())
      start.mean[term.weights.first] = observation.baseline(Rows(sample), term.function) - term.fixed->prior_mean()[0];
  }
  if (glm.is_sparse()) return {glm.structure_, start};

  require_memory(spec, glm.size(), glm.has_full_curvature(spec.objective.covariance), 1);
  const Whitening whitening = Whitening::of(predictor, start.theta);
  Vector reach = Vector::Ones(glm.size());
  for (const PlacedTerm& term : predictor.fixed_terms()) {
    for (Index j = 0; j < term.weights.size; ++j) reach[term.weights.first + j] = term.fixed->reach_of(j);
  }
  const Vector sds = kStartingSd * whitening.unwhitened(reach, Op::transposed).cwiseAbs().cwiseMax(1).cwiseInverse();
  return {glm.structure_, {CovarianceForm::diagonal, whitening.whitened(start.mean), sds, start.theta}};
}

bool Glm::lacks_factor() const { return is_sparse() && form() != "sparse"; }

std::string Glm::form() const {
  const auto has = [&](const char* name) {
    return structure_.has("precision") && structure_.group("precision").has(name);
  };
  if (has("solved_starts")) return "solves";
  return has("factor_starts") ? "factorized" : (is_sparse() ? "sparse" : "dense");
}

bool Glm::ends_in_profile() const {
  return is_sparse() ||
         (!spec_.needs_dense_posterior() &&
          (!predictor_.terms().back().fixed || spec_.has_jeffreys_prior() || !spec_.glm.hyperpriors.empty() ||
           !spec_.glm.cluster.empty() || spec_.glm.maximizes_likelihood || !parameter_functions(spec_).empty()));
}

bool Glm::has_full_curvature(CovarianceForm form) const {
  // Up to this many weights, a point estimate is found by Newton's method.
  constexpr Index kMostForNewton = 2000;
  return form == CovarianceForm::full || !has_diagonal_prior_ || spec_.has_several_functions() || predictor_.has_gp() ||
         (form == CovarianceForm::point && size() <= kMostForNewton);
}

std::string Glm::name() const {
  return fmt::format("GLM {}with {} weights and a {} posterior",
                     predictor_.functions() > 1 ? fmt::format("of {} functions ", predictor_.functions()) : "", size(),
                     is_sparse() ? "sparse" : "dense");
}

Vector Glm::deviations(const Point& point) const {
  return holds_sparse(point) ? point.mean : Vector(Whitening::of(predictor_, point.theta).unwhitened(point.mean));
}

FitMoments Glm::moments(const Point& point, const Record& structure) const {
  if (holds_sparse(point)) return from_record<FitMoments>(structure.group("moments"));
  const Matrix factor = Whitening::of(predictor_, point.theta).weight_factor(point);
  const bool is_diagonal = factor.cols() == 1;
  Matrix band = Matrix::Zero(FitMoments::band_width(predictor_), size());
  for (Index k = 0; k < (is_diagonal ? 1 : band.rows()); ++k)
    band.row(k).tail(size() - k) =
        factor.bottomRows(size() - k).cwiseProduct(factor.topRows(size() - k)).rowwise().sum();
  // A curve's block of QV has the same trace as its block of the whitened covariance.
  FitMoments found = FitMoments::of(predictor_, band, point.variances());
  if (structure.has("moments"))
    static_cast<ThetaUncertainty&>(found) = from_record<ThetaUncertainty>(structure.group("moments"));

  if (found.clustered) {
    found.set_fixed_covariance(predictor_, found.clustered->of_weights);
    return found;
  }
  const Index fixed = predictor_.fixed_size();
  if (point.form == CovarianceForm::full || !is_diagonal ||
      (spec_.has_formula() && fixed <= FitMoments::kMostForCovariance)) {
    const Matrix root = predictor_.coefficients(is_diagonal ? Matrix(factor.col(0).head(fixed).asDiagonal())
                                                            : Matrix(factor.topRows(fixed)));
    found.fixed_covariance = outer_square(Matrix(root(predictor_.reported(), Eigen::indexing::all)));
    found.fixed_sds = found.fixed_covariance.diagonal().cwiseSqrt();
    return found;
  }
  for (Index at = 0; const PlacedTerm& term : predictor_.fixed_terms()) {
    if (term.fixed->has_intercept())
      found.fixed_sds[at] =
          term.fixed->contrast(0).cwiseProduct(factor.col(0).segment(term.weights.first, term.weights.size)).norm();
    at += std::ssize(term.fixed->reported());
  }
  return found;
}

Point Glm::densified(const Point& sparse, const SparseQ& q, CovarianceForm form) const {
  const Whitening whitening = Whitening::of(predictor_, sparse.theta);
  Point out{CovarianceForm::diagonal, whitening.whitened(sparse.mean), Matrix(size(), 1), sparse.theta};
  if (!has_full_curvature(form)) {
    out.cov_factor = q.pattern.diagonal(q.precision).cwiseSqrt().cwiseInverse();
  } else {
    Matrix precision = Matrix::Zero(size(), size());
    q.pattern.each([&](Index row, Index column, Index at) { precision(row, column) = q.precision[at]; });
    for (const KroneckerBlock& block : q.products) block.add_to(precision);
    out.form = CovarianceForm::full;
    out.cov_factor = transposed(invert_lower(cholesky(std::move(precision)).value()));
  }
  out.cov_factor = whitening.whitened(std::move(out.cov_factor));
  return out.in_form(form);
}

Point Glm::densified(const Point& point, CovarianceForm form) const {
  return holds_sparse(point) ? densified(point, SparseQ::load(structure_.group("precision")), form) : point;
}

std::unique_ptr<LatentEvaluator> Glm::begin(const Query& query, const Point& point, PredictorPart part) const {
  // Training and leave-one-out need q itself, and only forecasts allow for theta.
  const bool is_forecast =
      query.output == Output::risks || query.output == Output::total_variance || query.output == Output::scores;
  std::unique_ptr<LatentEvaluator> dense;
  if (!holds_sparse(point) && !(is_forecast && (uncertainty_.spread.size() > 0 || uncertainty_.clustered))) {
    const std::scoped_lock lock(caching_);
    if (!whitening_ || whitening_theta_ != point.theta) whitening_ = Whitening::at(predictor_, point.theta);
    whitening_theta_ = point.theta;
    if (!whitening_) return nullptr;
    dense = std::make_unique<DenseEvaluator>(predictor_, *whitening_, spec_.has_several_functions(),
                                             has_full_curvature(point.form), query, point, part);
    if (!is_forecast) return dense;
  }
  const auto make_form = [this, point, part = std::move(part), is_forecast] {
    LinearForm form = linear_form(point, part);
    if (!is_forecast) form.blocks[0] = form.at_fixed_theta;
    return form;
  };
  return form_evaluator(make_form, schema_, spec_.has_several_functions(), std::move(dense));
}

LinearForm Glm::linear_form(const Point& point, const PredictorPart& part) const {
  // A weight that no row has need not meet the fixed effects on the factor's pattern, so they are dense columns here.
  const Index dense = predictor_.dense_columns(holds_sparse(point) && !predictor_.has_processes());
  const Vector mean = predictor_.with_prior_mean(deviations(point));
  if (const std::scoped_lock lock(caching_); holds_sparse(point) && !sparse_) {
    SparseQ stored = SparseQ::load(structure_.group("precision"));
    // A fit eliminates the largest grouping, so only a prediction solves for it.
    if (!stored.solved_starts.empty()) stored.solved_starts.push_back(predictor_.terms().back().weights.first);
    sparse_ = sparse_posterior(mean, stored, dense, predictor_.points(size()));
  }
  const auto q = holds_sparse(point)
                     ? sparse_
                     : dense_posterior(mean, Whitening::of(predictor_, point.theta).weight_factor(point));
  LinearForm form{
      predictor_.functions(),
      0,
      {widened_posterior(uncertainty_.clustered ? rescaled_posterior(q, uncertainty_.clustered->of_weights) : q,
                         uncertainty_.spread)},
      [this, q, theta = point.theta, dense, part](const Rows& all, Index function) {
        return with_new_categories(schema_, all, q->mean, [&](const Rows& rows) {
          Design out;
          predictor_.design(rows, entries(theta), {.dense = dense, .part = part, .function = function}, out);
          return out;
        });
      }};
  form.at_fixed_theta = q;
  form.unseen = [this, design = form.design, theta = point.theta, dense, part](const Rows& rows, Index function,
                                                                               bool omits_new_groups) {
    JointNormal of_terms = predictor_.unseen(rows, entries(theta), part, function, omits_new_groups);
    if (omits_new_groups || (!has_new_category(schema_, rows) && !schema_.numbered.is_sparse)) return of_terms;
    Design plain;
    predictor_.design(rows, entries(theta), {.dense = dense, .part = part, .function = function}, plain);
    Vector variances = design(rows, function).unseen - plain.unseen;
    predictor_.design(rows, entries(theta), {.dense = dense, .part = part, .function = function, .is_fixed_only = true},
                      plain);
    variances += plain.unseen;
    return of_terms + new_category_effects(schema_, rows, variances);
  };
  for (const PlacedTerm& term : predictor_.terms()) {
    if (term.gp && part.only.value_or(term.prefix + term.label) == term.prefix + term.label)
      form.residuals.emplace_back(term.function, *term.gp->residual(term.theta.of(entries(point.theta))));
  }
  return form;
}

/// Whatever a formula's terms learned of the data counts too, such as the scales of products and the ranges of splines.
/// Without a formula they have only the columns' own moments.
Index Glm::numbers_from_data(const Vector& theta) const {
  if (spec_.has_formula()) return theta.size() + count_numbers(structure_.group("terms"));
  return spec_.starts_warm() ? theta.size() : (bounds(theta).scale.array() > 0).count();
}

std::vector<Hyperparameter> Glm::hyperparameters(const Point& point, const Warp& warp) const {
  std::vector<Hyperparameter> named;
  for (const PlacedTerm* each : predictor_.in_formula_order()) {
    const ConstSpan theta = each->theta.of(entries(point.theta));
    if (each->fixed && !spec_.glm.has_wide_prior && (each->function == 0 || spec_.glm.learn_prior_sd))
      named.push_back({(spec_.glm.learn_prior_sd ? each->prefix : "") + "prior_sd", each->fixed->ordinary_sd(theta)});
    for (const Component& component : each->prior.components(theta, each->function == 0 ? warp.latent(0, 1).sd : 1))
      named.push_back({each->prefix + component.name, component.value});
  }
  return named;
}

Strings Glm::term_labels() const {
  Strings all;
  for (Index k = 0; k < predictor_.functions(); ++k) std::ranges::move(predictor_.labels(k), std::back_inserter(all));
  return all;
}

Record Glm::describe(const Point& point) const {
  const FixedEffects& fixed = predictor_.fixed();
  Matrix scaling(fixed.size(), 3);
  for (Index j = 0; j < fixed.size(); ++j)
    scaling.row(j) << fixed.centre_of(j), fixed.scale_of(j), fixed.prior_mean()[j];
  Record record;
  record.set("fixed_weight", Labels{fixed.names(), "fixed_weight"});
  for (Index k = 0; const char* name : {"fixed_centre", "fixed_scale", "fixed_prior_mean"})
    record.set_vector(name, scaling.col(k++), "fixed_weight");
  if (is_sparse()) return record;

  const Whitening whitening = Whitening::of(predictor_, point.theta);
  const Matrix root = whitening.weight_factor({CovarianceForm::diagonal, point.mean, Vector::Ones(size())});
  record.set_vector("prior_mean", predictor_.with_prior_mean(Vector::Zero(size())), "weight");
  if (!has_diagonal_prior_) record.set_matrix("prior_factor", root, "weight", "weight2");
  return record.set_vector("prior_sd", root.rowwise().norm(), "weight");
}

}  // namespace lgm
