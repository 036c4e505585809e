#include "services/use_options.hpp"

#include "spec/fields.hpp"

namespace lgm::services {

Data data_of(const Arguments& arguments) {
  const Spec spec = with_arguments({}, arguments);
  const DataSpec& given = spec.data;
  return {given.files,
          given.reading,
          arguments.has("missing") ? std::optional(given.missing) : std::nullopt,
          arguments.read("memory", &Value::bytes),
          {},
          spec.ctm.metadata,
          arguments.read("text", &Value::text),
          arguments.has("lines")};
}

OptionGroup corpus_group() {
  return {"For a topic model",
          {{"text", "COL", "the column of raw text (as in training)"},
           {"lines", "", "each line is the raw text of a document"},
           {"metadata", "FILE...", "a table with a row for each document, if the text's own lacks the covariates"}}};
}

std::vector<OptionGroup> predict_options() {
  return {
      {"Options",
       {{"data", "FILE...", "columns are matched by name; the target may be absent"},
        {"out", "FILE", "a .csv or .h5 file, which is replaced"},
        {"quantiles", "LEVELS", "comma-separated, as 0.05,0.95"},
        {"survival-at", "TIMES", "comma-separated: add the probability that the target exceeds each"},
        {"interval", "P", "add an interval of this probability for the mean response"},
        {"draws", "N", "add joint draws of the latent function and of the target"},
        {"seed", "N", "for --draws (that of the run)"},
        {"latent-covariance", "", "add the latent function's covariance between at most 5,000 rows"},
        {"id", "COL", "a column to copy to the output; '' for an unnamed index"},
        {"groups", "WHICH", "in a GLM: fitted (default), new to average over the groups, or zero for no group effect",
         names_of(Groups{})},
        {"terms", "", "in a GLM: add each term's share of latent_mean, and its sd"},
        {"raw-ids", "", "in CSV, put no apostrophe before an id that a spreadsheet could run as a formula"},
        {"precision", "NAME", "double, which auto also means here; or for a GP mixed: single if that is safe",
         names_of(Precision{})},
        kMissingOption,
        kThreadsOption}},
      corpus_group(),
      reading_group()};
}

PredictOptions predict_options_of(const Arguments& arguments) {
  PredictOptions options{.id = arguments.read("id", &Value::text)};
  for (const std::string& word : arguments.read("quantiles", &Value::list).value_or(Strings()))
    options.quantiles.push_back(Value("quantiles", {word}, "a level of --quantiles").number(0, 1));
  for (const std::string& word : arguments.read("survival-at", &Value::list).value_or(Strings()))
    options.survival_times.push_back(
        Value("survival-at", {word}, "a time of --survival-at").within(-kLargestValue, kLargestValue));
  if (arguments.has("precision")) options.precision = arguments["precision"].choice<Precision>();
  if (arguments.has("groups")) options.groups = arguments["groups"].choice<Groups>();
  options.by_term = arguments.has("terms");
  options.interval = arguments.read("interval", &Value::within, 0.01, 0.999999);
  options.draws = arguments.read("draws", &Value::whole, 1, 1'000'000).value_or(0);
  options.seed = arguments.read("seed", &Value::whole, 0, Index{1} << 53);
  options.covariance = arguments.has("latent-covariance");

  if (options.seed && options.draws == 0) refuse_option("seed", "applies only to --draws.");
  return options;
}

std::vector<OptionGroup> evaluate_options() {
  return {{"Options",
           {{"data", "FILE...", "columns are matched by name"},
            kMissingOption,
            {"memory", "SIZE", "for a rank's rows, as 512M or 2G; beyond it they are streamed (64M)"},
            kThreadsOption}},
          {"Checks on the training rows, for which --data is optional",
           {{"loo", "", "the risk with each row left out, in one pass"},
            {"pareto-k", "", "for a GLM: how near q is to the posterior, by importance sampling"},
            {"draws", "N", "for --pareto-k (2000)"},
            {"out", "FILE", "a .csv or .h5 file for each row's value, or each draw's log weight"}}},
          corpus_group(),
          reading_group()};
}

EvaluateOptions evaluate_options_of(const Arguments& arguments) {
  const bool wants_loo = arguments.has("loo");
  const bool wants_shape = arguments.has("pareto-k");
  if (wants_loo && wants_shape) refuse_option("loo", "and --pareto-k are separate checks: choose one.");
  if (!wants_shape && arguments.has("draws")) refuse_option("draws", "applies only to --pareto-k.");
  if (!wants_loo && !wants_shape && arguments.has("out"))
    refuse_option("out", "applies only to --loo and --pareto-k. See `lgm predict`.");
  EvaluateOptions options;
  if (wants_loo) options.kind = EvaluateOptions::Kind::leave_one_out;
  if (wants_shape) options.kind = EvaluateOptions::Kind::pareto_k;
  options.draws = arguments.read("draws", &Value::whole, 100, 20'000).value_or(options.draws);
  if (arguments.has("out")) options.output = {arguments["out"].text(), arguments.paths_to_read()};
  return options;
}

std::vector<OptionGroup> anova_options() {
  return {{"The terms of one run",
           {{"type", "N",
             "of the F tests: 1 in order, 2 without the terms that contain it, or 3 (default) averaged over those",
             names_of(TestType{})},
            {"tests", "KINDS", "comma-separated, among fixed, smooth and random (all three); or none"},
            {"aic", "", "add the maximum of the log likelihood, AIC and BIC"}}},
          {"The training rows, which random terms, --aic and several runs need",
           {{"data", "FILE...", "if they have moved"}, kMemoryOption, kThreadsOption}},
          reading_group()};
}

AnovaOptions anova_options_of(const Arguments& arguments) {
  AnovaOptions options{.tests = arguments.read("tests", &Value::list), .wants_likelihood = arguments.has("aic")};
  if (arguments.has("type")) options.type = arguments["type"].choice<TestType>();
  for (const std::string& word : options.tests.value_or(Strings()))
    std::ignore = Value("tests", {word}).choice({"fixed", "smooth", "random", "none"});
  return options;
}

std::vector<OptionGroup> effects_options() {
  return {{"The effect of a column",
           {{"of", "COL", "the column to vary: over a factor's levels, or over a number's training range"},
            {"at", "VALUES", "comma-separated, in place of those"},
            {"by", "COL", "a second column, for a curve at each level or for a surface"},
            {"by-at", "VALUES", "the values of that column"},
            {"points", "N", "along a numeric column (50, or 20 with --by)"},
            {"scale", "SCALE", "link or response (link, but for a topic model the shares)", names_of(EffectScale{})},
            {"interval", "P", "the probability of the band (0.95)"},
            {"contrasts", "", "the difference of each pair of levels"},
            {"terms", "", "each term of the formula or of the kernel by itself"}}},
          {"Importance",
           {{"importance", "", "how much the log loss rises when each column is shuffled"},
            {"data", "FILE...", "held-out rows, of which at most 10,000 are used"},
            kMissingOption,
            kThreadsOption}},
          reading_group()};
}

EffectOptions effect_options_of(const Arguments& arguments) {
  if (!arguments.has("of")) refuse("name a column with --of, or ask for --importance.");
  return {.of = arguments["of"].text(),
          .by = arguments.read("by", &Value::text),
          .scale = arguments.has("scale") ? std::optional(arguments["scale"].choice<EffectScale>()) : std::nullopt,
          .contrasts = arguments.has("contrasts"),
          .by_term = arguments.has("terms"),
          .level = arguments.read("interval", &Value::within, 0.01, 0.999999),
          .points = arguments.read("points", &Value::whole, 2, 100'000),
          .at = arguments.read("at", &Value::list).value_or(Strings()),
          .by_at = arguments.read("by-at", &Value::list).value_or(Strings())};
}

}  // namespace lgm::services
