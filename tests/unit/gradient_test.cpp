// Every hand-derived gradient of a pass, against central differences of its loss.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/linalg.hpp"
#include "core/random.hpp"
#include "model/gp/kernel_kinds.hpp"
#include "model/gp/set_up.hpp"
#include "model/model.hpp"
#include "model/terms/glm.hpp"
#include "optimize/local_model.hpp"
#include "predict/row_losses.hpp"

namespace lgm {
namespace {

constexpr Index kRows = 70;
const Random kRandom(7, Purpose::truth);

Vector normals(Index count, int draw) {
  return Vector::NullaryExpr(count, [&](Index i) { return kRandom.normal(i, draw); });
}

/// A small table with two numeric columns, a category and sparse features, and a model on it at a point that is no
/// optimum.
class Example {
 public:
  explicit Example(Spec spec, CovarianceForm form = CovarianceForm::full, Index inducing = 6) {
    spec.gp.inducing = inducing;
    spec.glm.posterior = PosteriorForm::dense;
    const Support support = likelihood_named(spec.likelihood.name).support;
    Schema schema{
        {{.name = "a", .sd = 1},
         {.name = "b", .sd = 1},
         {.name = "c", .domain = Domain::category, .random = spec.model == ModelKind::glm, .levels = {"p", "q", "r"}},
         {.name = "y", .role = Role::target, .sd = 1}}};
    Vector y = normals(kRows, 3);
    if (support != Support::real) y = y.array().exp();
    if (support == Support::share) y = y.array() / (1 + y.array());
    if (support == Support::closed_share) y = (y.array() / 2 - 0.2).max(0).min(1);
    if (support == Support::amount) y = (y.array() - 0.5).max(0);
    if (likelihood_of(spec).is_discrete())
      y = y.array().floor().min(support == Support::count ? 99 : (support == Support::classes ? 3 : 1));
    if (likelihood_of(spec).is_truncated) y.array() += 1;
    if (support == Support::classes) schema.columns[3].levels = {"0", "1", "2", "3"};
    if (support == Support::amount) schema.columns[3].mean = 1;
    const auto add = [&](const Vector& values) { columns_.dense.emplace_back(values.begin(), values.end()); };
    add(normals(kRows, 0));
    add(normals(kRows, 1));
    add((2 * normals(kRows, 2)).array().abs().floor().min(2));
    add(y);
    schema.numbered = {0, 4, true, 1};
    for (std::int32_t i = 0; i < kRows; ++i) {
      for (const std::int32_t index : {i % 3 - 1, 2 + i % 2}) {  // -1 is an unseen one.
        columns_.sparse.indices.push_back(index);
        columns_.sparse.values.push_back(kRandom.normal(i, 9 + index) / 2);
      }
      columns_.sparse.ends.push_back(std::ssize(columns_.sparse.values));
    }
    if (spec.objective.kind != Objective::joint) {
      schema.columns.push_back({.name = "w", .role = Role::weight});
      add(normals(kRows, 4).cwiseAbs());
    }
    loss_ = {spec.objective.kind, spec.objective.smoothing, spec.objective.loss == LossKind::brier};
    const Setup setup = set_up(spec, schema);
    const Index blocks = setup.start.blocks();
    model_ = std::make_unique<Model>(spec, schema, setup.structure);
    const Index size = setup.start.size();
    point_ = Point{CovarianceForm::full, 0.3 * normals(size, 5),
                   0.3 * Matrix::Identity(size / blocks, size / blocks).replicate(1, blocks) +
                       0.03 * normals(size * size / blocks, 6).reshaped(size / blocks, size),
                   setup.start.theta + 0.05 * normals(setup.start.theta.size(), 7)}
                 .in_form(form);
  }

  void check_q() const {
    const Problem problem{.loss = loss_, .eta = 2};
    const LocalModel local(problem, point_, evaluate(point_, Output::q_gradient, true), Penalty({}, point_, {}, 1));
    expect_gradient(local.gradient(), [&](Index j, double h) {
      Point at = point_;
      (j < at.size() ? at.mean[j] : at.cov_factor.reshaped()[j - at.size()]) += h;
      return evaluate(at, Output::loss).loss + problem.regularizer(at);
    });
  }

  void check_theta(double transport_weight = 0) const {
    expect_gradient(evaluate(point_, Output::all_gradients, false, transport_weight).theta_gradient,
                    [&](Index j, double h) {
                      Point at = point_;
                      at.theta[j] += h;
                      if (transport_weight > 0) at.mean = model_->transport(point_, at.theta).mean;
                      return evaluate(at, Output::loss).loss + transport_weight * at.mean.squaredNorm() / 2;
                    });
  }

  /// Single precision must be in use, and agree to about a thousand times its epsilon.
  void check_single() const {
    for (const Output output : {Output::q_gradient, Output::all_gradients}) {
      if (output == Output::all_gradients && as_glm(*model_) != nullptr) continue;
      const Evaluation exact = evaluate(point_, output, true);
      const Evaluation found = evaluate(point_, output, true, 0, Precision::mixed);
      EXPECT_GT(found.rounding, 0);
      EXPECT_NEAR(found.loss, exact.loss, 1e-5 * (exact.rows + std::abs(exact.loss)));
      EXPECT_TRUE(found.gradient.isApprox(exact.gradient, 1e-4));
      EXPECT_TRUE(found.curvature.dense().isApprox(exact.curvature.dense(), 1e-4));
      EXPECT_TRUE(found.mean_curvature.dense().isApprox(exact.mean_curvature.dense(), 1e-4));
      EXPECT_TRUE(found.theta_gradient.isApprox(exact.theta_gradient, 1e-3));
    }
  }

  /// The GP's marginals, with q's factor times `scale`.
  [[nodiscard]] Marginals marginals(double scale, Output output) const {
    Point at = point_;
    at.cov_factor *= scale;
    Marginals found;
    begin_forecasts(*model_, at, output)->make_panel()->forward(Rows(columns_, 0, kRows), found);
    return found;
  }

 private:
  [[nodiscard]] Setup set_up(const Spec& spec, const Schema& schema) const {
    const Vector parameters = Observation::starting_parameters(spec, schema);
    const Observation observation(spec, schema, entries(parameters));
    Stop stop;
    Cluster cluster(stop, serial_transport());
    Shard shard = Shard::of_rank(Blocks::for_rows(kRows), 0, 1);
    shard.held = columns_;
    Setup setup = spec.model == ModelKind::gp
                      ? set_up_gp(spec, schema, Rows(columns_, 0, kRows), observation)
                      : Glm::set_up(spec, Survey(cluster, schema, shard, shard, 1), observation);
    setup.start.theta = joined(parameters, setup.start.theta);
    return setup;
  }

  [[nodiscard]] Evaluation evaluate(const Point& point, Output output, bool with_mean_curvature = false,
                                    double transport_weight = 0, Precision precision = Precision::double_only) const {
    const Pass pass = model_->begin({{loss_, output, RowSet::training, {}, with_mean_curvature, transport_weight},
                                     point,
                                     precision == Precision::mixed});
    std::vector<ExactSum> sums(pass.summation.size);
    const BlockTask task = pass.summation.make_task();
    task(Rows(columns_, 0, 3), sums);
    task(Rows(columns_, 3, kRows - 3), sums);
    return pass.finish(values_of(sums));
  }

  /// With this step, truncation and the quadrature's error are each well under the tolerance.
  static void expect_gradient(const Vector& gradient, const std::function<double(Index, double)>& shifted) {
    constexpr double kStep = 1e-5;
    ASSERT_GT(gradient.norm(), 0);
    for (Index j = 0; j < gradient.size(); ++j) {
      const double difference = (shifted(j, kStep) - shifted(j, -kStep)) / (2 * kStep);
      EXPECT_NEAR(gradient[j], difference, 1e-6 * (1 + gradient.norm())) << "entry " << j;
    }
  }

  Columns columns_{kRows};
  std::unique_ptr<Model> model_;
  Loss loss_;
  Point point_;
};

TEST(Gradients, EveryKernelUnderEveryObjective) {
  Strings kernels{"matern52(a,c) + periodic(b,period=3)*rbf(b)", "(linear(a) + rbf(a,b))*matern32(c)"};
  for (const KernelKind& kind : kernel_kinds())
    kernels.push_back(kind.name + (kind.embedding == Embedding::circular ? "(a,b,period=2) * rbf(c)" : ""));
  kernels.emplace_back("periodic(a,b,period=2) + linear(c)");
  for (const std::string& kernel : kernels) {
    for (const Objective objective :
         {Objective::elbo, Objective::collapsed, Objective::joint, Objective::direct, Objective::surrogate}) {
      SCOPED_TRACE(fmt::format("{}, {}", kernel, name_of(objective)));
      const Example example(
          {.model = ModelKind::gp, .gp = {.kernel = kernel, .jitter = 1e-3}, .objective = {objective}});
      example.check_q();
      example.check_theta();
      example.check_theta(0.5);
      if (objective != Objective::joint) example.check_single();
    }
  }
}

TEST(Gradients, AGpOfSeveralTiles) {
  for (const Objective objective : {Objective::collapsed, Objective::direct}) {
    const Example example(
        {.model = ModelKind::gp, .gp = {.kernel = "matern32", .jitter = 1e-3}, .objective = {objective}},
        CovarianceForm::full, 68);
    example.check_theta();
    example.check_theta(0.5);
  }
}

TEST(Gradients, EveryLikelihoodModelAndFamily) {
  for (const LikelihoodKind& kind : likelihood_kinds()) {
    for (const ModelKind model : {ModelKind::glm, ModelKind::gp}) {
      for (const Objective objective : {Objective::elbo, Objective::collapsed, Objective::direct}) {
        for (const CovarianceForm form : {CovarianceForm::full, CovarianceForm::diagonal, CovarianceForm::point}) {
          if (kind.make == nullptr || (kind.is_coupled && form != CovarianceForm::full)) continue;
          SCOPED_TRACE(fmt::format("{}, {}, {}, {}", kind.name, name_of(model), name_of(objective), name_of(form)));
          const Example example({.model = model, .likelihood = {kind.name}, .objective = {objective}}, form);
          example.check_q();
          // Under any other q, a GLM's theta is left to Profile.
          if (model == ModelKind::gp || form == CovarianceForm::diagonal) example.check_theta();
          if (form == CovarianceForm::full) example.check_single();
        }
      }
    }
  }
}

TEST(Gradients, SeveralFunctionsOfAGp) {
  for (const LikelihoodSpec& likelihood :
       {LikelihoodSpec{"categorical"},
        {.formula_scale = "~ ."},
        {.name = "hurdle-negative-binomial", .formula_scale = "~ .", .formula_zero = "~ ."}}) {
    for (const Objective objective : {Objective::elbo, Objective::direct}) {
      SCOPED_TRACE(fmt::format("{}, {}", likelihood.name, name_of(objective)));
      const Example example({.model = ModelKind::gp, .likelihood = likelihood, .objective = {objective}});
      example.check_q();
      example.check_theta();
      example.check_theta(0.5);
      example.check_single();
    }
  }
}

TEST(Gradients, BoundedLosses) {
  for (const Objective objective : {Objective::elbo, Objective::collapsed, Objective::direct}) {
    for (const LikelihoodKind& kind : likelihood_kinds()) {
      if (kind.make == nullptr || !kind.has_known_peak() || (kind.is_coupled && objective == Objective::collapsed))
        continue;
      SCOPED_TRACE(fmt::format("{}, {}", kind.name, name_of(objective)));
      Example({.model = ModelKind::gp, .likelihood = {kind.name}, .objective = {.kind = objective, .smoothing = 0.01}})
          .check_q();
    }
    Example(
        {.model = ModelKind::gp, .likelihood = {"probit"}, .objective = {.kind = objective, .loss = LossKind::brier}})
        .check_q();
  }
}

TEST(Forecasts, FoldOnlyWhereVIsBelowThePriorAndKeepTheMarginals) {
  for (const CovarianceForm form : {CovarianceForm::full, CovarianceForm::diagonal}) {
    const Example example({.model = ModelKind::gp, .gp = {.kernel = "matern32(a,b) + linear(c)"}}, form);
    for (const double scale : {1.0, 5.0}) {
      const Marginals exact = example.marginals(scale, Output::loss);
      const Marginals found = example.marginals(scale, Output::total_variance);
      EXPECT_EQ(found.variance.isZero(), scale == 1);
      EXPECT_TRUE(found.mean.isApprox(exact.mean, 1e-11));
      EXPECT_TRUE((found.variance + found.conditional).isApprox(exact.variance + exact.conditional, 1e-11));
    }
  }
}

TEST(Gradients, LearnedTransform) {
  for (const Objective objective : {Objective::elbo, Objective::joint, Objective::direct}) {
    Example({.model = ModelKind::gp, .likelihood = {.transform = Transform::asinh}, .objective = {objective}})
        .check_theta();
  }
  Example({.likelihood = {"student-t", Transform::asinh}}, CovarianceForm::diagonal).check_theta();
}

}  // namespace
}  // namespace lgm
