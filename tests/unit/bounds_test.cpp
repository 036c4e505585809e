#include "risk/bounds.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "data/split.hpp"
#include "model/ctm/merge.hpp"
#include "property.hpp"
#include "risk/pac_bayes.hpp"

namespace lgm {
namespace {

using Json = nlohmann::json;
using paper::Form;
using Values = std::map<std::string, double>;

/// Holds `compute` to each reference case of this name, in all its outputs but those `left_out`.
void expect_reference(const std::string& name, const std::function<Values(const Json&)>& compute,
                      std::size_t left_out = 0) {
  const Json cases = Json::parse(std::ifstream(LGM_TEST_DATA "/bounds.json")).at(name);
  ASSERT_FALSE(cases.empty());
  for (const Json& each : cases) {
    const Json& input = each["input"];
    const Values found = compute(input);
    EXPECT_GE(found.size() + left_out, each["output"].size());
    const bool is_searched = input.value("variant", "") == "printed" && input["lam"].is_null();
    for (const auto& [key, value] : found) {
      const double expected = each["output"].at(key);
      const double tolerance = is_searched && key != "excess" ? 1e-5 : 1e-9;
      EXPECT_NEAR(value, expected, tolerance * std::abs(expected)) << key << " of " << input;
    }
  }
}

paper::Ball ball_of(const Json& in) { return {in["M"], in["mu_norm"], in["s_min"], in["s_max"], in["B_m"], in["B_V"]}; }

std::optional<double> optional_of(const Json& in, const char* key) {
  return in.contains(key) && !in[key].is_null() ? std::optional(in[key].get<double>()) : std::nullopt;
}

TEST(PaperBounds, TheoremsOneAndTwo) {
  expect_reference("theorem1", [](const Json& in) -> Values {
    const double excess = paper::theorem1(in["n"], in["eta"], in["R"], in["rho"], in["sigma"]);
    return {{"expected_excess", excess}, {"excess_with_confidence", excess / in["delta"].get<double>()}};
  });
  expect_reference("theorem2", [](const Json& in) -> Values {
    const auto at = [&](Form form) {
      return paper::theorem2(form, in["n"], in["eta"], in["lam"], in["kl"], in["max_kl"], in["width"]);
    };
    return {{"printed", at(Form::printed)}, {"fixed", at(Form::fixed)}};
  });
}

TEST(PaperBounds, Lemmas) {
  expect_reference("lemma4", [](const Json& in) -> Values {
    return {{"printed", lemma4(Form::printed, ball_of(in), in["eps"])},
            {"fixed", lemma4(Form::fixed, ball_of(in), in["eps"])}};
  });
  expect_reference("lemma5", [](const Json& in) -> Values {
    return {{"inflation", paper::lemma5(in["M"], in["eps"], in["B_H"])}};
  });
  expect_reference("lemma10", [](const Json& in) -> Values {
    return {{"B_H", paper::lemma10(in["c1"], in["c2"], in["cf1"], in["cf2"])}};
  });
}

TEST(PaperBounds, ConstantsOfTheCorollaries) {
  const auto compute = [](const Json& in) -> Values {
    paper::LossConstants found = paper::corollary13(false);
    if (in["loss"] == "ctm") found = paper::corollary9(in["gamma"]);
    if (in["loss"] == "logistic") found = paper::corollary11(in["alpha"]);
    if (in["loss"] == "gaussian") found = paper::corollary12(in["alpha"], in["noise_sd"]);
    return {{"c_printed", found.printed}, {"c_fixed", found.fixed}, {"width", found.width}};
  };
  expect_reference("loss_constants", compute, 1);  // width_unscaled is of a loss that lgm does not have.
}

TEST(PaperBounds, TheoremSix) {
  expect_reference("theorem6", [](const Json& in) -> Values {
    const paper::Excess found =
        theorem6(in["variant"] == "printed" ? Form::printed : Form::fixed,
                 {in["n"], in["eta"], ball_of(in), in["B_H"], in["width"]}, optional_of(in, "lam"));
    return {{"lam", found.lambda},
            {"eps", found.epsilon},
            {"B_R", found.largest_kl},
            {"Delta", found.delta},
            {"excess", found.excess}};
  });
}

TEST(PaperBounds, TheoremFourteen) {
  expect_reference("theorem14", [](const Json& in) -> Values {
    const std::optional<double> eta = optional_of(in, "eta");
    const paper::SurrogateExcess found =
        paper::theorem14({in["n"], in["delta"], in["B_m"], in["B_V"], in["a_max"], in["y_max"], in["noise_sd"]}, eta);
    return {{"rho_m", found.rho_mean},
            {"rho_V_printed", found.rho_covariance_printed},
            {"rho_V_fixed", found.rho_covariance},
            {"eta", eta.value_or(found.best_eta)},
            {"printed", found.printed},
            {"fixed", found.fixed}};
  });
}

TEST(PaperBounds, LemmaFourHoldsThroughoutQ) {
  for_all([] {
    const double prior_mean = uniform(-3, 3);
    const double prior_variance = uniform(0.1, 3);
    const double mean = uniform(-3, 3);
    const double variance = uniform(0.01, 3);
    const double kl =
        ((variance + square(mean - prior_mean)) / prior_variance + std::log(prior_variance / variance) - 1) / 2;
    const paper::Ball ball{1, std::abs(prior_mean), prior_variance, prior_variance, std::abs(mean), variance};
    RC_ASSERT(kl <= lemma4(Form::fixed, ball, variance) + 1e-12);
  });
}

TEST(Certificate, InvertsTheKl) {
  expect_reference("certificate", [](const Json& in) -> Values {
    const PacBayes inequality{in["n"], in["delta"], in.value("log_choices", 0.0)};
    return {{"budget", inequality.budget(in["kl"])}, {"bound", inequality.bound(in["gibbs"], in["kl"], in["width"])}};
  });
}

TEST(Certificate, BoundsTheErrorThroughAMargin) {
  const auto compute = [](const Json& in) -> Values {
    const Vector mean = as_vector(in["m"].get<std::vector<double>>());
    std::vector<double> sums(MarginLosses::kCount);
    for (std::size_t i = 0; i < in["a"].size(); ++i) {
      const Vector features = as_vector(in["a"][i].get<std::vector<double>>());
      MarginLosses::add_row(in["y"][i].get<double>() * features.dot(mean), features.norm(), sums);
    }
    const auto best = MarginLosses::best({static_cast<double>(in["a"].size()), in["delta"]}, mean, sums);
    return {{"error_bound", best.bound}, {"margin", best.margin}, {"t", best.ratio}};
  };
  expect_reference("logistic_certificate", compute, 4);  // tests/cli has the others, through the program.
}

TEST(Split, PartsCoverEachRowOnceAndCountTheirRows) {
  for_all([] {
    const Random random(between(0, 99), Purpose::folds);
    const Index parts = between(2, 12);
    const Index rows = between(0, 60);
    std::vector<Index> owners(rows);
    for (Index part = 0; part < parts; ++part) {
      const Split split(random, parts, part);
      Index count = 0;
      for (Index row = 0; row < rows; ++row) {
        RC_ASSERT(split.has(row) != split.others().has(row));
        owners[row] += split.has(row) ? 1 : 0;
        count += split.has(row) ? 1 : 0;
      }
      RC_ASSERT(split.count_before(rows) == count);
      RC_ASSERT(split.others().count_before(rows) == rows - count);
    }
    RC_ASSERT(std::ranges::count(owners, 1) == rows);
  });
}

TEST(MergedTopics, JoinsThePartsOfASplitTopic) {
  const Matrix counts{{9, 1, 0}, {0, 2, 8}, {17, 3, 0}, {0, 1, 5}};
  EXPECT_EQ(merged_topics(counts, 2), Matrix({{26, 4, 0}, {0, 3, 13}}));
}

}  // namespace
}  // namespace lgm
