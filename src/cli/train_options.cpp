#include "cli/train_options.hpp"

#include "cli/command.hpp"
#include "cli/reading_options.hpp"
#include "core/error.hpp"
#include "loss/likelihood.hpp"
#include "model/ctm/topic_model.hpp"

namespace lgm::cli {
namespace {

// Below the first two, the quadrature needs thousands of nodes for each row. Below the third, the rounding error of the
// KL divergence, over eta, outweighs the loss.
constexpr double kLeastDof = 1e-6;
constexpr double kLeastDispersion = 1e-9;
constexpr double kLeastEta = 1e-12;

struct Setter {
  std::function<void(Options&, const Value&)> apply;
  Strings choices;
};

/// What --init does with an option.
enum class UnderInit {
  free,
  kept,     ///< It is the earlier run's, and cannot be changed.
  refused,  ///< A starting value, which the earlier run replaces.
};

struct TrainOption {
  OptionSpec spec;
  Setter set;
  UnderInit under_init = UnderInit::free;
};

struct TrainGroup {
  std::string title;
  std::vector<TrainOption> options;
};

template <class Member, class Read>
Setter into(Member Options::*member, Read read) {
  return {[=](Options& options, const Value& value) { options.*member = std::invoke(read, value); }};
}
Setter text(std::string Options::*member) { return into(member, &Value::text); }
Setter list(Strings Options::*member) { return into(member, &Value::list); }
/// The square of the number must be a normal double.
constexpr double kLeastScale = 1e-150;
constexpr double kLargestScale = 1e150;
Setter positive(double Options::*member, double least = kLeastScale) {
  return into(member, [=](const Value& value) { return value.within(least, kLargestScale); });
}
Setter off(bool Options::*member) {
  return into(member, [](const Value& /*value*/) { return false; });
}
Setter one_of(std::string Options::*member, const Strings& choices) {
  return {[=](Options& options, const Value& value) { options.*member = value.choice(choices); }, choices};
}
Setter whole(Index Options::*member, Index most) {
  return into(member, [=](const Value& value) { return value.whole(1, most); });
}
Setter share(double Options::*member) {
  return into(member, [](const Value& value) { return value.number(0, 1); });
}

void set_prior_sd(Options& options, const Value& value) {
  options.learn_prior_sd = value.text() == "auto";
  if (!options.learn_prior_sd) options.prior_sd = value.within(kLeastScale, kLargestScale);
}

void set_fix(Options& options, const Value& value) {
  const Strings parts{"kernel", "inducing", "mean", "noise", "dof", "transform", "prior", "topics", "all"};
  options.fix = value.list();
  for (const std::string& part : options.fix) std::ignore = Value("a part of --fix", {part}).choice(parts);
}

Strings likelihood_names() {
  Strings names;
  for (const LikelihoodKind& kind : likelihood_kinds()) names.push_back(kind.name);
  return names;
}

const std::vector<TrainGroup>& train_groups() {
  using enum UnderInit;
  static const std::vector<TrainGroup> kGroups{
      {"Data",
       {{{"data", "FILE...", "training rows: CSV, TSV or LIBSVM, plain or gzipped; HDF5; or a folder of parts"},
         into(&Options::data, files_of)},
        {{"test", "FILE...", "rows on which to record the three risks at each iteration"},
         into(&Options::test, files_of)},
        {{"test-datasets", "NAMES", "as --datasets, where those of --test have other names"},
         list(&Options::test_datasets)},
        {{"target", "COL", "the column to predict (LIBSVM's label, or the vector beside a matrix)"},
         text(&Options::target),
         kept},
        {{"features", "COLS", "comma-separated (every other column)"}, list(&Options::features), kept},
        {{"ignore", "COLS", "columns that are not features"}, list(&Options::ignore), kept},
        {{"categorical", "COLS", "numeric columns to treat as categories; text columns always are"},
         list(&Options::categorical),
         kept},
        {{"weights", "COL", "a weight of 2 counts its row twice"}, text(&Options::weights), kept},
        {{"offset", "COL", "added to the latent function, as the log of an exposure is"}, text(&Options::offset), kept},
        {{"trials", "COL", "makes the target of logistic or probit a number of successes"},
         text(&Options::trials),
         kept},
        {{"positive", "LABEL", "the positive class (the later label in sorted order)"}, text(&Options::positive), kept},
        {{"missing", "RULE", "error (default), drop the row, or impute the feature"},
         one_of(&Options::missing, kMissingOption.choices)},
        {{"no-standardize", "", "do not z-score numeric features and a real-valued target"},
         off(&Options::standardize),
         kept}}},
      {"Model",
       {{{"model", "NAME", "glm (default), gp, or ctm for a correlated topic model"},
         one_of(&Options::model, {"glm", "gp", "ctm"}),
         kept},
        {{"likelihood", "NAME", "gaussian (default), student-t, gamma, logistic, probit, poisson or negative-binomial"},
         one_of(&Options::likelihood, likelihood_names()),
         kept},
        {{"transform", "NAME", "of a real-valued target: none (default), log, log1p or asinh"},
         one_of(&Options::transform, {"none", "log", "log1p", "asinh"}),
         kept},
        {{"no-intercept", "", "no intercept in a GLM, and a zero mean in a GP"}, off(&Options::intercept), kept},
        {{"noise-variance", "X", "where the noise starts, in standardised units (half the target's variance)"},
         positive(&Options::noise_variance),
         refused},
        {{"dispersion", "K", "where k starts for negative-binomial and gamma (1)"},
         positive(&Options::dispersion, kLeastDispersion),
         refused},
        {{"dof", "NU", "where the degrees of freedom of student-t start (4)"},
         positive(&Options::dof, kLeastDof),
         refused},
        {{"fix", "PARTS",
          "what is not learned: kernel, inducing, mean, noise (or dispersion), dof, transform, prior, topics, or all"},
         {set_fix}}}},
      {"GLM",
       {{{"prior-sd", "X", "of the standardised weights (1), or auto to learn it"}, {set_prior_sd}, refused},
        {{"intercept-sd", "X", "of the standardised intercept (10)"}, positive(&Options::intercept_sd), kept},
        {{"prior", "FILE", "a CSV of name, mean, and either sd or a column of covariances for each name"},
         text(&Options::prior),
         kept},
        {{"random", "COLS", "random intercepts, with a learned variance for each column"},
         list(&Options::random),
         kept}}},
      {"GP",
       {{{"inducing", "M", "the number of inducing inputs (256)"}, whole(&Options::inducing, 1'000'000), kept},
        {{"inducing-init", "HOW|FILE", "kmeans (default), first, or a CSV file of inputs"},
         text(&Options::inducing_init),
         refused},
        {{"kernel", "EXPR",
          "matern52 (default), matern32, matern12, rbf, periodic or linear, or sums and products of them "
          "over columns, as in 'matern52(x,y) + periodic(day, period=7)*rbf(day)'"},
         text(&Options::kernel),
         kept},
        {{"lengthscale", "X", "where lengthscales start, in standardised units (the root of the number of columns)"},
         positive(&Options::lengthscale),
         refused},
        {{"kernel-variance", "X",
          "where the kernel's variance starts (that of the target as the model sees it: 1 if standardised)"},
         positive(&Options::kernel_variance),
         refused},
        {{"jitter", "X", "relative to the kernel's variance; it grows if need be (1e-6)"},
         share(&Options::jitter),
         kept}}},
      {"Topic model, whose --data is UCI bag-of-words, LDA-C or Matrix Market",
       {{{"topics", "K", "how many (20)"},
         into(&Options::topics, [](const Value& value) { return value.whole(2, TopicModel::kMostTopics); }),
         kept},
        {{"vocab", "FILE", "one word on each line"}, text(&Options::vocab), kept},
        {{"topics-init", "FILE", "where the topics start: a line of word weights for each"},
         text(&Options::topics_init),
         refused},
        {{"prior-mean", "FILE", "where mu starts: K - 1 numbers (0)"}, text(&Options::prior_mean), refused},
        {{"prior-covariance", "FILE", "where Sigma starts: K - 1 lines of K - 1 numbers (4 I + 4)"},
         text(&Options::prior_covariance),
         refused},
        {{"points", "S",
          "for an expectation under q (40 in training and 128 in inference, more for a large K; 4096 for one "
          "document)"},
         whole(&Options::points, 1 << 16)}}},
      {"Objective",
       {{{"objective", "NAME",
          "elbo (default), collapsed (default for ctm), joint, direct, surrogate, or for ctm mean-field"},
         one_of(&Options::objective, {"elbo", "collapsed", "joint", "direct", "surrogate", "mean-field"})},
        {{"eta", "X", "minimise loss + KL / eta (1; for surrogate, 1 / sqrt(rows))"},
         positive(&Options::eta, kLeastEta)},
        {{"covariance", "FORM", "full (default), diagonal, or point for the posterior mode"},
         one_of(&Options::covariance, {"full", "diagonal", "point"})},
        {{"smoothing", "ALPHA", "the bounded loss -log((1 - alpha) p / p_max + alpha) (0)"},
         share(&Options::smoothing)},
        {{"loss", "NAME", "log (default), or brier for two classes"}, one_of(&Options::loss, {"log", "brier"})},
        {{"block-rows", "N", "for joint: the rows in a block (all, up to 2048 rows; beyond that 512)"},
         whole(&Options::block_rows, 16384)},
        {{"max-mean-norm", "X", "keep the norm of q's whitened mean at most this"}, positive(&Options::max_mean_norm)},
        {{"min-eigenvalue", "X", "keep the eigenvalues of its covariance at least this"},
         positive(&Options::min_eigenvalue)},
        {{"max-eigenvalue", "X", "and at most this"}, positive(&Options::max_eigenvalue)},
        {{"max-covariance-norm", "X", "for surrogate: keep the covariance's Frobenius norm at most this"},
         positive(&Options::max_covariance_norm)}}},
      {"Optimisation",
       {{{"init", "RUN.h5", "start from an earlier run, with its columns and its model"}, text(&Options::init)},
        {{"certifiable", "",
          "choose all but q on a tenth of the rows, and fit q on the others, as `lgm certify` needs"},
         into(&Options::certifiable, [](const Value& /*value*/) { return true; })},
        {{"precision", "NAME", "double (default), or mixed: faster, with single precision where conditioning allows"},
         one_of(&Options::precision, {"double", "mixed"})},
        {{"tolerance", "NATS", "end when about this much is left to gain (1e-4)"},
         into(&Options::tolerance, &Value::positive)},
        {{"max-iterations", "N", "in total, over all resumes (5000)"}, whole(&Options::max_iterations, Index{1} << 53)},
        {{"seed", "N", "for inducing inputs, minibatches and validation rows (0)"},
         into(&Options::seed, [](const Value& value) { return static_cast<std::uint64_t>(value.whole(0)); })}}}};
  return kGroups;
}

template <class Visit>
void each_given(const Arguments& arguments, Visit visit) {
  for (const TrainGroup& group : train_groups()) {
    for (const TrainOption& option : group.options) {
      if (arguments.has(option.spec.name)) visit(option, arguments[option.spec.name]);
    }
  }
}

bool changes(const TrainOption& option, const Value& value, const Options& options) {
  Options changed = options;
  option.set.apply(changed, value);
  return changed != options;
}

}  // namespace

std::vector<OptionGroup> train_option_groups() {
  std::vector<OptionGroup> groups;
  for (const TrainGroup& group : train_groups()) {
    groups.push_back({group.title, {}});
    for (const TrainOption& option : group.options)
      groups.back().options.emplace_back(option.spec).choices = option.set.choices;
  }
  return groups;
}

Options with_arguments(Options options, const Arguments& arguments) {
  each_given(arguments, [&](const TrainOption& option, const Value& value) { option.set.apply(options, value); });
  if (options.model == "ctm" && !arguments.has("objective")) options.objective = "collapsed";
  return options;
}

Options options_from_earlier(const Options& earlier, const Arguments& arguments) {
  each_given(arguments, [&](const TrainOption& option, const Value& value) {
    const bool asks_to_learn = option.spec.name == "prior-sd" && value.text() == "auto";
    if (option.under_init == UnderInit::free || asks_to_learn || !changes(option, value, earlier)) return;
    refuse("--{} differs from that of {}, but --init keeps that run's {}.", option.spec.name, arguments["init"].text(),
           option.under_init == UnderInit::kept ? "columns and model" : "values as the starting point");
  });
  // What says how to fit, and not what, goes back to its default.
  Options options = earlier;
  const Options defaults;
  for (const auto member : {&Options::objective, &Options::loss, &Options::covariance, &Options::precision})
    options.*member = defaults.*member;
  for (const auto member : {&Options::eta, &Options::smoothing, &Options::max_mean_norm, &Options::min_eigenvalue,
                            &Options::max_eigenvalue, &Options::max_covariance_norm, &Options::tolerance}) {
    options.*member = defaults.*member;
  }
  for (const auto member : {&Options::block_rows, &Options::points, &Options::max_iterations})
    options.*member = defaults.*member;
  options.certifiable = options.follows_candidate = false;
  options.reading = {.na_values = earlier.reading.na_values};
  options.test.clear();
  options.test_datasets.clear();
  options.fix.clear();
  return with_arguments(options, arguments);
}

void require_same_run(const Options& stored, const Arguments& arguments, const std::string& path) {
  each_given(arguments, [&](const TrainOption& option, const Value& value) {
    if (contains({"data", "test", "max-iterations"}, option.spec.name) || !changes(option, value, stored)) return;
    refuse(
        "--{} differs from that of the run in {}, so --resume cannot continue it.\n"
        "Choose another --out, or start again with --force.",
        option.spec.name, path);
  });
}

}  // namespace lgm::cli
