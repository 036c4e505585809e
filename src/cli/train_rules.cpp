#include "cli/train_options.hpp"
#include "core/error.hpp"
#include "loss/likelihood.hpp"
#include "model/gp/kernel_expression.hpp"

namespace lgm::cli {
namespace {

void check_options_apply(const Options& options, const Arguments& arguments) {
  const LikelihoodKind& likelihood = likelihood_named(options.likelihood);
  const auto only = [&](const Strings& names, bool applies, const std::string& where) {
    for (const std::string& name : names) {
      if (arguments.has(name) && !applies) refuse("--{} applies only {}.", name, where);
    }
  };
  const bool is_gp = options.model == "gp";
  const bool is_binary = likelihood.support == Support::binary;
  const bool is_surrogate = options.objective == "surrogate";
  only({"inducing", "inducing-init", "kernel", "lengthscale", "kernel-variance", "jitter"}, is_gp, "to --model gp");
  only({"prior-sd", "intercept-sd", "prior"}, !is_gp, "to --model glm: a GP's prior is its kernel");
  only({"random"}, !is_gp, "to --model glm. In a GP, use --categorical and give the column a term of --kernel");
  only({"topics", "vocab", "topics-init", "prior-mean", "prior-covariance", "points", "words", "length"}, false,
       "to --model ctm");
  only({"test-datasets"}, !options.test.empty(), "with --test");
  only({"intercept-sd"}, options.intercept, "without --no-intercept");
  only({"inducing"}, contains({"kmeans", "first"}, options.inducing_init),
       "when --inducing-init is not a file, whose rows set M");
  only({"noise-variance"}, likelihood.has("noise_variance"), "to the likelihoods gaussian and student-t");
  only({"dispersion"}, likelihood.has("dispersion"), "to the likelihoods negative-binomial and gamma");
  only({"dof"}, likelihood.has("dof"), "to --likelihood student-t");
  only({"trials", "positive"}, is_binary, "to the likelihoods logistic and probit");
  only({"positive"}, options.trials.empty(), "to labels, and with --trials the target is a count");
  only({"block-rows"}, is_gp && options.objective == "joint", "to --model gp with --objective joint");
  only({"max-covariance-norm"}, is_surrogate, "to --objective surrogate; the others take --max-eigenvalue");
  only({"min-eigenvalue", "max-eigenvalue"}, !is_surrogate,
       "under a KL regulariser; surrogate takes --max-covariance-norm");
  only({"min-eigenvalue", "max-eigenvalue", "max-covariance-norm"}, options.covariance != "point",
       "where q has a covariance, and --covariance point has none");

  const auto fixes = [&](const Strings& parts, bool exists, const std::string& where) {
    for (const std::string& part : parts) {
      if (contains(options.fix, part) && !exists) refuse("--fix {} applies only {}.", part, where);
    }
  };
  fixes({"kernel", "inducing", "mean"}, is_gp, "to --model gp");
  fixes({"noise"}, !likelihood.parameters.empty(), "to a likelihood with a noise or a dispersion");
  fixes({"dof"}, likelihood.has("dof"), "to --likelihood student-t");
  fixes({"transform"}, options.transform == "asinh", "to --transform asinh");
  fixes({"prior"}, !is_gp, "to --model glm or ctm");
  fixes({"topics"}, false, "to --model ctm");
  if (options.objective == "mean-field")
    refuse("--objective mean-field is for --model ctm. For other models, use --covariance diagonal.");
}

void require_possible_eigenvalues(const Options& options) {
  if (options.max_eigenvalue > 0 && options.min_eigenvalue > options.max_eigenvalue)
    refuse("--min-eigenvalue exceeds --max-eigenvalue, so no covariance is allowed.");
}

/// The quadrature's nodes grow with the latent sd over the scale on which the likelihood varies. Only a gaussian has
/// a closed form, and without standardising the scale of a student-t is not known yet.
void require_integrable_start(const Options& options, const Arguments& arguments) {
  const Support support = likelihood_named(options.likelihood).support;
  if (options.likelihood == "gaussian" || (support == Support::real && !options.standardize)) return;
  constexpr double kLeastNoise = 1e-12;
  const double most_variance = support == Support::real || support == Support::binary ? 1e4 : 1e3;
  const std::string under = " under --likelihood " + options.likelihood;
  if (arguments.has("kernel-variance") && options.kernel_variance > most_variance)
    arguments["kernel-variance"].reject(fmt::format("a number <= {:g}{}", most_variance, under));
  if (arguments.has("noise-variance") && options.noise_variance < kLeastNoise)
    arguments["noise-variance"].reject(fmt::format("a number >= {:g}{}", kLeastNoise, under));
}

void check_topic_options(const Options& options, const Arguments& arguments) {
  arguments.allow_only({"data",
                        "test",
                        "encoding",
                        "model",
                        "topics",
                        "vocab",
                        "topics-init",
                        "prior-mean",
                        "prior-covariance",
                        "points",
                        "fix",
                        "objective",
                        "eta",
                        "init",
                        "certifiable",
                        "max-mean-norm",
                        "min-eigenvalue",
                        "max-eigenvalue",
                        "by",
                        "folds",
                        "precision",
                        "tolerance",
                        "max-iterations",
                        "seed",
                        "out",
                        "resume",
                        "force",
                        "config",
                        "time-limit",
                        "checkpoint-every",
                        "threads",
                        "json"},
                       "a topic model");
  for (const std::string& part : options.fix) {
    if (!contains({"topics", "prior", "all"}, part))
      refuse("--fix {} does not apply to a topic model, whose parts are topics and prior.", part);
  }
  require_possible_eigenvalues(options);
  if (options.objective == "surrogate")
    refuse("--objective surrogate bounds a gaussian loss, which a topic model does not have.");
  if (options.holds("topics") && options.topics_init.empty() && options.init.empty())
    refuse("--fix holds the topics, so give them with --topics-init or --init.");
}

}  // namespace

void check_combinations(const Options& options, const Arguments& arguments) {
  const bool has_single_panels =
      options.model == "gp" ? options.objective != "joint" : options.model == "glm" && options.covariance == "full";
  if (options.precision == "mixed" && !has_single_panels)
    refuse("--precision mixed applies only to a GLM with a full covariance, and to a GP whose objective is not joint.");
  if (options.model == "ctm") return check_topic_options(options, arguments);
  check_options_apply(options, arguments);
  require_integrable_start(options, arguments);
  const auto never = [](bool happens, const std::string& reason) {
    if (happens) refuse("{}.", reason);
  };
  const Support support = likelihood_named(options.likelihood).support;
  const bool is_gaussian = options.likelihood == "gaussian";
  const bool is_joint = options.objective == "joint";
  const bool is_surrogate = options.objective == "surrogate";
  never(is_joint && !is_gaussian,
        "--objective joint needs --likelihood gaussian: it integrates over all the rows of a block at once, which has "
        "a closed form for no other. --objective collapsed is the same with blocks of one row");
  never(is_surrogate && !is_gaussian,
        "--objective surrogate needs --likelihood gaussian: it is a convex bound on the gaussian predictive loss. "
        "--objective direct minimises that loss itself, for any likelihood");
  never((is_joint || is_surrogate) && options.smoothing > 0,
        "--smoothing bounds the log loss of one row, which --objective " + options.objective + " does not use");
  never(is_joint && options.model == "gp" && !options.weights.empty(),
        "--weights has no meaning under --objective joint, whose loss is not a sum over rows");
  never(is_surrogate && !options.standardize,
        "--objective surrogate needs a standardised target, since its loss depends on the target's units");
  never(options.loss == "brier" && (support != Support::binary || !options.trials.empty()),
        "--loss brier is a loss on two classes: it needs --likelihood logistic or probit, without --trials");
  never(options.loss == "brier" && options.smoothing > 0,
        "--smoothing applies only to --loss log: brier is bounded already");
  never(options.transform != "none" && support != Support::real,
        "--transform needs a real-valued likelihood, gaussian or student-t: the others model the target as it is");
  never(options.transform == "asinh" && !options.offset.empty(),
        "--offset has no meaning under --transform asinh, whose scale is learned");
  require_possible_eigenvalues(options);
  never(arguments.has("prior-sd") && options.learn_prior_sd && options.holds("prior"),
        "--prior-sd auto learns the prior, but --fix holds it");
  never(options.certifiable && !options.init.empty(),
        "--certifiable cannot start from --init, whose standardisation and prior may come from any rows");
  never(options.certifiable && !options.weights.empty(),
        "--certifiable cannot take --weights: the bounds need independent rows of equal standing");
  if (options.model == "gp") std::ignore = KernelExpression(options.kernel);
}

}  // namespace lgm::cli
