// The gradient of the profile of theta, against central differences, for every kind of term under every family.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/linalg.hpp"
#include "core/random.hpp"
#include "data/load.hpp"
#include "model/terms/kronecker.hpp"
#include "profile/newton.hpp"
#include "property.hpp"
#include "scratch.hpp"
#include "services/train.hpp"
#include "spec/resolve.hpp"
#include "train/data/training_data.hpp"
#include "train/schedules/plan.hpp"

namespace lgm {
namespace {

std::string table_of_every_target() {
  const Random random(11, Purpose::truth);
  std::string text = "x,z,t,g,real,binary,count,class,share,amount,time,event\n";
  for (Index i = 0; i < 150; ++i) {
    const double x = random.normal(i, 0);
    const double f = std::sin(x) + random.normal(i % 5, 2) / 2 + random.normal(i, 3) / 2;
    const bool is_zero = random.normal(i, 4) > 0.7;
    text += fmt::format("{},{},{},g{},{},{:d},{},{},{},{},{},{:d}\n", x, random.normal(i, 1), i % 7, i % 5, f, f > 0,
                        is_zero ? 0 : std::floor(std::exp(1 + f)), std::clamp(std::round(f), -1.0, 1.0),
                        1 / (1 + std::exp(-f)), is_zero ? 0 : std::exp(f), std::exp(f), !is_zero);
  }
  return text;
}

struct UnheardObserver final : Observer {
  void on_warning(const std::string& /*message*/) override {}
};

/// `--fix all` keeps the optimiser from moving theta, so that it finds the profile's value and gradient there.
void check_profile(std::map<std::string, std::string> options) {
  options.insert({{"fix", "all"}, {"posterior", "sparse"}, {"prior-sd", "3"}});
  Arguments::Values values;
  for (const auto& [name, text] : options) values.emplace(name, Value(name, {text}));
  Stop stop;
  Cluster cluster(stop, serial_transport());
  UnheardObserver observer;
  const LegSettings leg;
  StoredModel stored{resolve(Arguments(values, services::train_options()))};
  open_table(cluster, stored, true, leg, observer)->set_up(stored, Split());
  const Model model(stored.spec, stored.schema, stored.structure);
  Shard shard = load(cluster, {{options.at("data")}}, stored.schema, Use::scoring).shard;
  Problem problem = variational_problem(stored.spec);
  problem.tolerance = 1e-11;
  const Vector theta = stored.point.theta + Vector::LinSpaced(stored.point.theta.size(), 0.1, -0.2);
  Profile profile(cluster, model, problem, theta, {shard, false, 1, OutputPath("lgm", {})});
  BlockVectors mean = BlockVectors::zeros(profile.rows, 1);
  const auto profiled = [&](const Vector& at) {
    Newton newton(profile, at);
    newton.start(mean, {at});
    NewtonMemory memory;
    for (int steps = 0; steps < 200 && newton.step(memory) == Progress::moving;) ++steps;
    mean = newton.present().value().point.mean;
    return newton.present().value();
  };
  // The differences are of optima, whose error is of the second order. The gradient's is of the first.
  constexpr double kStep = 1e-3;
  const Vector gradient = profiled(theta).gradient;
  ASSERT_GT(gradient.norm(), 0);
  for (Index k = 0; k < theta.size(); ++k) {
    const Vector step = kStep * Vector::Unit(theta.size(), k);
    const double difference = (profiled(theta + step).objective() - profiled(theta - step).objective()) / (2 * kStep);
    EXPECT_NEAR(gradient[k], difference, 1e-3 * (1 + std::abs(difference))) << "entry " << k;
  }
}

TEST(Profile, HasTheGradientOfItsValueForEveryTermAndFamily) {
  const ScratchFolder folder;
  const std::string data = folder.write("rows.csv", table_of_every_target());
  const std::string graph = folder.write("graph.csv", "a,b\ng0,g1\ng1,g2\ng2,g3\ng3,g4\ng1,g3\n");
  struct Family {
    std::string target;
    std::string likelihood;
    std::string further_formula = {};
  };
  for (const std::string& term :
       Strings{"(1 | g)", "(x | g)", "(x || g)", "s(x, k = 6)", "te(x, z, k = 4)", "ar1(t)", "ar1(t | g)",
               "field(x, z, spacing = 1.5)", "car(g, graph = '" + graph + "')", "gp(x, z, inducing = 6)", "field(x, z)",
               "rw(t, order = 2)", "rw(t | g)", "bym(g, graph = '" + graph + "')", "ti(x, z, k = 4)",
               "s(x, g, bs = 'fs', k = 4)", "car(g, graph = '" + graph + "'):ar1(t)", "field(round(x), round(z)):rw(t)",
               "gp(x, inducing = 4, by = z)"}) {
    for (const Family& family : std::vector<Family>{{"real", "gaussian"},
                                                    {"real", "student-t"},
                                                    {"binary", "logistic"},
                                                    {"count", "negative-binomial"},
                                                    {"share", "beta"},
                                                    {"amount", "tweedie"},
                                                    {"class", "ordinal"},
                                                    {"class", "categorical"},
                                                    {"Surv(time, event)", "weibull"},
                                                    {"real", "gaussian", "formula-scale"},
                                                    {"count", "hurdle-poisson", "formula-zero"}}) {
      SCOPED_TRACE(fmt::format("{}, {} {}", term, family.likelihood, family.further_formula));
      std::map<std::string, std::string> options{
          {"data", data}, {"formula", family.target + " ~ z + " + term}, {"likelihood", family.likelihood}};
      if (!family.further_formula.empty()) options[family.further_formula] = "~ " + term;
      check_profile(options);
    }
  }
}

/// A prior with random blocks, whose precision is exp(theta) times one matrix plus another.
Prior random_prior() {
  Prior prior{between(1, 3)};
  prior.add_theta(1, uniform(-1, 1), -5, 5);
  const Matrix root = Matrix::NullaryExpr(prior.block, prior.block, [] { return uniform(-1, 1); });
  const Matrix square = outer_square(root);
  prior.penalties = [square] {
    std::vector<PenaltyEntry> all;
    for (Index i = 0; i < square.rows(); ++i) {
      all.push_back(PenaltyEntry::at(i, i, 1, 1));
      for (Index j = 0; j <= i; ++j) all.push_back(PenaltyEntry::at(i, j, 0, square(i, j)));
    }
    return all;
  };
  prior.scales = [square](ConstSpan theta) {
    const Vector values = std::exp(theta[0]) * symmetric_spectrum(square).values.array() + 1;
    return PriorScales{Eigen::Vector2d(std::exp(theta[0]), 1), values.array().log().sum()};
  };
  return prior;
}

Matrix kronecker_product(const Matrix& slow, const Matrix& fast) {
  return Matrix::NullaryExpr(slow.rows() * fast.rows(), slow.cols() * fast.cols(), [&](Index i, Index j) {
    return slow(i / fast.rows(), j / fast.cols()) * fast(i % fast.rows(), j % fast.cols());
  });
}

Matrix whole_precision(const Prior& prior) {
  return kronecker_product(Matrix::Identity(prior.copies, prior.copies), prior.precision(entries(prior.start)));
}

TEST(Priors, AreClosedUnderKroneckerProducts) {
  for_all([] {
    const Prior slow = between(0, 1) == 0 ? random_prior() : Prior::independent(2);
    const Prior fast = random_prior();
    const Prior both = kronecker(slow, fast);
    RC_ASSERT(whole_precision(both).isApprox(kronecker_product(whole_precision(slow), whole_precision(fast))));
    const double log_determinant = symmetric_spectrum(both.precision(entries(both.start))).values.array().log().sum();
    RC_ASSERT(std::abs(both.scales(entries(both.start)).log_determinant - log_determinant) < 1e-9);
    const Matrix x = Matrix::NullaryExpr(2, both.block, [] { return uniform(-1, 1); });
    RC_ASSERT(both.times(entries(both.start), -1, x).isApprox(product(x, both.precision(entries(both.start)))));
  });
}

TEST(Bases, AreClosedUnderProducts) {
  const Schema schema{{{.name = "x"}, {.name = "g", .domain = Domain::category, .levels = {"a", "b", "c"}}}};
  for_all([&] {
    Columns columns{1};
    columns.dense = {{uniform(-2, 2)}, {static_cast<double>(between(0, 2))}};
    const auto any_basis = [&] {
      return std::vector{constant_basis(), number_basis(schema, 0, 1, 2), factor_basis(schema, 1, between(-1, 2))}.at(
          between(0, 2));
    };
    const auto row_of = [&](const Basis& basis) {
      const RowEntries found = basis(Rows(columns));
      Matrix row = Matrix::Zero(1, basis.size);
      for (Index j = 0; j < basis.width; ++j) row(0, found.weights(0, j)) += found.values(0, j);
      return row;
    };
    const Basis slow = any_basis();
    const Basis first = any_basis();
    const Basis fast = product(first, any_basis());
    RC_ASSERT(row_of(product(slow, fast)) == kronecker_product(row_of(slow), row_of(fast)));
  });
}

}  // namespace
}  // namespace lgm
