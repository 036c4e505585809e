#include <filesystem>

#include "cli/leg.hpp"
#include "cli/new_run.hpp"
#include "core/error.hpp"

namespace lgm::cli {
namespace {

constexpr Index kMostCandidates = 1000;
constexpr Index kDefaultFolds = 5;

/// The options that take lists. The last varies fastest, and along the last three a fit can start from the one before.
const Strings& listed_options() {
  static const Strings kNames{"topics", "kernel", "inducing", "likelihood", "objective", "prior-sd", "eta"};
  return kNames;
}

/// Splits at the commas outside brackets, since a kernel has its own.
Strings items_of(const Value& value) {
  Strings items(1);
  Index depth = 0;
  for (const char c : value.text()) {
    depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
    if (c == ',' && depth == 0) {
      items.emplace_back();
    } else if (c != ' ' || !items.back().empty()) {
      items.back() += c;
    }
  }
  for (std::string& item : items) item.erase(item.find_last_not_of(' ') + 1);
  if (contains(items, "")) value.reject("a comma-separated list");
  return items;
}

/// Every combination of the listed values, still without its options.
std::vector<Candidate> combinations_of(const Arguments& arguments) {
  std::vector<Candidate> all(1);
  for (const std::string& name : listed_options()) {
    const Strings items = arguments.has(name) ? items_of(arguments[name]) : Strings();
    if (items.size() < 2) continue;
    std::vector<Candidate> longer;
    for (const Candidate& shorter : all) {
      for (const std::string& item : items) longer.emplace_back(shorter).values.emplace_back(name, item);
    }
    all = std::move(longer);
    if (std::ssize(all) > kMostCandidates) refuse("the lists make over {} candidates. Shorten them.", kMostCandidates);
  }
  return all;
}

Arguments arguments_for(const Candidate& candidate, Arguments arguments) {
  for (const auto& [name, value] : candidate.values) arguments.replace(name, value);
  return arguments;
}

/// A resume may start in another folder, and each candidate reads its files anew.
void make_paths_absolute(Options& options) {
  for (std::string* path : {&options.prior, &options.vocab, &options.topics_init, &options.prior_mean,
                            &options.prior_covariance, &options.inducing_init}) {
    const bool is_method = path == &options.inducing_init && contains({"kmeans", "first"}, *path);
    if (!path->empty() && !is_method) *path = std::filesystem::absolute(*path).lexically_normal();
  }
}

/// The data is read once, so it has the columns of every kernel.
void share_features(std::vector<Candidate>& candidates) {
  Strings all;
  bool takes_every_column = false;
  for (const Candidate& each : candidates) {
    takes_every_column = takes_every_column || each.options.features.empty();
    std::ranges::copy_if(each.options.features, std::back_inserter(all),
                         [&](const std::string& name) { return !contains(all, name); });
  }
  const bool kernels_differ = candidates.front().options.kernel != candidates.back().options.kernel;
  for (Candidate& each : candidates) {
    each.options.features = takes_every_column ? Strings() : all;
    each.options.shares_features = kernels_differ;
  }
}

void require_comparable(const Comparison& comparison) {
  const Options& first = comparison.candidates[0].options;
  const LikelihoodKind& kind = likelihood_named(first.likelihood);
  for (const Candidate& each : comparison.candidates) {
    const Options& options = each.options;
    const LikelihoodKind& other = likelihood_named(options.likelihood);
    if (other.support != kind.support && (other.is_discrete() || kind.is_discrete())) {
      refuse(
          "--likelihood {} and {} are for different kinds of target, so their risks cannot be compared.\n"
          "Compare gaussian, student-t and gamma; or logistic and probit; or poisson and negative-binomial.",
          kind.name, other.name);
    }
    if (other.support != kind.support && !options.offset.empty())
      refuse("--offset is on the scale of the link, which differs between {} and {}.", kind.name, other.name);
    if (comparison.criterion != "evidence") continue;
    if (options.model == "ctm") {
      refuse(
          "--by evidence does not suit a topic model: its topics are fitted and not integrated out, so more always "
          "win.");
    }
    if (!options.bounds_evidence()) {
      refuse(
          "a candidate's objective is no bound on the evidence.\n--by evidence needs --eta 1, the plain log loss, "
          "a covariance, --objective elbo, collapsed or joint, and no --certifiable.");
    }
  }
}

Comparison comparison_of(const Arguments& arguments) {
  std::vector<Candidate> candidates = combinations_of(arguments);
  if (candidates.size() < 2) {
    refuse(
        "there is nothing to choose from.\nGive a comma-separated list to --eta, --objective, --likelihood, --kernel, "
        "--inducing, --prior-sd or --topics.");
  }
  for (Candidate& each : candidates) {
    try {
      each.options = resolve_options(arguments_for(each, arguments));
    } catch (const InputError& error) {
      refuse("with {}: {}", each.label(), error.what());
    }
    make_paths_absolute(each.options);
    const auto twin = std::ranges::find(candidates, each.options, &Candidate::options);
    if (&*twin < &each) refuse("{} and {} are the same candidate.", twin->label(), each.label());
  }
  // A topic model starts from one with more topics.
  std::ranges::stable_sort(candidates, std::greater(), [](const Candidate& each) { return each.options.topics; });
  share_features(candidates);
  const std::string by = arguments.has("by") ? arguments["by"].choice({"holdout", "cv", "evidence"})
                                             : (arguments.has("folds") ? "cv" : "holdout");
  if (by == "evidence" && arguments.has("folds")) refuse("--folds applies only to --by holdout and --by cv.");
  const Index folds = arguments.has("folds") ? arguments["folds"].whole(2, 100) : kDefaultFolds;
  Comparison comparison(by, by == "evidence" ? 1 : folds, std::move(candidates));
  require_comparable(comparison);
  return comparison;
}

Run plan_comparison(const Arguments& arguments) {
  Comparison comparison = comparison_of(arguments);
  // Gamma asks the most of the target.
  const auto strictest = std::ranges::max_element(
      comparison.candidates, {}, [](const Candidate& each) { return each.options.likelihood == "gamma"; });
  Run run{.fitted = {strictest->options}};
  for (Candidate& each : comparison.candidates) each.options.take_inputs({});
  run.comparison = std::move(comparison);
  return run;
}

void require_same_comparison(const Arguments& arguments, const Run& stored) {
  const Run wanted = plan_comparison(arguments);
  const Comparison& given = wanted.comparison.value();
  const std::string& target = wanted.fitted.options.target;
  if (stored.comparison && stored.comparison->criterion == given.criterion && stored.comparison->folds == given.folds &&
      (target.empty() || target == stored.fitted.options.target) &&
      std::ranges::equal(stored.comparison->candidates, given.candidates, {}, &Candidate::options,
                         &Candidate::options)) {
    return;
  }
  refuse(
      "{} holds a run with other options or candidates, so --resume cannot continue it.\n"
      "Choose another --out, or start again with --force.",
      arguments["out"].text());
}

ExitStatus run_select(Cluster& cluster, const Arguments& arguments) {
  const auto proceed = [&](Cluster& /*cluster*/, const Arguments& /*arguments*/, const LegSettings& leg,
                           Observer& observer) {
    return start_or_resume(
        cluster, arguments, leg, observer, [&] { return plan_comparison(arguments); },
        [&](const Run& stored) { require_same_comparison(arguments, stored); });
  };
  return report_leg(cluster, arguments, arguments["out"].text(), proceed);
}

}  // namespace

Command select_command() {
  std::vector<OptionGroup> groups = new_run_groups();
  for (OptionGroup& group : groups) {
    std::erase_if(group.options, [](const OptionSpec& option) { return option.name == "init"; });
    for (OptionSpec& option : group.options) {
      if (contains(listed_options(), option.name)) option.value_name += ",..";
      if (option.name == "max-iterations") option.help = "of each fit (5000)";
    }
  }
  groups.insert(groups.begin(),
                {"Selection, among all combinations of the lists in --eta, --objective, --likelihood, --kernel, "
                 "--inducing,\n--prior-sd and --topics",
                 {{"by", "WHAT", "holdout (default): the Bayes risk on one fold; cv: on every fold; or evidence"},
                  {"folds", "K", "the parts into which the training rows are split (5); alone, it means --by cv"}}});
  return {"select",
          "compare candidates, then fit the best on all the rows",
          "--data FILE... --target COL --out RUN.h5 [train's options, with lists]",
          R"(  lgm select --data data/randhie/train.csv --target mdvis --likelihood poisson,negative-binomial \
      --prior-sd 0.03,0.1,1 --by cv --out visits.h5
  mpirun -n 2 lgm select --model ctm --topics 4,8,16 --data data/simulated-corpus/train.ldac.gz --out topics.h5
)",
          false,
          groups,
          run_select,
          true};
}

}  // namespace lgm::cli
