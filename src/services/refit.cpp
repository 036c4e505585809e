#include "services/refit.hpp"

#include "core/threads.hpp"
#include "loss/special.hpp"
#include "profile/newton.hpp"
#include "profile/whole_posterior.hpp"
#include "train/schedules/plan.hpp"

namespace lgm::services {
namespace {

/// A learned prior makes the fixed effects random ones, which are integrated out under either criterion.
Spec spec_for_refit(Spec spec, bool maximizes) {
  GlmSpec& glm = spec.glm;
  glm.hyperpriors.clear();
  glm.maximizes_likelihood |= maximizes;
  if (glm.maximizes_likelihood && !glm.learn_prior_sd) glm.has_wide_prior = glm.has_wide_intercept = true;
  return spec;
}

/// The optimum of a run's model under some criterion, found from the run's own estimates.
struct Refit {
  Refit(Context& context, const StoredModel& stored, bool maximizes, Shard& rows, Strings& warnings)
      : threads(context.threads),
        model(spec_for_refit(stored.spec, maximizes), stored.schema, stored.structure),
        theta(estimated_point(stored.point, stored.structure).theta),
        profile(context.cluster, model, variational_problem(model.spec()), theta,
                {rows, false, context.threads, OutputPath("lgm", {})}),
        optimizer(profile, theta) {
    constexpr Index kMostSteps = 200;
    const Model original(stored.spec, stored.schema, stored.structure);
    optimizer.start(
        own_part(profile.rows, as_glm(original)->deviations(original.latent_point(stored.point)).transpose()), {theta});
    NewtonMemory memory;
    Index steps = 0;
    while (optimizer.step(memory) == Progress::moving && ++steps < kMostSteps) {
    }
    constexpr double kTellingError = 0.05;
    const Iterate figures = optimizer.figures();
    if (const double error = figures.remaining + figures.at.rounding; error > kTellingError)
      warnings.push_back(fmt::format("the log likelihood is known only to about {:.1g}.", error));
  }

  [[nodiscard]] double log_likelihood(const Newton& of) const {
    return profile.rows.cluster.from_root([&] { return profile.log_likelihood(of.present().value()); });
  }

  SharedThreads threads;
  Model model;
  Vector theta;
  Profile profile;
  Newton optimizer;
};

struct NullVariance {
  std::string name;
  std::vector<Index> entries;  ///< Those of theta that go to their lower bounds.
  Index parameters;            ///< How many entries then have no meaning, those included.
};

/// As in lmerTest, a grouping's intercept is not tested beside slopes that are correlated with it.
std::vector<NullVariance> null_variances(const Model& model) {
  std::vector<NullVariance> all;
  const Vector scales = as_glm(model)->predictor().bounds().scale;
  for (const PlacedTerm* term : as_glm(model)->predictor().in_formula_order()) {
    if (term->fixed || has_curves_to_test(*term) || scales.segment(term->theta.first, term->theta.size).isZero(0))
      continue;
    const Index first = model.observation_size() + term->theta.first;
    const std::vector<Component> components = term->prior.components(entries(term->prior.start), 1);
    const Index effects = term->to_units.rows();
    if (effects > 1) {
      const bool is_correlated = term->theta.size > effects;
      const bool has_intercept = term->labels().effects[0].empty();
      for (Index k = is_correlated && has_intercept ? 1 : 0; k < effects; ++k)
        all.push_back({term->prefix + components[k].name, {first + k}, is_correlated ? effects : 1});
      continue;
    }
    NullVariance whole{term->prefix + term->label, {}, term->theta.size};
    for (Index k = 0; k < term->theta.size; ++k) {
      const bool is_roughness = k < std::ssize(components) && components[k].kind == Component::Kind::roughness;
      if (!std::isnan(term->prior.log_units[k]) || is_roughness) whole.entries.push_back(first + k);
    }
    if (!whole.entries.empty()) all.push_back(std::move(whole));
  }
  return all;
}

/// A variance cannot be negative, so the statistic is an equal mixture of two chi-squareds (Stram and Lee 1994).
double boundary_p_value(double statistic, double df) {
  constexpr double kNoGain = 1e-3;
  if (statistic < kNoGain) return 1;
  return (gamma_upper(df / 2, statistic / 2) + (df > 1 ? gamma_upper((df - 1) / 2, statistic / 2) : 0)) / 2;
}

}  // namespace

MaximumLikelihood maximum_likelihood(Context& context, const FittedModel& fitted, Shard& rows, Strings& warnings) {
  const Refit refit(context, fitted.stored(), true, rows, warnings);
  return {refit.log_likelihood(refit.optimizer),
          std::ssize(refit.profile.held_weights) + (refit.optimizer.bounds().scale.array() > 0).count(),
          refit.optimizer.present().value().rows};
}

bool has_variances_to_test(const Model& model) { return !null_variances(model).empty(); }

std::vector<TermTest> test_variances(Context& context, const FittedModel& fitted, Shard& rows, Strings& warnings) {
  const Refit refit(context, fitted.stored(), fitted.stored().spec.likelihood.name != "gaussian", rows, warnings);
  std::vector<TermTest> all;
  for (const auto& [name, entries, parameters] : null_variances(refit.model)) {
    TermTest& test =
        all.emplace_back(TermTest{name, name_of(Term::Kind::random), kNaN, static_cast<double>(parameters), kNaN});
    Newton without = refit.optimizer;
    Vector theta = without.present().value().point.theta;
    theta(entries) = without.bounds().lower(entries);
    if (!without.refit(entries, theta, refit.profile.problem.tolerance)) {
      warnings.push_back(fmt::format("the fit without {} did not converge, so that term has no test.", name));
      continue;
    }
    test.statistic = std::max(2 * (refit.log_likelihood(refit.optimizer) - refit.log_likelihood(without)), 0.0);
    test.p = boundary_p_value(test.statistic, test.df);
  }
  return all;
}

}  // namespace lgm::services
