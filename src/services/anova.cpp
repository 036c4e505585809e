#include "services/anova.hpp"

#include <filesystem>

#include "core/error.hpp"
#include "loss/special.hpp"
#include "services/fitted_rows.hpp"
#include "train/data/data_identity.hpp"

namespace lgm::services {
namespace {

void require_testable(const FittedModel& run, Strings& warnings) {
  const Spec& spec = run.stored().spec;
  const Provenance& provenance = run.provenance();
  if (spec.model != ModelKind::glm)
    refuse("{} is not a GLM, so it has no terms to test. Compare such models with select.", provenance.path);
  if (const std::string other = spec.needs_dense_posterior().value_or(spec.eta() == 1 ? "" : "--eta"); !other.empty())
    refuse("{} was trained with {}, and tests need the plain posterior.", provenance.path, other);
  run.require_fitted();
  if (provenance.is_trial) refuse("{}", provenance.warning);
  if (!spec.data.sampling_weights.empty() && spec.glm.cluster.empty())
    warnings.emplace_back("tests under sampling weights ignore the design. Give its sampling units to --cluster.");
}

Shard rows_of(Context& context, const FittedModel& run, const Data& data, Strings& warnings) {
  if (!run.stored().spec.glm.cluster.empty())
    warnings.emplace_back("likelihood ratios and AIC take the model to be right, and ignore --cluster.");
  return read_training_rows(run, context, run.training_data(data), Reuse::often);
}

bool has_rows(Context& context, const FittedModel& run, const Data& data) {
  const Strings& files = run.stored().spec.data.files;
  return !data.files.empty() || is_in_memory(data.view) ||
         context.cluster.from_root([&] { return !files.empty() && std::filesystem::exists(files[0]); });
}

std::vector<TermTest> wald_tests(const Model& model, const StoredModel& stored, const Strings& kinds, TestType type,
                                 Strings& warnings) {
  const GlmSummary summary(model, stored.point, stored.structure, true);
  if (!summary.moments().is_known()) refuse("the run was stopped before its sds were computed. Resume it.");
  std::vector<TermTest> all;
  if (contains(kinds, "fixed")) {
    all = test_fixed_terms(model, stored.point, summary, type);
    if (summary.fixed().covariance.size() == 0 && !summary.fixed().rows.empty())
      warnings.emplace_back("the fixed effects are too many for one covariance matrix, so they have no tests.");
    if (!all.empty() && !stored.spec.glm.has_wide_prior)
      warnings.emplace_back("the prior shrinks the fixed effects, so their p-values are too large.");
    if (!summary.aliased().empty() && type == TestType::averaged)
      warnings.emplace_back("some columns are aliased, so a test has only the degrees of freedom that are estimable.");
  }
  if (!contains(kinds, "smooth")) return all;
  const std::vector<TermTest> smooths = test_smooths(model, stored.point);
  if (!smooths.empty() && !stored.spec.glm.cluster.empty())
    warnings.emplace_back("the tests of smooths ignore --cluster.");
  all.insert(all.end(), smooths.begin(), smooths.end());
  return all;
}

void test_terms(Context& context, const FittedModel& run, const Data& data, const AnovaOptions& options, Anova& out) {
  const StoredModel& stored = run.stored();
  const Strings kinds = options.tests.value_or(names_of(Term::Kind{}));
  if (options.type && !contains(kinds, "fixed")) refuse_option("type", "applies only to the tests of fixed terms.");
  const Model model(stored.spec, stored.schema, stored.structure);
  context.cluster.together([&] {
    if (context.cluster.is_root())
      out.terms = wald_tests(model, stored, kinds, options.type.value_or(TestType::averaged), out.warnings);
  });
  bool tests_variances = contains(kinds, "random") && has_variances_to_test(model);
  if (tests_variances && !options.tests && !has_rows(context, run, data)) {
    out.warnings.emplace_back("the tests of variances need the training rows. Give them in --data.");
    tests_variances = false;
  }
  if (!tests_variances && !options.wants_likelihood) return;
  Shard rows = rows_of(context, run, data, out.warnings);
  if (tests_variances)
    std::ranges::move(test_variances(context, run, rows, out.warnings), std::back_inserter(out.terms));
  if (options.wants_likelihood)
    out.runs.emplace_back(run.provenance().path, maximum_likelihood(context, run, rows, out.warnings));
}

void compare_runs(Context& context, const std::vector<const FittedModel*>& runs, const Data& data, Anova& out) {
  std::optional<std::uint64_t> targets;
  for (const FittedModel* run : runs) {
    Shard rows = rows_of(context, *run, data, out.warnings);
    const std::uint64_t own = fingerprint_of_target(context.cluster, rows, run->stored().schema);
    if (targets.value_or(own) != own)
      refuse("{} and {} were fitted to different rows or targets, so their likelihoods cannot be compared.",
             runs[0]->provenance().path, run->provenance().path);
    targets = own;
    out.runs.emplace_back(run->provenance().path, maximum_likelihood(context, *run, rows, out.warnings));
  }
  std::ranges::stable_sort(out.runs, {}, [](const auto& each) { return each.second.parameters; });
  for (std::size_t k = 1; k < out.runs.size(); ++k) {
    const auto& [smaller, larger] = std::tie(out.runs[k - 1].second, out.runs[k].second);
    const double statistic = std::max(2 * (larger.log_likelihood - smaller.log_likelihood), 0.0);
    const auto df = static_cast<double>(larger.parameters - smaller.parameters);
    out.terms.push_back({out.runs[k].first + " against " + out.runs[k - 1].first, "run", statistic, df, kNaN,
                         df > 0 ? gamma_upper(df / 2, statistic / 2) : kNaN});
  }
}

}  // namespace

Anova anova(Context& context, const std::vector<const FittedModel*>& runs, const Data& data,
            const AnovaOptions& options) {
  Anova out;
  for (const FittedModel* run : runs) require_testable(*run, out.warnings);
  if (runs.size() > 1 && (options.type || options.tests))
    refuse_option(options.type ? "type" : "tests", "applies only to the terms of one run.");
  runs.size() > 1 ? compare_runs(context, runs, data, out) : test_terms(context, *runs[0], data, options, out);
  std::ranges::sort(out.warnings);
  out.warnings.erase(std::unique(out.warnings.begin(), out.warnings.end()), out.warnings.end());
  return out;
}

}  // namespace lgm::services
