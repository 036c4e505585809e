#include "spec/fields.hpp"

#include "core/unicode.hpp"
#include "data/corpus/stemmer.hpp"
#include "data/files.hpp"
#include "loss/likelihood.hpp"
#include "model/ctm/topic_model.hpp"
#include "spec/accessors.hpp"

namespace lgm {
namespace accessors {
namespace {

// Below the least dof or dispersion, the quadrature needs thousands of nodes for each row. Below the least eta, the
// rounding error of the KL divergence, over eta, outweighs the loss.
constexpr double kLeastDof = 1e-6;
constexpr double kLeastDispersion = 1e-9;
constexpr double kLeastEta = 1e-12;
constexpr const char* kReadingTitle = "How the files are written (found from each file unless given)";

/// Each folder is replaced by its parts.
Accessor files(Path<Strings> path) {
  return parsed(path, [](const Value& value) { return list_files(value.words()); });
}

Accessor number_or_auto(Accessor number, Path<bool> is_learned) {
  number.parse = [parse_number = number.parse, is_learned](Spec& spec, const Value& value) {
    is_learned(spec) = value.text() == "auto";
    if (!is_learned(spec)) parse_number(spec, value);
  };
  return number;
}

std::string parse_delimiter(const Value& value) {
  std::string text = contains({"tab", "\\t"}, value.text()) ? "\t" : (value.text() == "space" ? " " : value.text());
  if (text.size() != 1 || text.find_first_not_of(",;|:~^ \t") == 0) value.reject("tab, space, or one of , ; | : ~ ^");
  return text;
}

std::string parse_stemmer(const Value& value) {
  if (stemmer_names().empty()) refuse_option("stem", "needs Snowball's libstemmer, and this lgm was built without it.");
  return value.choice(stemmer_names());
}

Strings parse_na_values(const Value& value) {
  Strings marks = value.text().empty() ? Strings() : value.list();
  marks.emplace_back();
  return marks;
}

std::vector<Fixed> parse_fixed_parts(const Value& value) {
  std::vector<Fixed> parts;
  for (const std::string& part : value.list())
    parts.push_back(part == "dispersion" || part == "scale" ? Fixed::noise
                                                            : Value("fix", {part}, "a part of --fix").choice<Fixed>());
  return parts;
}

Strings likelihood_names() {
  Strings names;
  for (const LikelihoodKind& kind : likelihood_kinds()) names.push_back(kind.name);
  return names;
}

struct FieldGroup {
  std::string title;
  std::vector<SpecField> fields;
};

const std::vector<FieldGroup>& field_groups() {
  using enum UnderInit;
  // clang-format off
  static const std::vector<FieldGroup> kGroups{
    {"Data", {
      {{"data", "FILE...", "training rows: CSV, TSV or LIBSVM, plain or compressed; HDF5; or a folder of parts"},
       "/data", files(LGM_MEMBER(data.files)), Scope::all, inherited},
      {{"test", "FILE...", "rows on which to record the three risks at each iteration"},
       "/test", files(LGM_MEMBER(data.test)), Scope::all, reset},
      {{"test-datasets", "NAMES", "as --datasets, where those of --test have other names"},
       "/test_datasets", list(LGM_MEMBER(data.test_datasets)), Scope::tables, reset},
      {{"target", "COL", "the column to predict (LIBSVM's label, or the vector beside a matrix)"},
       "/target", text(LGM_MEMBER(data.target)), Scope::tables, kept},
      {{"features", "COLS", "comma-separated (every other column)"},
       "/features", list(LGM_MEMBER(data.features)), Scope::tables, kept},
      {{"ignore", "COLS", "columns that are not features"},
       "/ignore", list(LGM_MEMBER(data.ignore)), Scope::tables, kept},
      {{"categorical", "COLS", "numeric columns to treat as categories; text columns always are"},
       "/categorical", list(LGM_MEMBER(data.categorical)), Scope::tables, kept},
      {{"level-order", "FILE", "a CSV of column and level, with the categories of those columns in order, the reference first (sorted)"},
       "/level_order", text(LGM_MEMBER(data.level_order)), Scope::tables, kept},
      {{"weights", "COL", "whole counts: a weight of 2 counts its row twice, and 0 leaves it out"},
       "/weights", text(LGM_MEMBER(data.weights)), Scope::tables, kept},
      {{"precision-weights", "COL", "as the weights of R's lm: a row's noise variance, or 1 / dispersion, is divided by its weight"},
       "/precision_weights", text(LGM_MEMBER(data.precision_weights)), Scope::tables, kept},
      {{"sampling-weights", "COL", "how much of the population each row stands for. Only their ratios matter"},
       "/sampling_weights", text(LGM_MEMBER(data.sampling_weights)), Scope::tables, kept},
      {{"offset", "COL", "added to the latent function, as the log of an exposure is"},
       "/offset", text(LGM_MEMBER(data.offset)), Scope::tables, kept},
      {{"trials", "COL", "makes the target of logistic, probit or cloglog a number of successes"},
       "/trials", text(LGM_MEMBER(data.trials)), Scope::tables, kept},
      {{"positive", "LABEL", "the positive class (the later label in sorted order)"},
       "/positive", text(LGM_MEMBER(data.positive)), Scope::tables, kept},
      {{"classes", "LABELS", "all the classes: from the lowest to the highest for ordinal, or the reference first (in sorted order)"},
       "/classes", list(LGM_MEMBER(data.classes)), Scope::tables, kept},
      {{"event", "COL", "1 where the target was observed, and 0 where it is only known to be larger"},
       "/event", text(LGM_MEMBER(data.event)), Scope::tables, kept},
      {{"left-censored", "COL", "1 where the target is only known to be at most its value, and otherwise 0"},
       "/left_censored", text(LGM_MEMBER(data.left_censored)), Scope::tables, kept},
      {{"upper", "COL", "the upper end of an interval that starts at the target's value; Inf if it is open, and empty or equal where there is none"},
       "/upper", text(LGM_MEMBER(data.upper)), Scope::tables, kept},
      {{"noise-column", "COL", "each row's known gaussian noise variance, in the units of the target after any transform"},
       "/noise_column", text(LGM_MEMBER(data.noise_column)), Scope::tables, kept},
      {{"missing", "RULE", "error (default), drop the row, or impute the feature"},
       "/missing", choice(LGM_MEMBER(data.missing)), Scope::tables, inherited},
      {{"indicate-missing", "", "with --missing impute: add a feature is.na(COL) for each numeric one that has gaps"},
       "/indicate_missing", flag(LGM_MEMBER(data.indicates_missing), true), Scope::tables, kept},
      {{"no-standardize", "", "do not z-score numeric features and a real-valued target"},
       "/standardize", flag(LGM_MEMBER(data.standardize), false), Scope::tables, kept},
    }},
    {kReadingTitle, {
      {{"delimiter", "CHAR", "between fields: , ; | tab or space"},
       "/reading/delimiter", parsed(LGM_MEMBER(data.reading.delimiter), parse_delimiter), Scope::tables, reset},
      {{"decimal", "MARK", ". or , which also allows thousands separators"},
       "/reading/decimal", one_of(LGM_MEMBER(data.reading.decimal), {".", ","}), Scope::tables, reset},
      {{"quotes", "HOW", "inside a field: doubled, backslash as in \"7\\\" disk\", or literal as in 7\" disk"},
       "/reading/quotes", one_of(LGM_MEMBER(data.reading.quotes), {"doubled", "backslash", "literal"}),
       Scope::tables, reset},
      {{"na-values", "LIST",
        "what is missing besides an empty field, as -,. or ''; NA is then a category like any other"},
       "/reading/na_values", parsed(LGM_MEMBER(data.reading.na_values), parse_na_values),
       Scope::tables, inherited},
      {{"keep-all-rows", "", "read what is otherwise refused as no data: a last row of totals, or rows that seem to come twice"},
       "/reading/keep_all_rows", flag(LGM_MEMBER(data.reading.keeps_all_rows), true), Scope::all, reset},
      {{"skip-rows", "N", "the lines above the header"},
       "/reading/skip_rows", whole(LGM_MEMBER(data.reading.skip_rows), 0), Scope::tables, reset},
      {{"encoding", "NAME", "such as windows-1252 or utf-16 (UTF-8)"},
       "/reading/encoding", text(LGM_MEMBER(data.reading.encoding)), Scope::all, reset},
      {{"datasets", "NAMES", "in HDF5: the datasets, or the group, that make the table (all in the root)"},
       "/reading/datasets", list(LGM_MEMBER(data.reading.datasets)), Scope::tables, reset},
    }},
    {"Model", {
      {{"model", "NAME", "glm (default), gp, or ctm for a correlated topic model"},
       "/model", choice(LGM_MEMBER(model)), Scope::all, kept},
      {{"likelihood", "NAME", "for numbers: gaussian (default) or student-t; positive: gamma, weibull or lognormal; with zeros: tweedie "
        "or hurdle-gamma; shares: beta, or with 0 and 1 ordered-beta; two classes or successes: logistic, probit, cloglog or "
        "beta-binomial; more classes: categorical, ordinal or ordinal-probit; counts: poisson, negative-binomial or "
        "negative-binomial-1, also after zero-inflated-, hurdle- or truncated-"},
       "/likelihood", one_of(LGM_MEMBER(likelihood.name), likelihood_names()), Scope::tables, kept},
      {{"formula-scale", "TEXT", "a latent function for the log of the noise's sd or of the dispersion, as '~ s(t)'; for a GP, '~ .'"},
       "/formula_scale", text(LGM_MEMBER(likelihood.formula_scale)), Scope::tables, kept},
      {{"formula-zero", "TEXT", "the same for the logit of a zero, in a zero-inflated or hurdle likelihood"},
       "/formula_zero", text(LGM_MEMBER(likelihood.formula_zero)), Scope::tables, kept},
      {{"transform", "NAME", "of a real-valued target: none (default), log, log1p or asinh"},
       "/transform", choice(LGM_MEMBER(likelihood.transform)), Scope::tables, kept},
      {{"no-intercept", "", "no intercept in a GLM, and a zero mean in a GP"},
       "/intercept", flag(LGM_MEMBER(intercept), false), Scope::tables, kept},
      {{"noise-variance", "X", "where the noise starts, in standardised units (half the target's variance)"},
       "/noise_variance", scale(LGM_MEMBER(likelihood.noise_variance)), Scope::tables, superseded},
      {{"dispersion", "K", "where k starts: a negative binomial's size, a gamma's shape, a beta's precision, or 1 / phi of tweedie and negative-binomial-1. A larger k is less spread"},
       "/dispersion", scale(LGM_MEMBER(likelihood.dispersion), kLeastDispersion), Scope::tables, superseded},
      {{"dof", "NU", "where the degrees of freedom of student-t start (4)"},
       "/dof", scale(LGM_MEMBER(likelihood.dof), kLeastDof), Scope::tables, superseded},
      {{"power", "P", "where the power of tweedie starts (1.5)"},
       "/power", parsed(LGM_MEMBER(likelihood.power), [](const Value& value) { return std::optional(value.within(1.02, 1.98)); }),
       Scope::tables, superseded},
      {{"fix", "PARTS",
        "what is not learned: kernel, inducing, mean, noise (or dispersion or scale), dof, power, transform, prior, topics, or all"},
       "/fix", parsed(LGM_MEMBER(fix), parse_fixed_parts), Scope::all, reset},
    }},
    {"GLM", {
      {{"formula", "TEXT", "in place of --target and --features, as in 'y ~ x + a*b + s(t) + (1 + x | g)'. Under ctm: "
        "what the topics' prevalence depends on, as in '~ party + s(year)'"},
       "/formula", text(LGM_MEMBER(glm.formula)), Scope::glm, kept},
      {{}, "/graphs", list(LGM_MEMBER(glm.graphs)), Scope::glm, inherited},
      {{}, "/picks_prior", flag(LGM_MEMBER(glm.picks_prior), true), Scope::glm, reset},
      {{}, "/picks_intercept", flag(LGM_MEMBER(glm.picks_intercept), true), Scope::glm, reset},
      {{}, "/wants_jeffreys_prior", flag(LGM_MEMBER(glm.wants_jeffreys_prior), true), Scope::glm, inherited},
      {{}, "/has_wide_prior", flag(LGM_MEMBER(glm.has_wide_prior), true), Scope::glm, inherited},
      {{}, "/has_wide_intercept", flag(LGM_MEMBER(glm.has_wide_intercept), true), Scope::glm, inherited},
      {{"posterior", "FORM", "how q is held: auto (default), dense, sparse with a factor, or solves for large crossed groups"},
       "/posterior", choice(LGM_MEMBER(glm.posterior)), Scope::glm, reset},
      {{"level-family", "NAME", "of q for the largest grouping: gaussian, free-form, or auto (default): free-form where levels have few rows"},
       "/level_family", choice(LGM_MEMBER(glm.levels)), Scope::glm, reset},
      {{"hyperprior", "PRIOR...", "of a component, as in 'random_sd[g] ~ half-cauchy(5)'. Also half-normal(scale), half-t(dof, scale), "
        "exponential(rate), gamma(shape, rate), lognormal(mean, sd), normal(mean, sd) or beta(a, b)"},
       "/hyperprior", parsed(LGM_MEMBER(glm.hyperpriors), &Value::words), Scope::glm, inherited},
      {{"maximum-likelihood", "", "estimate by maximum likelihood, as glmer does, in place of REML and the default priors"},
       "/maximum_likelihood", flag(LGM_MEMBER(glm.maximizes_likelihood), true), Scope::glm, reset},
      {{"cluster", "COL", "give the fixed effects standard errors that are robust to dependence within its levels"},
       "/cluster", text(LGM_MEMBER(glm.cluster)), Scope::glm, kept},
      {{"prior-sd", "X", "of the standardised weights (wide, or learned where the rows are few for the columns), or auto to learn it"},
       "/prior_sd", number_or_auto(scale(LGM_MEMBER(glm.prior_sd)), LGM_MEMBER(glm.learn_prior_sd)),
       Scope::glm, superseded},
      {{}, "/learn_prior_sd", flag(LGM_MEMBER(glm.learn_prior_sd), true), Scope::glm, inherited},
      {{"intercept-sd", "X", "of the standardised intercept (wide if the others are, and otherwise 10)"},
       "/intercept_sd", scale(LGM_MEMBER(glm.intercept_sd)), Scope::glm, kept},
      {{"prior", "FILE", 
        "a CSV of name, mean, and either sd or a column of covariances for each name, in the data's own units"},
       "/prior", text(LGM_MEMBER(glm.prior)), Scope::glm, kept},
      {{}, "/has_standardized_prior", flag(LGM_MEMBER(glm.has_standardized_prior), true), Scope::glm, inherited},
      {{"random", "COLS", "random intercepts, with a learned variance for each column"},
       "/random", list(LGM_MEMBER(glm.random)), Scope::glm, kept},
    }},
    {"GP", {
      {{"inducing", "M", "the number of inducing inputs (every distinct input of small data, and otherwise from 256 up, as the fit gains)"},
       "/inducing", whole(LGM_MEMBER(gp.inducing), 1, 1'000'000), Scope::gp, inherited},
      {{}, "/picks_inducing", flag(LGM_MEMBER(gp.picks_inducing), true), Scope::gp, inherited},
      {{}, "/picks_jitter", flag(LGM_MEMBER(gp.picks_jitter), true), Scope::gp, inherited},
      {{}, "/resizes", flag(LGM_MEMBER(gp.resizes), true), Scope::gp, reset},
      {{"inducing-init", "HOW|FILE", "kmeans (default), first, or a CSV file of inputs"},
       "/inducing_init", text(LGM_MEMBER(gp.inducing_init)), Scope::gp, superseded},
      {{"kernel", "EXPR",
        "matern52 (default), matern32, matern12, rbf, periodic or linear, or sums and products of them over "
        "columns, as in 'matern52(x,y) + periodic(day, period=7)*rbf(day)'. Set a variance, lengthscale or period with "
        "= to start it, == to fix it, and >= or <= to bound it; lengthscale=shared learns one for all the columns"},
       "/kernel", text(LGM_MEMBER(gp.kernel)), Scope::gp, kept},
      {{"lengthscale", "X", "where lengthscales start, in standardised units (the best of several starts)"},
       "/lengthscale", scale(LGM_MEMBER(gp.lengthscale)), Scope::gp, superseded},
      {{"kernel-variance", "X",
        "where the kernel's variance starts (that of the target as the model sees it: 1 if standardised)"},
       "/kernel_variance", scale(LGM_MEMBER(gp.kernel_variance)), Scope::gp, superseded},
      {{"jitter", "X", "relative to the kernel's variance; it grows if need be (1e-6, and less in an exact GP)"},
       "/jitter", share(LGM_MEMBER(gp.jitter)), Scope::gp, kept},
      {{}, "/shares_features", flag(LGM_MEMBER(gp.shares_features), true), Scope::gp, inherited},
    }},
    {"Topic model, whose --data is raw text, UCI bag-of-words, LDA-C or Matrix Market", {
      {{"text", "COL", "the column of a table that holds each document's raw text"},
       "/text", text(LGM_MEMBER(ctm.text.column)), Scope::ctm, inherited},
      {{"lines", "", "each line of --data is the raw text of a document"},
       "/lines", flag(LGM_MEMBER(ctm.text.is_in_lines), true), Scope::ctm, inherited},
      {{"stop-words", "WHICH|FILE", "words to leave out: english (default), none, or a file that lists them"},
       "/stop_words", text(LGM_MEMBER(ctm.text.stop_words)), Scope::ctm, kept},
      {{"stem", "LANGUAGE", "cut each word to its Snowball stem, as in english or french"},
       "/stem", parsed(LGM_MEMBER(ctm.text.stemmer), parse_stemmer, stemmer_names()), Scope::ctm, kept},
      {{"min-df", "N", "keep the words that are in at least N documents (one for each hundred, but at most 5)"},
       "/min_df", whole(LGM_MEMBER(ctm.text.min_documents), 1), Scope::ctm, kept},
      {{"max-df", "SHARE", "and in at most this share of them (1)"},
       "/max_df", parsed(LGM_MEMBER(ctm.text.max_share), [](const Value& value) { return std::optional(value.within(1e-9, 1)); }),
       Scope::ctm, kept},
      {{"metadata", "FILE...", "a table with a row for each document, for --formula and --id (the table of --text)"},
       "/metadata", files(LGM_MEMBER(ctm.metadata)), Scope::ctm, reset},
      {{"test-metadata", "FILE...", "the same for --test"},
       "/test_metadata", files(LGM_MEMBER(ctm.test_metadata)), Scope::ctm, reset},
      {{"id", "COL", "the column that names the documents in `inspect --data`; the run file does not hold its values"},
       "/id", text(LGM_MEMBER(ctm.id)), Scope::ctm, reset},
      {{"document-covariance", "FORM", "full, or compact with one number for each topic (auto: compact above 20 topics)"},
       "/document_covariance", choice(LGM_MEMBER(ctm.covariance)), Scope::ctm, reset},
      {{"topics", "K", "how many (20)"},
       "/topics", whole(LGM_MEMBER(ctm.topics), 2, TopicModel::kMostTopics), Scope::ctm, kept},
      {{"vocab", "FILE", "one word on each line"},
       "/vocab", text(LGM_MEMBER(ctm.vocab)), Scope::ctm, kept},
      {{"topics-init", "FILE", "where the topics start: a line of word weights for each"},
       "/topics_init", text(LGM_MEMBER(ctm.topics_init)), Scope::ctm, superseded},
      {{"prior-mean", "FILE", "where mu starts: K - 1 numbers (0)"},
       "/prior_mean", text(LGM_MEMBER(ctm.prior_mean)), Scope::ctm, superseded},
      {{"prior-covariance", "FILE", "where Sigma starts: K - 1 lines of K - 1 numbers (4 I + 4)"},
       "/prior_covariance", text(LGM_MEMBER(ctm.prior_covariance)), Scope::ctm, superseded},
      }},
    {"Objective", {
      {{"objective", "NAME",
        "elbo (default), collapsed (default for ctm), joint, direct, surrogate, or for ctm mean-field"},
       "/objective", choice(LGM_MEMBER(objective.kind)), Scope::all, reset},
      {{"eta", "X", "minimise loss + KL / eta (1; for surrogate, 1 / sqrt(rows)); under direct, auto chooses it"},
       "/eta", number_or_auto(scale(LGM_MEMBER(objective.eta), kLeastEta), LGM_MEMBER(objective.learns_eta)),
       Scope::all, reset},
      {{}, "/learn_eta", flag(LGM_MEMBER(objective.learns_eta), true), Scope::all, reset},
      {{"covariance", "FORM", "full (default), diagonal, or point for the posterior mode"},
       "/covariance", choice(LGM_MEMBER(objective.covariance)), Scope::tables, reset},
      {{"smoothing", "ALPHA", "the bounded loss -log((1 - alpha) p / p_max + alpha) (0)"},
       "/smoothing", share(LGM_MEMBER(objective.smoothing)), Scope::tables, reset},
      {{"loss", "NAME", "log (default), or brier for two classes"},
       "/loss", choice(LGM_MEMBER(objective.loss)), Scope::tables, reset},
      {{"block-rows", "N", "for joint: the rows in a block (all, up to 2048 rows; beyond that 512)"},
       "/block_rows", whole(LGM_MEMBER(objective.block_rows), 1, 16384), Scope::tables, reset},
      {{"max-mean-norm", "X", "keep the norm of q's whitened mean at most this"},
       "/max_mean_norm", scale(LGM_MEMBER(objective.max_mean_norm)), Scope::all, reset},
      {{"min-eigenvalue", "X", "keep the eigenvalues of its covariance at least this"},
       "/min_eigenvalue", scale(LGM_MEMBER(objective.min_eigenvalue)), Scope::all, reset},
      {{"max-eigenvalue", "X", "and at most this"},
       "/max_eigenvalue", scale(LGM_MEMBER(objective.max_eigenvalue)), Scope::all, reset},
      {{"max-covariance-norm", "X", "for surrogate: keep the covariance's Frobenius norm at most this"},
       "/max_covariance_norm", scale(LGM_MEMBER(objective.max_covariance_norm)), Scope::tables, reset},
    }},
    {"Optimisation", {
      {{"init", "RUN.h5", "start from an earlier run's model and estimates, as for an update with more rows"},
       "/init", text(LGM_MEMBER(solver.init)), Scope::all, reset},
      {{}, "/updates", flag(LGM_MEMBER(solver.updates), true), Scope::all, reset},
{{"certifiable", "", "choose all but q on a tenth of the rows, and fit q on the others, as `lgm certify` needs"},
       "/certifiable", flag(LGM_MEMBER(solver.certifiable), true), Scope::all, reset},
      {{}, "/follows_candidate", flag(LGM_MEMBER(solver.follows_candidate), true), Scope::all, reset},
      {{"precision", "NAME",
        "auto (default): single where that is safe in minibatch steps; mixed: in all passes; or double"},
       "/precision", choice(LGM_MEMBER(solver.precision)), Scope::all, reset},
      {{"tolerance", "NATS", "end when about this much is left to gain (1e-4)"},
       "/tolerance", parsed(LGM_MEMBER(solver.tolerance), &Value::positive), Scope::all, reset},
      {{"max-iterations", "N", "in total, over all resumes (5000)"},
       "/max_iterations", whole(LGM_MEMBER(solver.max_iterations), 1), Scope::all, reset},
      {{"points", "S",
        "for the expectation of a softmax. Under ctm: 40 in training and 128 in inference, more for a large K, and 4096 "
        "for one document. In a categorical GLM: from 4096 for few rows down to 64"},
       "/points", whole(LGM_MEMBER(solver.points), 1, 1 << 16), Scope::all, reset},
      {{"seed", "N", "for inducing inputs, minibatches and validation rows (0)"},
       "/seed", whole(LGM_MEMBER(solver.seed), 0), Scope::all, inherited},
    }}};
  // clang-format on
  return kGroups;
}

}  // namespace
}  // namespace accessors

namespace {

nlohmann::json with_texts_changed(nlohmann::json json, std::string (*change)(std::string_view)) {
  if (json.is_string()) return change(json.get<std::string>());
  if (json.is_structured()) {
    for (nlohmann::json& item : json) item = with_texts_changed(std::move(item), change);
  }
  return json;
}

}  // namespace

const std::vector<SpecField>& spec_fields() {
  static const std::vector<SpecField> kFields = [] {
    std::vector<SpecField> all;
    for (const auto& group : accessors::field_groups()) all.insert(all.end(), group.fields.begin(), group.fields.end());
    return all;
  }();
  return kFields;
}

std::vector<OptionGroup> spec_option_groups() {
  std::vector<OptionGroup> groups;
  for (const auto& group : accessors::field_groups()) {
    groups.push_back({group.title, {}});
    for (const SpecField& field : group.fields) {
      if (!field.option.name.empty()) groups.back().options.emplace_back(field.option).choices = field.member.choices;
    }
  }
  return groups;
}

OptionGroup reading_group() {
  const std::vector<OptionGroup> groups = spec_option_groups();
  return *std::ranges::find(groups, accessors::kReadingTitle, &OptionGroup::title);
}

Spec with_arguments(Spec spec, const Arguments& arguments) {
  for (const SpecField& field : spec_fields()) {
    if (arguments.has(field.option.name)) field.member.parse(spec, arguments[field.option.name]);
  }
  return spec;
}

std::string spec_to_json(const Spec& spec) {
  nlohmann::json json;
  for (const SpecField& field : spec_fields()) json[nlohmann::json::json_pointer(field.key)] = field.member.get(spec);
  return with_texts_changed(std::move(json), with_bytes_as_characters).dump();
}

Spec spec_from_json(const std::string& text) {
  const nlohmann::json json = with_texts_changed(nlohmann::json::parse(text), with_bytes_restored);
  Spec spec;
  for (const SpecField& field : spec_fields()) {
    const nlohmann::json::json_pointer key(field.key);
    if (json.contains(key)) {
      field.member.set(spec, json.at(key));
    }
  }
  return spec;
}

}  // namespace lgm
