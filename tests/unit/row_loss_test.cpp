#include "loss/row_loss.hpp"

#include <gtest/gtest.h>

#include <map>

#include "data/formats/csv_file.hpp"
#include "loss/predictive.hpp"
#include "property.hpp"

namespace lgm {
namespace {

struct Row {
  const LikelihoodKind* kind;
  std::vector<double> log_parameters;
  Loss loss;
  double y;
  double mu;
  double v;
  double s;
  double trials = 1;
  bool as_binomial = false;
};

RowLoss loss_of(const Row& row) {
  const auto likelihood = row.kind->make(row.log_parameters);
  Responses responses;
  responses.y.fill(row.y);
  responses.trials.fill(row.trials);
  responses.binomial = row.as_binomial || row.trials != 1;
  likelihood->prepare(responses);
  LatentLanes latent;
  latent.mean.fill(row.mu);
  latent.variance.fill(row.v);
  latent.conditional.fill(row.s);
  RowLoss out;
  row_loss(*row.kind, *likelihood, row.loss, responses, latent, out);
  return out;
}

Row arbitrary_row() {
  std::vector<const LikelihoodKind*> kinds;
  for (const LikelihoodKind& each : likelihood_kinds()) {
    if (each.make != nullptr) kinds.push_back(&each);
  }
  const LikelihoodKind& kind = *kinds[between(0, std::ssize(kinds) - 1)];
  Row row{&kind, {}, {}, uniform(-4, 4), uniform(-3, 3), std::exp(uniform(-8, 1.5)), std::exp(uniform(-8, 0.5))};
  for (const LikelihoodParameter& each : kind.parameters)
    row.log_parameters.push_back(each.unbounded(each.start) + uniform(-0.5, 1));
  if (kind.is_ordinal()) {
    row.log_parameters = {uniform(-1, 1)};
    row.y = static_cast<double>(between(0, 2));
  }
  if (kind.support == Support::share) row.y = 1 / (1 + std::exp(row.y));
  if (kind.support == Support::closed_share) row.y = std::clamp(0.5 + row.y / 6, 0.0, 1.0);
  if (kind.support == Support::amount) row.y = std::max(row.y, 0.0);
  if (kind.support == Support::positive) row.y = std::exp(row.y / 2);
  if (kind.support == Support::count) row.y = static_cast<double>(between(kind.is_truncated ? 1 : 0, 40));
  if (kind.support == Support::binary) {
    row.trials = static_cast<double>(between(1, 3));
    row.y = std::min(row.trials, static_cast<double>(between(0, 3)));
  }
  return row;
}

TEST(RowLoss, MatchesTheReferenceValues) {
  const CsvFile file(LGM_TEST_DATA "/row_losses.csv");
  const Strings& header = file.header().names();
  int rows = 0;
  file.each_record([&](const CsvRecord& record) {
    std::map<std::string, std::string> field;
    for (std::size_t c = 0; c < header.size(); ++c) field[header[c]] = record.fields[c];
    const auto number = [&](const std::string& name) { return std::stod(field.at(name)); };
    Row row{&likelihood_named(field["likelihood"]),
            {},
            {named<Objective>(field["objective"]), number("alpha"), field["loss_kind"] == "squared"},
            number("y"),
            number("mu"),
            number("v"),
            number("s")};
    for (const LikelihoodParameter& each : row.kind->parameters)
      row.log_parameters.push_back(std::log(number(each.name)));
    const RowLoss found = loss_of(row);
    for (const auto& [name, value] : std::map<std::string, double>{{"loss", found.terms.value[0]},
                                                                   {"dloss_dmu", found.terms.slope[0]},
                                                                   {"dloss_dv", found.terms.d_variance[0]},
                                                                   {"dloss_ds", found.d_conditional[0]}}) {
      EXPECT_NEAR(value, number(name), 1e-8 * std::max(1.0, std::abs(number(name))))
          << name << ", line " << record.line;
    }
    ++rows;
  });
  EXPECT_EQ(rows, 300);
}

TEST(RowLoss, JensenOrdersTheObjectives) {
  for_all([] {
    Row row = arbitrary_row();
    row.loss.smoothing = between(0, 1) == 0 || !row.kind->has_known_peak() ? 0 : 0.01;
    double previous = -kInfinity;
    for (const Objective objective : {Objective::direct, Objective::collapsed, Objective::elbo}) {
      row.loss.objective = objective;
      const double value = loss_of(row).terms.value[0];
      RC_ASSERT(previous <= value + 1e-8 * (1 + std::abs(value)));
      previous = value;
    }
  });
}

void expect_same(const Terms& found, const Terms& expected) {
  for (const auto member : {&Terms::value, &Terms::slope, &Terms::curvature}) {
    RC_ASSERT(std::abs((found.*member)[0] - (expected.*member)[0]) < 1e-7 * (1 + std::abs((expected.*member)[0])));
  }
}

TEST(RowLoss, TheSigmoidsOwnQuadratureIsThatOfOneBinomialTrial) {
  for_all([] {
    const double mu = uniform(-1, 1) * std::exp(uniform(-1, 5.5));
    Row row{&likelihood_named("logistic"), {}, {Objective::direct}, std::floor(uniform(0, 1.999)), mu,
            std::exp(uniform(-12, 8)),     0};
    const Terms found = loss_of(row).terms;
    row.as_binomial = true;
    expect_same(found, loss_of(row).terms);
  });
}

TEST(RowLoss, PoissonsOwnQuadratureIsTheLimitOfTheNegativeBinomials) {
  for_all([] {
    const double y = std::floor(std::exp(uniform(-2, 8)));
    Row row{&likelihood_named("poisson"), {}, {Objective::direct}, y, uniform(-5, 8), std::exp(uniform(-12, 4)), 0};
    const Terms found = loss_of(row).terms;
    row.kind = &likelihood_named("negative-binomial");
    row.log_parameters = {40};
    expect_same(found, loss_of(row).terms);
  });
}

TEST(RowLoss, PoissonIsTheLimitOfTheLinearNegativeBinomials) {
  for_all([] {
    const double y = std::floor(std::exp(uniform(-2, 8)));
    const Objective objective = between(0, 1) == 0 ? Objective::direct : Objective::elbo;
    Row row{&likelihood_named("poisson"), {}, {objective}, y, uniform(-5, 8), std::exp(uniform(-12, 2)), 0};
    const Terms found = loss_of(row).terms;
    row.kind = &likelihood_named("negative-binomial-1");
    row.log_parameters = {50};
    expect_same(loss_of(row).terms, found);
  });
}

TEST(RowLoss, ACloglogFailureIsAPoissonZero) {
  for_all([] {
    const Objective objective = between(0, 1) == 0 ? Objective::direct : Objective::elbo;
    Row row{&likelihood_named("poisson"), {}, {objective}, 0, uniform(-20, 20), std::exp(uniform(-12, 4)), 0};
    const Terms found = loss_of(row).terms;
    row.kind = &likelihood_named("cloglog");
    expect_same(loss_of(row).terms, found);
  });
}

TEST(RowLoss, CollapsedIsElboWithoutSAndDirectWithoutV) {
  for_all([] {
    Row row = arbitrary_row();
    const bool without_s = between(0, 1) == 0;
    (without_s ? row.s : row.v) = 0;
    row.loss.objective = Objective::collapsed;
    const double collapsed = loss_of(row).terms.value[0];
    row.loss.objective = without_s ? Objective::elbo : Objective::direct;
    RC_ASSERT(std::abs(loss_of(row).terms.value[0] - collapsed) < 1e-8 * (1 + std::abs(collapsed)));
  });
}

TEST(Predictive, QuantilesInvertTheDistributionWhoseDensityIsTheBayesLoss) {
  for_all([] {
    Row row = arbitrary_row();
    row.loss.objective = Objective::direct;
    const auto likelihood = row.kind->make(row.log_parameters);
    const Predictive predictive{*row.kind, *likelihood, row.mu, row.v + row.s, row.trials};
    const double level = uniform(0.01, 0.99);
    row.y = predictive.quantile(level);
    const double density = std::exp(-loss_of(row).terms.value[0]);
    const bool is_share = row.kind->support == Support::share || row.kind->support == Support::closed_share;
    if (row.kind->is_discrete()) {
      RC_ASSERT(predictive.cdf(row.y - 1) < level && level <= predictive.cdf(row.y));
      RC_ASSERT(std::abs(predictive.cdf(row.y) - predictive.cdf(row.y - 1) - density) < 1e-7);
    } else if (row.kind->has_atoms() && row.y == 0) {
      RC_ASSERT(level <= density && std::abs(predictive.cdf(0) - density) < 1e-7);
    } else if (predictive.has_step_at(row.y)) {
      RC_ASSERT(predictive.cdf(1) == 1 && std::abs(1 - predictive.cdf_below(1) - density) < 1e-7);
      RC_ASSERT(predictive.cdf(1 - 1e-8) < level);
    } else if (!is_share || std::min(row.y, 1 - row.y) > 1e-8) {
      const double h =
          1e-3 * (row.kind->support == Support::real ? 1 : (is_share ? std::min(row.y, 1 - row.y) : row.y));
      RC_ASSERT(std::abs(predictive.cdf(row.y) - level) < 1e-7);
      RC_ASSERT(std::abs((predictive.cdf(row.y + h) - predictive.cdf(row.y - h)) / (2 * h) / density - 1) < 1e-3);
    }
  });
}

}  // namespace
}  // namespace lgm
