#include "core/error.hpp"
#include "core/spec.hpp"
#include "data/files.hpp"
#include "data/formula_columns.hpp"
#include "formula/formula.hpp"
#include "model/ctm/prevalence.hpp"
#include "model/gp/kernel_expression.hpp"
#include "model/terms/hyperprior.hpp"
#include "spec/resolve.hpp"

namespace lgm {
namespace {

void validate_conditions(const Spec& spec, const Arguments& arguments) {
  const LikelihoodKind& likelihood = likelihood_of(spec);
  const auto only = [&](const Strings& names, bool applies, const char* where) {
    for (const std::string& name : names) {
      if (arguments.has(name) && !applies) refuse_option(name, "applies only {}.", where);
    }
  };
  const bool is_gp = spec.model == ModelKind::gp;
  const bool is_surrogate = spec.objective.kind == Objective::surrogate;
  only({"test-datasets"}, !spec.data.test.empty(), "with --test");
  only({"indicate-missing"}, spec.data.missing == Missing::impute, "with --missing impute");
  only({"indicate-missing"}, !spec.has_formula(), "without --formula. In a formula, write is.na(x)");
  only({"indicate-missing"}, !spec.solver.certifiable,
       "without --certifiable, since all the rows would choose the features");
  only({"intercept-sd"}, spec.intercept, "without --no-intercept");
  only({"prior-sd", "intercept-sd", "prior", "hyperprior"}, !spec.glm.maximizes_likelihood,
       "without --maximum-likelihood");
  only({"inducing"}, !spec.gp.starts_from_file(), "when --inducing-init is not a file, whose rows set M");
  only({"noise-variance"}, likelihood.has("noise_variance"), "to the likelihoods gaussian and student-t");
  only({"dispersion"}, likelihood.has("dispersion"),
       "to a likelihood with a dispersion, such as negative-binomial, gamma or beta");
  only({"power"}, likelihood.has("power"), "to --likelihood tweedie");
  only({"classes"}, likelihood.support == Support::classes,
       "to the likelihoods categorical, ordinal and ordinal-probit");
  only({"points"}, spec.is_categorical() && !is_gp, "to --model ctm, and to a GLM with --likelihood categorical");
  only({"event", "left-censored", "upper"}, likelihood.takes_censoring,
       "to the likelihoods weibull, lognormal and gaussian");
  only({"noise-column"}, likelihood.name == "gaussian", "to --likelihood gaussian");
  only({"noise-variance", "formula-scale"}, spec.data.noise_column.empty(),
       "to a noise that is learned, and --noise-column gives it");
  only({"precision-weights"},
       contains({"gaussian", "student-t", "gamma", "hurdle-gamma", "tweedie"}, likelihood.name) &&
           spec.data.noise_column.empty(),
       "to the likelihoods gaussian, student-t, gamma, hurdle-gamma and tweedie, with a noise that is learned");
  only({"sampling-weights"}, spec.data.weights.empty(), "without --weights. Multiply the two columns");
  only({"formula-scale"}, likelihood.has_scale(),
       "to a likelihood with a noise or a dispersion, such as gaussian or negative-binomial");
  only({"formula-zero"}, likelihood.has("zero_probability"), "to the zero-inflated and hurdle likelihoods");
  only({"dof"}, likelihood.has("dof"), "to --likelihood student-t");
  only({"trials", "positive"}, likelihood.support == Support::binary,
       "to the likelihoods logistic, probit, cloglog and beta-binomial");
  only({"positive"}, spec.data.trials.empty(), "to labels, and with --trials the target is a count");
  only({"block-rows"}, is_gp && spec.objective.kind == Objective::joint, "to --model gp with --objective joint");
  only({"max-covariance-norm"}, is_surrogate, "to --objective surrogate; the others take --max-eigenvalue");
  only({"min-eigenvalue", "max-eigenvalue"}, !is_surrogate,
       "under a KL regulariser; surrogate takes --max-covariance-norm");
  only({"min-eigenvalue", "max-eigenvalue", "max-covariance-norm"}, spec.objective.covariance != CovarianceForm::point,
       "where q has a covariance, and --covariance point has none");

  const auto fixes = [&](const std::vector<Fixed>& parts, bool exists, const char* where) {
    for (const Fixed part : parts) {
      if (contains(spec.fix, part) && !exists) refuse_option("fix", "{} applies only {}.", name_of(part), where);
    }
  };
  fixes({Fixed::kernel, Fixed::inducing, Fixed::mean}, is_gp, "to --model gp");
  fixes({Fixed::noise},
        likelihood.has_scale() && spec.data.noise_column.empty() && (is_gp || spec.likelihood.formula_scale.empty()),
        "to a likelihood that learns one noise or dispersion for all the rows");
  fixes({Fixed::power}, likelihood.has("power"), "to --likelihood tweedie");
  fixes({Fixed::dof}, likelihood.has("dof"), "to --likelihood student-t");
  fixes({Fixed::transform}, spec.likelihood.transform == Transform::asinh, "to --transform asinh");
  fixes({Fixed::prior}, !is_gp, "to --model glm or ctm");
  fixes({Fixed::topics}, false, "to --model ctm");
}

/// Refuses starting values that would need too many quadrature nodes. Their number grows with the sd of f, relative to
/// the scale on which the likelihood varies. A gaussian needs no quadrature, and without standardising the scale of a
/// student-t is not known yet.
void validate_start(const Spec& spec, const Arguments& arguments) {
  const LikelihoodKind& likelihood = likelihood_of(spec);
  const Support support = likelihood.support;
  if (likelihood.is_gaussian() || (support == Support::real && !spec.data.standardize)) return;
  constexpr double kLeastNoise = 1e-12;
  const double most_variance = support == Support::real || support == Support::binary ? 1e4 : 1e3;
  const std::string under = " under --likelihood " + likelihood.name;
  if (arguments.has("kernel-variance") && spec.gp.kernel_variance > most_variance)
    arguments["kernel-variance"].reject(fmt::format("a number <= {:g}{}", most_variance, under));
  if (arguments.has("noise-variance") && spec.likelihood.noise_variance < kLeastNoise)
    arguments["noise-variance"].reject(fmt::format("a number >= {:g}{}", kLeastNoise, under));
}

void refuse_if(bool happens, const std::string& option, const std::string& rest) {
  if (happens) refuse_option(option, "{}.", rest);
}

void validate_topic_model(const Spec& spec) {
  for (const Fixed part : spec.fix) {
    refuse_if(!contains<Fixed>({Fixed::topics, Fixed::prior, Fixed::all}, part), "fix",
              name_of(part) + " does not apply to a topic model, whose parts are topics and prior");
  }
  refuse_if(spec.objective.kind == Objective::surrogate, "objective",
            "surrogate bounds a gaussian loss, which a topic model does not have");
  refuse_if(spec.is_fixed(Fixed::topics) && spec.ctm.topics_init.empty() && spec.solver.init.empty(), "fix",
            "holds the topics, so give them with --topics-init or --init");
}

void validate_text(const Spec& spec, const Arguments& arguments) {
  const TextSpec& text = spec.ctm.text;
  refuse_if(text.is_in_lines && !text.column.empty(), "lines", "and --text both say where the text is: give one");
  for (const char* name : {"stop-words", "stem", "min-df", "max-df"})
    refuse_if(arguments.has(name) && !text.is_given(), name, "applies only to raw text, with --text or --lines");
  for (const char* name : {"min-df", "max-df"})
    refuse_if(arguments.has(name) && !spec.ctm.vocab.empty(), name, "chooses the vocabulary, and --vocab gives it");
  refuse_if(text.is_given() && !spec.ctm.topics_init.empty() && spec.ctm.vocab.empty(), "topics-init",
            "needs --vocab for raw text, to say which word each column is");
}

void validate_prevalence(const Spec& spec) {
  const bool is_collapsed = spec.objective.kind == Objective::collapsed || spec.objective.kind == Objective::joint;
  refuse_if(spec.ctm.covariance == DocumentCovariance::compact && !is_collapsed, "document-covariance",
            "compact needs --objective collapsed");
  refuse_if(!spec.ctm.metadata.empty() && !spec.has_formula() && spec.ctm.id.empty(), "metadata",
            "applies only with --formula or --id");
  refuse_if(!spec.ctm.test_metadata.empty() && (!spec.has_formula() || spec.data.test.empty()), "test-metadata",
            "applies only with --formula and --test");
  if (!spec.has_formula()) return;
  refuse_if(spec.glm.formula.find('~') != spec.glm.formula.find_first_not_of(' '), "formula",
            "of a topic model must start with ~, as in '~ party + s(year)'");
  const Formula formula = Formula::parse(prevalence_spec(spec).glm.formula);
  const auto is_smooth = [](const TermCall& call) { return call.kind == TermCall::Kind::smooth; };
  refuse_if(
      formula.has_dot || formula.offset || !formula.fixed.intercept || !std::ranges::all_of(formula.calls, is_smooth),
      "formula", "of a topic model takes named fixed effects with an intercept, s() and te(), and nothing else");
  refuse_if(spec.data.missing == Missing::drop, "missing", "drop would part the documents from their rows. Use impute");
  refuse_if(spec.is_fixed(Fixed::prior) && spec.solver.init.empty(), "fix",
            "holds the prior, so --formula would have no effect");
}

void validate_combinations(const Spec& spec, const Arguments& arguments) {
  const LikelihoodKind& likelihood = likelihood_of(spec);
  const ObjectiveSpec& objective = spec.objective;
  const bool is_joint = objective.kind == Objective::joint;
  const bool is_surrogate = objective.kind == Objective::surrogate;
  const bool is_brier = objective.loss == LossKind::brier;
  const std::optional<std::string> weighs = spec.data.weighs_rows();
  refuse_if(objective.kind == Objective::mean_field, "objective",
            "mean-field is for --model ctm. For other models, use --covariance diagonal");
  refuse_if(
      (is_joint || is_surrogate) && likelihood.name == "gaussian" && !likelihood.is_gaussian(), "objective",
      name_of(objective.kind) + " needs one noise variance for all the rows, and no censoring. Use elbo or direct");
  refuse_if(objective.smoothing > 0 && !likelihood.has_known_peak(), "smoothing",
            "needs the largest density that a row can have, which this likelihood does not bound");
  refuse_if(is_joint && !likelihood.is_gaussian(), "objective",
            "joint needs --likelihood gaussian: it integrates over all the rows of a block at once, which has a closed "
            "form for no other. --objective collapsed is the same with blocks of one row");
  refuse_if(is_surrogate && !likelihood.is_gaussian(), "objective",
            "surrogate needs --likelihood gaussian: it is a convex bound on the gaussian predictive loss. "
            "--objective direct minimises that loss itself, for any likelihood");
  refuse_if((is_joint || is_surrogate) && objective.smoothing > 0, "smoothing",
            "bounds the log loss of one row, which --objective " + name_of(objective.kind) + " does not use");
  refuse_if(is_joint && spec.model == ModelKind::gp && weighs, weighs.value_or(""),
            "has no meaning under --objective joint, whose loss is not a sum over rows");
  refuse_if(is_surrogate && !spec.data.standardize, "objective",
            "surrogate needs a standardised target, since its loss depends on the target's units");
  refuse_if(is_brier && (likelihood.support != Support::binary || !spec.data.trials.empty()), "loss",
            "brier is a loss on two classes: it needs --likelihood logistic, probit or cloglog, without --trials");
  refuse_if(is_brier && objective.smoothing > 0, "smoothing", "applies only to --loss log: brier is bounded already");
  refuse_if(spec.likelihood.transform != Transform::none && likelihood.support != Support::real, "transform",
            "needs a real-valued likelihood, gaussian or student-t: the others model the target as it is");
  refuse_if(spec.likelihood.transform == Transform::asinh && !spec.data.offset.empty(), "offset",
            "has no meaning under --transform asinh, whose scale is learned");
  refuse_if(arguments.has("prior-sd") && spec.glm.learn_prior_sd && spec.is_fixed(Fixed::prior), "prior-sd",
            "auto learns the prior, but --fix holds it");
  refuse_if(spec.solver.certifiable && !spec.solver.init.empty(), "certifiable",
            "cannot start from --init, whose standardisation and prior may come from any rows");
  refuse_if(spec.solver.certifiable && weighs, "certifiable",
            "cannot take --" + weighs.value_or("") + ": the bounds need independent rows of equal standing");
}

void validate_target(const Spec& spec) {
  const LikelihoodKind& likelihood = likelihood_of(spec);
  refuse_if(
      likelihood.name == "beta-binomial" && spec.data.trials.empty(), "likelihood",
      "beta-binomial needs --trials, or cbind(successes, failures) in --formula. For one trial a row, give logistic");
  refuse_if(spec.data.is_censored() && !likelihood.takes_censoring, "formula",
            "has Surv(), which needs --likelihood weibull, lognormal or gaussian");
  refuse_if(
      spec.likelihood.transform == Transform::asinh && (spec.data.is_censored() || !spec.data.noise_column.empty()),
      "transform", "asinh learns its scale, so it takes no censoring and no --noise-column");
  refuse_if(likelihood.is_ordinal() && !spec.intercept, "likelihood",
            likelihood.name + " needs the intercept, which is its first threshold");
  refuse_if(spec.is_categorical() && !spec.data.offset.empty(), "likelihood",
            "categorical takes no offset: adding one number to every class changes nothing");
}

void validate_several_functions(const Spec& spec, const Arguments& arguments) {
  const std::string cause = spec.adds_functions().value_or("");
  if (cause.empty()) return;
  const ObjectiveSpec& objective = spec.objective;
  const bool is_gp = spec.model == ModelKind::gp;
  const std::string with = "does not go with " + cause + ", which gives a row several latent functions";
  refuse_if(objective.kind != Objective::elbo && objective.kind != Objective::direct, "objective",
            name_of(objective.kind) + " " + with + ". Use elbo or direct");
  refuse_if(objective.smoothing > 0, "smoothing", with + ". `lgm certify` needs no smoothing in training");
  refuse_if(!is_gp && spec.solver.precision == Precision::mixed, "precision", "mixed " + with);
  refuse_if(spec.is_categorical() && !spec.glm.prior.empty(), "prior",
            "names one set of coefficients, and categorical has a set for each class. Use --prior-sd");
  refuse_if(is_gp && objective.covariance != CovarianceForm::full, "covariance",
            name_of(objective.covariance) + " " + with + ", each with a full covariance");
  for (const char* name : {"max-mean-norm", "min-eigenvalue", "max-eigenvalue"})
    refuse_if(is_gp && arguments.has(name), name, with + ", each with a q of its own");
  refuse_if(
      spec.likelihood.name == "weibull", "formula-scale",
      "does not go with weibull, whose expected loss is infinite if the log of its scale is normal. Use lognormal");
  each_further_formula(spec, [&](const std::string& /*name*/, const Formula& further) {
    refuse_if(further.offset.has_value(), "formula", "takes no offset()");
    if (is_gp) return;
    refuse_if(!spec.has_formula(), "formula", "needs the rest of a GLM as a --formula too, in place of --target");
    refuse_if(further.has_dot, "formula", "takes a dot only under --model gp. Name the columns");
  });
}

void validate_terms(const Spec& spec) {
  const std::optional<std::string> needs_dense = spec.needs_dense_posterior();
  if (spec.has_formula()) {
    const Formula formula = Formula::parse(spec.glm.formula);
    refuse_if(formula.trials && likelihood_of(spec).support != Support::binary, "formula",
              "has cbind(successes, failures), which needs --likelihood logistic, probit, cloglog or beta-binomial");
    refuse_if(formula.has(TermCall::Kind::gp) && spec.objective.kind == Objective::joint, "objective",
              "joint does not apply to gp(). Use --model gp");
  }
  const PosteriorForm posterior = spec.glm.posterior;
  refuse_if(
      needs_dense && (posterior == PosteriorForm::sparse || posterior == PosteriorForm::solves), "posterior",
      fmt::format("{} does not go with {}, which needs a dense one", name_of(posterior), needs_dense.value_or("")));
  const std::string plain = needs_dense.value_or(spec.eta() == 1 ? "" : "--eta");
  refuse_if(!plain.empty() && spec.glm.levels == LevelFamily::free_form, "level-family",
            "free-form does not go with " + plain + ", which needs a Gaussian q");
  refuse_if(!plain.empty() && !spec.glm.hyperpriors.empty(), "hyperprior",
            "does not go with " + plain + ", under which theta has no posterior");
  for (const std::string& text : spec.glm.hyperpriors) std::ignore = Hyperprior::parse(text);
  refuse_if(!plain.empty() && !spec.glm.cluster.empty(), "cluster",
            "does not go with " + plain + ", under which q is not the posterior");
  refuse_if(!plain.empty() && spec.glm.maximizes_likelihood, "maximum-likelihood", "does not go with " + plain);
}

}  // namespace

void validate_scope(const Spec& spec, const Arguments& arguments) {
  Spec given;
  for (const SpecField& field : spec_fields()) {
    const std::string& name = field.option.name;
    if (!arguments.has(name)) continue;
    if (field.key.starts_with("/reading/")) field.member.parse(given, arguments[name]);
    if (reads_corpus(spec)) {
      const bool is_of_covariates = contains({"categorical", "level-order", "missing", "na-values"}, name);
      const bool reads_table = !spec.ctm.text.column.empty() || spec.has_formula() || !spec.ctm.id.empty();
      const bool applies = field.scope == Scope::all || field.scope == Scope::ctm || name == "formula" ||
                           (is_of_covariates ? spec.has_formula() : reads_table && field.key.starts_with("/reading/"));
      refuse_if(
          !applies, name,
          is_of_covariates ? "does not apply to a topic model without --formula" : "does not apply to a topic model");
      continue;
    }
    refuse_if(field.scope == Scope::ctm, name, "applies only to --model ctm");
    refuse_if(field.scope == Scope::gp && spec.model != ModelKind::gp, name, "applies only to --model gp");
    refuse_if(field.scope == Scope::glm && spec.model != ModelKind::glm, name,
              name == "random"
                  ? "applies only to --model glm. In a GP, use --categorical and give the column a term of --kernel"
                  : (name == "formula" ? "applies only to --model glm. For a GP among other terms, write gp(x, z) in it"
                                       : "applies only to --model glm: a GP's prior is its kernel"));
  }
  Strings paths = spec.data.files;
  for (const Strings& more : {spec.data.test, spec.ctm.metadata}) paths.insert(paths.end(), more.begin(), more.end());
  require_effect(given.data.reading, paths);
}

void validate(const Spec& spec, const Arguments& arguments) {
  const ObjectiveSpec& objective = spec.objective;
  const bool has_single_panels = spec.model == ModelKind::gp
                                     ? objective.kind != Objective::joint
                                     : spec.model == ModelKind::glm && objective.covariance == CovarianceForm::full;
  refuse_if(spec.solver.precision == Precision::mixed && !has_single_panels, "precision",
            "mixed applies only to a GLM with a full covariance, and to a GP whose objective is not joint");
  refuse_if(objective.learns_eta && (objective.kind != Objective::direct || reads_corpus(spec)), "eta",
            "auto applies only to a GLM or a GP under --objective direct. Otherwise, give select a list of values");
  refuse_if(objective.learns_eta && spec.solver.certifiable, "eta",
            "auto does not go with --certifiable, which needs the rows that it would hold out");
  validate_scope(spec, arguments);
  if (reads_corpus(spec)) {
    validate_topic_model(spec);
    validate_text(spec, arguments);
    validate_prevalence(spec);
  } else {
    validate_conditions(spec, arguments);
    validate_start(spec, arguments);
    validate_target(spec);
    validate_several_functions(spec, arguments);
    validate_combinations(spec, arguments);
    validate_terms(spec);
  }
  refuse_if(objective.min_eigenvalue > objective.max_eigenvalue.value_or(kInfinity), "min-eigenvalue",
            "exceeds --max-eigenvalue, so no covariance is allowed");
  if (spec.model == ModelKind::gp) std::ignore = KernelExpression(spec.gp.kernel);
}

}  // namespace lgm
