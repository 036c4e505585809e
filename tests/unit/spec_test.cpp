#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <nlohmann/json.hpp>
#include <set>

#include "core/error.hpp"
#include "model/model.hpp"
#include "optimize/stage.hpp"
#include "spec/resolve.hpp"

namespace lgm {
namespace {

Arguments given(const std::map<std::string, std::string>& texts) {
  Arguments::Values values;
  for (const auto& [name, text] : texts) values.emplace(name, Value(name, {text}));
  return {values, {}};
}

TEST(SpecFields, KeepAnyBytesOfAPath) {
  EXPECT_TRUE(rc::check([](const std::string& path) {
    const Spec spec{.data = {.files = {path}}};
    RC_ASSERT(spec_from_json(spec_to_json(spec)) == spec);
  }));
}

TEST(SpecFields, EachOptionChangesItsOwnKeyAloneAndSurvivesTheRunFile) {
  const nlohmann::json defaults = nlohmann::json::parse(spec_to_json({}));
  std::set<std::string> keys;
  for (const SpecField& field : spec_fields()) {
    SCOPED_TRACE(field.key);
    EXPECT_TRUE(keys.insert(field.key).second);
    Strings texts = field.member.choices;
    texts.insert(texts.end(), {std::string(LGM_TEST_DATA) + "/faults/clean.csv", "0.5", "3", "1.25", ";", "noise"});
    Spec spec;
    for (const std::string& text : texts) {
      try {
        if (spec == Spec()) field.member.parse(spec, Value(field.option.name, {text}));
      } catch (const InputError& error) {
        EXPECT_EQ(error.option(), field.option.name);
      }
    }
    const nlohmann::json changes = nlohmann::json::diff(defaults, nlohmann::json::parse(spec_to_json(spec)));
    ASSERT_FALSE(changes.empty());
    for (const nlohmann::json& change : changes) EXPECT_TRUE(change["path"].get<std::string>().starts_with(field.key));
    EXPECT_EQ(spec_from_json(spec_to_json(spec)), spec);
  }
}

TEST(SpecFields, ARefusalNamesItsOption) {
  for (const auto& [name, text] : std::map<std::string, std::string>{
           {"eta", "-1"}, {"inducing", "9"}, {"dof", "3"}, {"objective", "mean-field"}, {"fix", "kernel"}}) {
    try {
      resolve(given({{name, text}}));
      ADD_FAILURE() << name;
    } catch (const InputError& error) {
      EXPECT_EQ(error.option(), name);
    }
  }
}

TEST(SpecFields, OnlyKnownOptionsOutsideQuotesAreRespelled) {
  const auto upper = [](const std::string& name) { return "<" + name + ">"; };
  EXPECT_EQ(respell_options("--eta is ' --eta', and q's (--dof) needs a--eta or --other. 'x", {"eta", "dof"}, upper),
            "<eta> is ' --eta', and q's (<dof>) needs a--eta or --other. 'x");
}

TEST(Serialization, APlanSurvivesAMessage) {
  EXPECT_TRUE(rc::check([](const std::vector<std::pair<std::string, double>>& drawn) {
    std::vector<Stage> plan;
    plan.reserve(drawn.size());
    for (const auto& [name, eta] : drawn)
      plan.push_back({name, Method::minibatch, CovarianceForm::point, {.eta = eta}, true});
    const auto found = unpack<std::vector<Stage>>(pack(plan));
    RC_ASSERT(found.size() == plan.size());
    for (std::size_t k = 0; k < plan.size(); ++k) {
      RC_ASSERT(found[k].name == plan[k].name && found[k].problem.eta == plan[k].problem.eta);
      RC_ASSERT(found[k].method == Method::minibatch && found[k].learns_theta && !found[k].on_prior_rows);
    }
  }));
}

}  // namespace
}  // namespace lgm
