#include "services/candidates.hpp"

#include <filesystem>

#include "core/error.hpp"
#include "predict/leave_one_out.hpp"
#include "spec/fields.hpp"
#include "spec/resolve.hpp"

namespace lgm::services {
namespace {

constexpr Index kMostCandidates = 1000;
constexpr Index kDefaultFolds = 5;

/// Splits at the commas outside brackets, since a kernel expression has commas inside its brackets.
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

/// Every combination of the listed values, still without its spec.
std::vector<Candidate> combinations_of(const Arguments& arguments) {
  std::vector<Candidate> all(1);
  for (const std::string& name : listed_options()) {
    if (!arguments.has(name)) continue;
    const Strings items = is_listed_by_words(name) ? arguments[name].words() : items_of(arguments[name]);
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

/// Among several models, each takes only the options that apply to it, and its values lose the others.
Arguments arguments_for(Candidate& candidate, Arguments arguments) {
  for (const auto& [name, value] : candidate.values) arguments.replace(name, value);
  if (candidate.values[0].first != "model") return arguments;
  const auto model = arguments["model"].choice<ModelKind>();
  if (model == ModelKind::ctm) refuse_option("model", "cannot compare a topic model with a model of a table.");
  for (const SpecField& field : spec_fields()) {
    if (field.scope == (model == ModelKind::glm ? Scope::gp : Scope::glm)) arguments.erase(field.option.name);
  }
  for (const char* name : {"target", "features"}) {
    if (arguments.has("formula")) arguments.erase(name);
  }
  std::erase_if(candidate.values, [&](const auto& each) { return !arguments.has(each.first); });
  return arguments;
}

/// A resume may start in another folder, and each candidate reads its files anew.
void make_paths_absolute(Spec& spec) {
  for (std::string* path : spec.model_file_members()) *path = std::filesystem::absolute(*path).lexically_normal();
}

/// Gives every candidate the columns of all the kernels, because the data is read only once.
void share_features(std::vector<Candidate>& candidates) {
  Strings all;
  bool takes_every_column = false;
  for (const Candidate& each : candidates) {
    takes_every_column = takes_every_column || each.spec.data.features.empty();
    std::ranges::copy_if(each.spec.data.features, std::back_inserter(all),
                         [&](const std::string& name) { return !contains(all, name); });
  }
  const bool kernels_differ = candidates.front().spec.gp.kernel != candidates.back().spec.gp.kernel;
  for (Candidate& each : candidates) {
    each.spec.data.features = takes_every_column ? Strings() : all;
    each.spec.gp.shares_features = kernels_differ;
  }
}

/// The data is read under the likelihood with the strictest domain for the target.
const Spec& strictest_spec(const Comparison& comparison) {
  return std::ranges::max_element(
             comparison.candidates, {},
             [](const Candidate& each) {
               const LikelihoodKind& kind = likelihood_of(each.spec);
               return std::tuple(kind.support == Support::share, kind.support == Support::closed_share,
                                 kind.is_truncated, kind.support == Support::positive, kind.support == Support::amount,
                                 kind.is_ordinal(), each.spec.likelihood.transform == Transform::log,
                                 each.spec.likelihood.transform == Transform::log1p);
             })
      ->spec;
}

void require_comparable(const Comparison& comparison) {
  const Spec& first = comparison.candidates[0].spec;
  const LikelihoodKind& kind = likelihood_of(first);
  for (const Candidate& each : comparison.candidates) {
    const Spec& spec = each.spec;
    const LikelihoodKind& other = likelihood_of(spec);
    // A likelihood with a probability at 0 or 1 goes with densities only if one of those rules such targets out.
    const bool mixes_zeros =
        (other.has_atoms() || kind.has_atoms()) && likelihood_of(strictest_spec(comparison)).has_atoms();
    if (other.support != kind.support && (other.is_discrete() || kind.is_discrete() || mixes_zeros)) {
      refuse_option("likelihood",
                    "{} and {} are for different kinds of target, so their risks cannot be compared.\n"
                    "Compare likelihoods of one kind: for numbers, for counts, for two classes, or for more.",
                    kind.name, other.name);
    }
    if (other.support != kind.support && !spec.data.offset.empty())
      refuse_option("offset", "is on the scale of the link, which differs between {} and {}.", kind.name, other.name);
    if (std::tie(spec.data.target, spec.data.trials, spec.data.event) !=
        std::tie(first.data.target, first.data.trials, first.data.event))
      refuse(
          "the candidates have different targets, so their risks cannot be compared.\nFor a logarithm of the target, "
          "use --transform none,log.");
    if (comparison.criterion == Criterion::loo) require_sites(spec, "--by loo");
    if (reads_corpus(spec) && spec.glm.formula != first.glm.formula)
      refuse_option("formula", "takes only one value under --model ctm. Compare the runs with `lgm evaluate`.");
    if (!comparison.fold_column.empty() && reads_corpus(spec)) refuse("a topic model has no column to fold by.");
    if (comparison.criterion != Criterion::evidence) continue;
    if (reads_corpus(spec)) {
      refuse_option(
          "by",
          "evidence does not suit a topic model: its topics are fitted and not integrated out, so more always "
          "win.");
    }
    if (!spec.bounds_evidence()) {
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
        "--inducing, --prior-sd, --transform, --model or --topics, or several values to --formula or --features.");
  }
  const std::size_t combined = candidates[0].values.size();
  for (Candidate& each : candidates) {
    try {
      each.spec = resolve(arguments_for(each, arguments));
    } catch (const InputError& error) {
      throw InputError(fmt::format("with {}: {}", each.label(), error.what()), 0, error.option());
    }
    make_paths_absolute(each.spec);
    const auto twin = std::ranges::find(candidates, each.spec, &Candidate::spec);
    const bool lists_models = each.values[0].first == "model" && twin->values.size() < combined;
    if (&*twin < &each && !lists_models) refuse("{} and {} are the same candidate.", twin->label(), each.label());
  }
  // A list that does not apply to a model has given that model several times.
  std::vector<Candidate> distinct;
  std::ranges::copy_if(candidates, std::back_inserter(distinct), [&](const Candidate& each) {
    return std::ranges::find(distinct, each.spec, &Candidate::spec) == distinct.end();
  });
  candidates = std::move(distinct);
  // Candidates with more topics come first, because each starts by merging the topics of the one before.
  std::ranges::stable_sort(candidates, std::greater(), [](const Candidate& each) { return each.spec.ctm.topics; });
  const auto is_varied = [&](const char* name) {
    return std::ranges::any_of(candidates[0].values, [&](const auto& each) { return each.first == name; });
  };
  if (!is_varied("features") && !is_varied("model")) share_features(candidates);
  const Criterion by = arguments.has("by") ? arguments["by"].choice<Criterion>()
                                           : (arguments.has("folds") ? Criterion::cv : Criterion::holdout);
  Comparison comparison(by, 1, std::move(candidates));
  for (const char* name : {"folds", "fold-by", "fold-in-order"}) {
    if (!comparison.holds_out() && arguments.has(name))
      refuse_option(name, "applies only to --by holdout and --by cv.");
  }
  if (comparison.holds_out()) comparison.folds = arguments.read("folds", &Value::whole, 2, 100).value_or(kDefaultFolds);
  comparison.folds_in_order = arguments.has("fold-in-order");
  if (comparison.folds_in_order && arguments.has("fold-by"))
    refuse_option("fold-by", "and --fold-in-order both choose the folds: give one.");
  comparison.fold_column =
      arguments.read(comparison.folds_in_order ? "fold-in-order" : "fold-by", &Value::text).value_or("");
  require_comparable(comparison);
  return comparison;
}

}  // namespace

const Strings& listed_options() {
  static const Strings kNames{"model",    "formula",    "features",  "transform", "topics", "kernel",
                              "inducing", "likelihood", "objective", "prior-sd",  "eta"};
  return kNames;
}

NewRun plan_comparison(const Arguments& arguments) {
  Comparison comparison = comparison_of(arguments);
  NewRun run{{strictest_spec(comparison)}};
  for (Candidate& each : comparison.candidates) each.spec.take_inputs({});
  run.comparison = std::move(comparison);
  return run;
}

void require_same_comparison(const Arguments& arguments, const Run& run, const std::string& path) {
  const NewRun wanted = plan_comparison(arguments);
  const Comparison& given = wanted.comparison.value();
  const auto is_same = [&](const Candidate& stored, const Candidate& asked) {
    return stored.values == asked.values && agree_in(arguments, stored.spec, asked.spec);
  };
  const std::string& target = wanted.model.spec.data.target;
  if (run.comparison && run.comparison->criterion == given.criterion && run.comparison->folds == given.folds &&
      run.comparison->fold_column == given.fold_column && run.comparison->folds_in_order == given.folds_in_order &&
      (target.empty() || target == run.model.spec.data.target) &&
      std::ranges::equal(run.comparison->candidates, given.candidates, is_same)) {
    return;
  }
  refuse(
      "{} holds a run with other options or candidates, so --resume cannot continue it.\n"
      "Choose another --out, or start again with --force.",
      path);
}

}  // namespace lgm::services
