#include "model/simulation.hpp"

#include "core/error.hpp"
#include "core/random.hpp"
#include "model/gp/set_up.hpp"
#include "model/terms/glm.hpp"

namespace lgm {
namespace {

Schema schema_of(const Spec& spec, Index features) {
  Schema schema;
  for (Index c = 0; c < features; ++c) schema.columns.push_back({.name = Numbered::name(c + 1), .sd = 1});
  schema.columns.push_back(target_column(spec));
  schema.columns.back().name = std::string("y");
  schema.columns.back().role = Role::target;
  return schema;
}

/// The target's column is all ones.
Columns draw_columns(const Schema& schema, const Random& random, Index first, Index count) {
  Columns columns{count, {schema.columns.size(), std::vector<double>(count, 1)}};
  for (const Index c : schema.features()) {
    for (Index i = 0; i < count; ++i) columns.dense[c][i] = random.normal(first + i, c);
  }
  return columns;
}

Setup draw_truth(Spec spec, const Schema& schema) {
  const Vector parameters = Observation::starting_parameters(spec, schema);
  Setup setup;
  if (spec.model == ModelKind::gp) {
    spec.gp.inducing_init = "first";
    const auto sample = draw_columns(schema, Random(spec.solver.seed, Purpose::sample), 0, spec.gp.inducing);
    setup = set_up_gp(spec, schema, Rows(sample), Observation(spec, schema, entries(parameters)));
  } else {
    // The features are standard already, so the terms need no survey.
    spec.glm.posterior = PosteriorForm::dense;
    setup.structure = Glm::structure_for(spec, schema, Record().set_group("0", {}));
    setup.start.mean.resize(Glm(spec, schema, setup.structure).size());
  }
  setup.start = {CovarianceForm::point, setup.start.mean, Matrix(setup.start.size(), 0),
                 joined(parameters, setup.start.theta)};
  const Random random(spec.solver.seed, Purpose::truth);
  for (Index j = 0; j < setup.start.size(); ++j) setup.start.mean[j] = random.normal(j);
  return setup;
}

}  // namespace

Simulation::Simulation(const Spec& spec, Index features) : Simulation(spec, schema_of(spec, features)) {}

Simulation::Simulation(const Spec& spec, const Schema& schema) : Simulation(spec, schema, draw_truth(spec, schema)) {}

Simulation::Simulation(const Spec& spec, const Schema& schema, Setup setup)
    : model_(spec, schema, setup.structure),
      truth_(std::move(setup.start)),
      evaluator_(model_.latent().begin({}, model_.latent_point(truth_))) {
  if (!evaluator_) refuse("the kernel is not finite at this --lengthscale and --kernel-variance.");
}

Strings Simulation::names() const {
  Strings all;
  for (const Column& column : model_.schema().columns) all.push_back(column.name);
  all.emplace_back("f");
  return all;
}

Matrix Simulation::rows(Index first, Index count) const {
  const std::uint64_t seed = model_.spec().solver.seed;
  const auto columns = draw_columns(model_.schema(), Random(seed, Purpose::features), first, count);
  Marginals latent;
  evaluator_->make_panel()->forward(Rows(columns), latent);
  const Index target = std::ssize(columns.dense) - 1;
  Matrix table(count, target + 2);
  for (Index c = 0; c < target; ++c) table.col(c) = as_vector(columns.dense[c]);
  table.col(target + 1) = latent.mean;

  const Observation observation = model_.observation(truth_);
  const Support support = observation.kind().support;
  constexpr double kLargestLogMean = 25;
  if ((support == Support::count || support == Support::positive || support == Support::amount) &&
      latent.mean.maxCoeff() > kLargestLogMean) {
    refuse("a row's mean is over e^{}. Choose a smaller --prior-sd or --kernel-variance.", kLargestLogMean);
  }
  const Random random(seed, Purpose::responses);
  for (Index i = 0; i < count; ++i) {
    const Predictive given_f{observation.kind(), observation.likelihood(), latent.mean[i], 0, 1};
    table(i, target) = given_f.quantile(random.uniform(first + i));
  }
  return table;
}

}  // namespace lgm
