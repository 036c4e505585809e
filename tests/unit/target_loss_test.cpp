// Ranks, times, shares, zeros, varying noise and the softmax, against tests/data/target_losses.py.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <fstream>
#include <nlohmann/json.hpp>
#include "loss/parameters.hpp"
#include "loss/softmax.hpp"

namespace lgm {
namespace {

/// One row of target_losses.json, whose inputs can be moved.
struct TargetCase {
  explicit TargetCase(const nlohmann::json& from)
      : json(from), parameters(from.value("parameters", std::vector<double>())) {
    mean = as_vector(from["mean"].get<std::vector<double>>());
    covariance = Matrix::NullaryExpr(mean.size(), mean.size(),
                                     [&](Index k, Index l) { return from["covariance"][k][l].get<double>(); });
  }

  struct Found {
    double value;
    Vector slopes;
    Matrix lambda;
    Vector d_parameters = {};
  };

  [[nodiscard]] Found loss(bool is_bayes) const {
    return json.contains("class") ? of_softmax(is_bayes) : of_likelihood(is_bayes);
  }

  [[nodiscard]] Found of_softmax(bool is_bayes) const {
    const Index size = mean.size();
    const bool is_independent = json["is_independent"];
    VectorMarginals latent{mean.transpose(), Matrix(1, is_independent ? size : triangle_size(size))};
    const auto each_pair = [&](auto visit) {
      for (Index k = 0; k < size; ++k) {
        for (Index l = is_independent ? k : 0; l <= k; ++l) visit(k, l);
      }
    };
    each_pair([&](Index k, Index l) { latent.covariances(0, latent.place(k, l)) = covariance(k, l); });
    const double y = json["class"];
    // With 4096 points, the default's most, an sd of 1 in more than two logits leaves an error of some 1e-4.
    const Index points = size > 2 && covariance(0, 0) > 0.5 ? 65536 : 4096;
    VectorSlopes out;
    is_independent ? independent_softmax(&y, latent, is_bayes, out)
                   : correlated_softmax(&y, latent, points, is_bayes, out);
    Found found{out.values[0], out.slopes.row(0), Matrix::Constant(size, size, kNaN)};
    each_pair([&](Index k, Index l) { found.lambda(k, l) = out.lambdas(0, latent.place(k, l)); });
    return found;
  }

  [[nodiscard]] Found of_likelihood(bool is_bayes) const {
    Spec spec{.data = {.event = "censored"}, .likelihood = {json["likelihood"]}};
    for (const std::string& name : json["functions"].get<Strings>())
      (name == "zero" ? spec.likelihood.formula_zero : spec.likelihood.formula_scale) = "~ .";
    const LikelihoodKind& kind = likelihood_of(spec);
    const auto likelihood = kind.make(parameters);
    Responses responses;
    responses.lower.fill(json["lower"].is_null() ? -kInfinity : json["lower"].get<double>());
    responses.upper.fill(json["upper"].is_null() ? kInfinity : json["upper"].get<double>());
    responses.y = json["lower"].is_null() ? responses.upper : responses.lower;
    responses.is_censored = json["lower"] != json["upper"];
    responses.trials.fill(json["trials"]);
    responses.binomial = json["trials"] != 1;
    responses.parameters = kind.is_ordinal() ? kOrdinalSlopes : std::ssize(parameters);
    FunctionLanes means;
    PairLanes covariances;
    for (Index k = 0; k < mean.size(); ++k) {
      means[k].fill(mean[k]);
      for (Index l = 0; l <= k; ++l) covariances[k][l].fill(covariance(k, l));
    }
    NestedTerms out;
    if (const std::vector<ParameterFunction> functions = parameter_functions(spec); !functions.empty()) {
      out = NestedRule(*likelihood, functions, responses, means, covariances).loss(is_bayes);
    } else {
      likelihood->prepare(responses);
      is_bayes ? likelihood->bayes(responses, means[0], covariances[0][0], out.terms)
               : likelihood->gibbs(responses, means[0], covariances[0][0], out.terms);
      out.slope[0] = out.terms.slope;
      out.lambda[0][0].fill(2 * out.terms.d_variance[0]);
    }
    Found found{out.terms.value[0], mean, covariance, Vector::Zero(std::ssize(parameters))};
    for (Index k = 0; k < mean.size(); ++k) {
      found.slopes[k] = out.slope[k][0];
      for (Index l = 0; l <= k; ++l) found.lambda(k, l) = out.lambda[k][l][0];
    }
    likelihood->add_gradient(responses, out.terms, Lanes{{1}}, 1, entries(found.d_parameters), 0);
    return found;
  }

  nlohmann::json json;
  std::vector<double> parameters;
  Vector mean;
  Matrix covariance;
};

void each_target_case(const std::function<void(TargetCase, bool is_bayes)>& check) {
  const nlohmann::json all = nlohmann::json::parse(std::ifstream(LGM_TEST_DATA "/target_losses.json"));
  ASSERT_GT(all.size(), 400);
  for (std::size_t k = 0; k < 2 * all.size(); ++k) {
    SCOPED_TRACE(fmt::format("line {}, {}, {}", k / 2 + 2, all[k / 2]["likelihood"].get<std::string>(),
                             k % 2 == 1 ? "bayes" : "gibbs"));
    check(TargetCase(all[k / 2]), k % 2 == 1);
  }
}

TEST(TargetLosses, MatchIndependentQuadrature) {
  each_target_case([](const TargetCase& row, bool is_bayes) {
    const double expected = row.json[is_bayes ? "bayes" : "gibbs"];
    EXPECT_NEAR(row.loss(is_bayes).value, expected,
                row.json.contains("class") ? 1e-4 : 1e-8 * std::max(1.0, std::abs(expected)));
  });
}

/// The Gibbs loss skips the lattice above each class, and the Bayes loss does not.
TEST(TargetLosses, BothSoftmaxLossesGiveOneProbabilityToClassesFarApart) {
  constexpr Index kClasses = 26;
  const VectorMarginals latent{Vector::LinSpaced(kClasses, -60, 0).transpose(),
                               Vector::LinSpaced(kClasses, 60, 0.01).transpose()};
  const double none = -1;
  VectorSlopes gibbs;
  independent_softmax(&none, latent, false, gibbs);
  EXPECT_NEAR(gibbs.slopes.sum(), 1, 1e-6);
  for (Index k = 0; k < kClasses; ++k) {
    const auto y = static_cast<double>(k);
    VectorSlopes bayes;
    independent_softmax(&y, latent, true, bayes);
    EXPECT_NEAR(gibbs.slopes(0, k), std::exp(-bayes.values[0]), 1e-6) << k;
  }
}

TEST(TargetLosses, SlopesMatchFiniteDifferences) {
  each_target_case([](TargetCase row, bool is_bayes) {
    const TargetCase::Found found = row.loss(is_bayes);
    const auto check = [&](double& input, double step, double slope) {
      const double before = input;
      input = before + step;
      const double above = row.loss(is_bayes).value;
      input = before - step;
      const double below = row.loss(is_bayes).value;
      input = before;
      EXPECT_NEAR(slope, (above - below) / (2 * step), 1e-5 * (1 + std::abs(slope)) + 1e-12 * std::abs(above) / step);
    };
    for (Index k = 0; k < std::min<Index>(row.mean.size(), 4); ++k) {
      check(row.mean[k], 1e-4, found.slopes[k]);
      for (Index l = 0; l <= k; ++l) {
        if (!std::isnan(found.lambda(k, l)))
          check(row.covariance(k, l), 1e-4 * row.covariance(k, k), found.lambda(k, l) / (k == l ? 2 : 1));
      }
    }
    for (Index p = 0; p < found.d_parameters.size(); ++p) check(row.parameters[p], 1e-4, found.d_parameters[p]);
  });
}

}  // namespace

}  // namespace lgm
