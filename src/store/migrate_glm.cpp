#include "store/migrate_glm.hpp"

#include <numeric>

#include "model/terms/moments.hpp"
#include "model/terms/whitening.hpp"
#include "spec/fields.hpp"

namespace lgm {
namespace {

void append_range(std::vector<Index>& all, Part part) {
  all.resize(all.size() + part.size);
  std::iota(all.end() - part.size, all.end(), part.first);
}

/// For each old weight of a dense q of terms, its place now.
std::vector<Index> places_of_terms(const LinearPredictor& predictor) {
  std::vector<const PlacedTerm*> terms = predictor.in_formula_order();
  std::ranges::stable_sort(terms, {}, [](const PlacedTerm* each) {
    return std::pair(each->function, each->fixed ? -1 : each->weights.size);
  });
  std::vector<Index> places;
  for (const PlacedTerm* each : terms) append_range(places, each->weights);
  return places;
}

/// The same for a GLM without terms. It had the intercept and the numbers, then the levels of each categorical column,
/// fixed or random, and then any sparse features.
std::vector<Index> places_of_columns(const LinearPredictor& predictor, const Schema& schema) {
  std::vector<Index> places;
  auto fixed = predictor.fixed().bases().begin();
  const auto end = predictor.fixed().bases().end();
  for (; fixed != end && fixed->basis.is_dense; ++fixed) append_range(places, fixed->weights);
  const std::vector<const PlacedTerm*> terms = predictor.in_formula_order();
  for (Index next_term = 1; const Index c : schema.features()) {
    if (schema.columns[c].has_levels())
      append_range(places, schema.columns[c].random ? terms[next_term++]->weights : fixed++->weights);
  }
  if (fixed != end) append_range(places, fixed->weights);
  return places;
}

/// Gives such a GLM its terms and today's theta. Its features are standardised by the schema.
void make_terms(const Spec& spec, const Schema& schema, Record& model) {
  std::vector<double> centres(spec.intercept ? 1 : 0, 0);
  std::vector<double> scales(centres.size(), 1);
  Record terms;
  for (const bool has_levels : {false, true}) {
    for (const Index c : schema.features()) {
      const Column& column = schema.columns[c];
      if (column.has_levels() != has_levels) continue;
      if (column.random) terms.open_group(std::to_string(terms.groups().size() + 1));
      if (!column.random) centres.push_back(column.centre);
      if (!column.random) scales.push_back(column.scale);
    }
  }
  terms.open_group("0").set_vector("centres", as_vector(centres)).set_vector("scales", as_vector(scales));

  if (model.group("structure").has("prior_weights")) {
    const LinearPredictor predictor(spec, schema, terms);
    const std::vector<Index> places = places_of_columns(predictor, schema);
    const GivenPrior old = GivenPrior::load(model.group("structure"));
    GivenPrior given;
    std::vector<Index> kept;  // A group's level has its term's prior now.
    for (Index k = 0; k < old.mean.size(); ++k) {
      if (places[old.columns[k]] < predictor.fixed_size())
        given.columns.push_back(places[old.columns[kept.emplace_back(k)]]);
    }
    given.mean = old.mean(kept);
    given.lower = cholesky(outer_square(old.lower)(kept, kept)).value();
    if (!kept.empty()) terms.open_group("0").set_group("prior", given.save());
  }
  model.set_group("structure", Record().set_group("terms", terms).set("is_sparse", Index{0}));

  // The log of --prior-sd was always an entry of theta, after the observation's.
  const Vector theta = model.vector("theta");
  const Index at = Observation::starting_parameters(spec, schema).size();
  if (!spec.glm.learn_prior_sd) model.set_vector("theta", joined(theta.head(at), theta.tail(theta.size() - at - 1)));
}

/// A sparse q had the response of its coefficients to the likelihood's parameters, and not that of its weights.
void widen_response(const LinearPredictor& predictor, Record& moments) {
  if (!moments.has("fixed_response")) return;
  const Matrix& old = moments.matrix("fixed_response");
  const FixedEffects& fixed = predictor.fixed();
  Matrix response = Matrix::Zero(old.cols(), predictor.size());
  for (Index j = 0; j < old.rows(); ++j) {
    response.col(j) += fixed.scale_of(j) * old.row(j).transpose();
    response.col(0) += fixed.centre_of(j) * old.row(j).transpose();
  }
  moments.set_matrix("response", response).erase("fixed_response");
}

}  // namespace

void store_spread(Record& file) {
  Record& moments = file.open_group("model").open_group("structure").open_group("moments");
  const Spec spec = spec_from_json(file.group("provenance").text("options"));
  const auto taken = [&](const char* name) {
    Matrix values = moments.has(name) ? moments.matrix(name) : Matrix();
    moments.erase(name);
    return values;
  };
  ThetaUncertainty uncertainty{moments.matrix("theta_covariance")};
  uncertainty.set_spread(taken("response"), taken("tails"),
                         Observation::starting_parameters(spec, Schema::load(file.group("schema"))).size());
  moments.set("responding", uncertainty.responding);
  (file.group("q").has("precision") ? file.open_group("q") : moments)
      .set_matrix("spread", std::move(uncertainty.spread));
}

bool migrate_glm(Record& file) {
  const Spec spec = spec_from_json(file.group("provenance").text("options"));
  const Schema schema = Schema::load(file.group("schema"));
  Record& model = file.open_group("model");
  const bool had_terms = model.group("structure").has("terms");
  if (!had_terms) make_terms(spec, schema, model);
  const LinearPredictor predictor(spec, schema, model.group("structure").group("terms"));
  if (model.group("structure").integer("is_sparse") != 0) {
    widen_response(predictor, model.open_group("structure").open_group("moments"));
    return false;
  }

  Record& q = file.open_group("q");
  Vector mean = q.vector("mean");
  Matrix factor = q.has("factor") ? q.matrix("factor") : Matrix(mean.size(), 0);
  const bool is_mixed = model.has("prior_factor");
  if (is_mixed && factor.cols() == 1) factor = Matrix(factor.col(0).asDiagonal());
  if (!had_terms) {
    // The old prior was w = prior_mean + T u.
    const auto unwhitened = [&](const Matrix& u) -> Matrix {
      return is_mixed ? product(model.matrix("prior_factor"), u) : model.vector("prior_sd").asDiagonal() * u;
    };
    mean = model.vector("prior_mean") + unwhitened(mean);
    if (factor.cols() > 0) factor = unwhitened(factor);
  }
  const std::vector<Index> places = had_terms ? places_of_terms(predictor) : places_of_columns(predictor, schema);
  mean(places) = Vector(mean);
  factor(places, Eigen::indexing::all) = Matrix(factor);
  if (!had_terms) {
    const Whitening whitening = Whitening::of(predictor, model.vector("theta").tail(predictor.start().size()));
    mean = whitening.whitened(mean - predictor.with_prior_mean(Vector::Zero(mean.size())));
    if (factor.cols() > 0) factor = whitening.whitened(factor);
  }
  q.set_vector("mean", mean);
  if (factor.cols() > 0) q.set_matrix("factor", factor);
  return true;
}

}  // namespace lgm
