#include "risk/certify.hpp"

#include <fmt/format.h>

#include <numbers>

#include "core/linalg.hpp"
#include "model/ctm/one_document.hpp"
#include "risk/certified_rows.hpp"
#include "risk/excess.hpp"
#include "risk/pac_bayes.hpp"

namespace lgm {
namespace {

constexpr const char* kAssumedOfOptions =
    "The options, and any file that they name besides the data, were chosen without a look at these rows. Trying "
    "several runs and reporting the best is not paid for, unless select did the trying.";
constexpr const char* kAssumedOfMinimum =
    "The excess-risk bound takes the minimum that training found to be the global one.";
constexpr const char* kNeedsTwoClasses =
    "it is for a target of two classes: --likelihood logistic, probit or cloglog, without --trials.";

/// The description length, in bits, of the parts of the prior and the loss that were chosen on the certified rows. A
/// number counts as the 64 bits of its double, and a reference level as its name with an end mark.
Index bits_from_data(const Model& model, const Point& point) {
  const Spec& spec = model.spec();
  if (spec.solver.certifiable) return 0;
  const Schema& schema = model.schema();
  const bool has_real_target = likelihood_of(spec).support == Support::real;
  Index numbers = model.numbers_from_data(point.theta);
  Index bytes = 0;
  if (has_real_target && (spec.data.standardize || spec.likelihood.transform == Transform::asinh)) numbers += 2;
  for (const Index c : schema.features()) {
    const Column& column = schema.columns[c];
    if (!column.has_levels()) {
      numbers += spec.data.standardize ? 2 : (spec.data.missing == Missing::impute ? 1 : 0);
    } else if (spec.model == ModelKind::glm && !column.random) {
      bytes += std::ssize(column.levels[0]) + 1;
    }
  }
  if (spec.is_categorical() && spec.model == ModelKind::glm) bytes += std::ssize(schema.target().levels[0]) + 1;
  return 64 * numbers + 8 * bytes;
}

void judge(Guarantee& out, double value, const Baseline& baseline) {
  out.value = value;
  if (value >= baseline.risk)
    out.vacuous = fmt::format("it is no better than {}, {:.4g}", baseline.name, baseline.risk);
}

std::vector<BoundTerm> terms_of(const PacBayes& inequality, const char* loss, double gibbs, double kl, double width) {
  return {{"n", "rows", inequality.rows},
          {"G", fmt::format("the mean Gibbs {} on them", loss), gibbs},
          {"KL", "from the prior", kl},
          {"price", "nats paid for choices that these rows made", inequality.price},
          {"budget", "(KL + price + log(2 sqrt(n) / delta)) / n", inequality.budget(kl)},
          {"width", "of the loss's range", width}};
}

std::string promise_of(const CertifyOptions& options, const std::string& what) {
  return fmt::format("With probability {:.15g} over the training set, {} is at most this.", options.confidence, what);
}

std::string too_few_rows() { return fmt::format("it needs at least {} rows.", PacBayes::kFewestRows); }

std::string not_covered(const Spec& spec) {
  return fmt::format("no result covers --objective {} in this model. Train with --objective collapsed.",
                     name_of(spec.objective.kind));
}

class RowCertifier {
 public:
  RowCertifier(const Model& model, const Point& point, const CertifyOptions& options)
      : model_(model),
        spec_(model.spec()),
        point_(point),
        options_(options),
        is_gp_(spec_.model == ModelKind::gp),
        is_label_(model.schema().target().domain == Domain::label),
        bits_(bits_from_data(model, point)),
        has_fixed_features_(!is_gp_ || spec_.solver.certifiable ||
                            (spec_.is_fixed(Fixed::inducing) && !spec_.starts_warm() && spec_.gp.starts_from_file())) {}

  Certification run(Cluster& cluster, const Shard& shard) {
    // Inducing inputs chosen from the data add nothing to the bound only under the `elbo` loss, which draws all of f
    // outside the logarithm.
    const Objective gibbs =
        is_gp_ && has_fixed_features_ && !spec_.has_several_functions() ? Objective::collapsed : Objective::elbo;
    std::vector<Loss> losses{{gibbs, options_.smoothing}};
    const Loss trained{gibbs, spec_.objective.smoothing, spec_.objective.loss == LossKind::brier};
    if (!trained.is_plain() && trained != losses[0]) losses.push_back(trained);
    const Split certified = spec_.solver.certifiable ? Split::for_prior(spec_.solver.seed).others() : Split();
    rows_ = measure_rows(cluster, model_, point_, shard, certified, losses, options_.threads);
    inequality_ = {rows_.count, 1 - options_.confidence,
                   static_cast<double>(bits_) * std::numbers::ln2 + std::log(options_.candidates)};
    Certification out{static_cast<Index>(rows_.count), options_.smoothing, excess(), loss(), error()};
    out.assumptions = {
        "The rows are independent draws from one distribution, and new rows come from the same. Time series, "
        "repeated measurements and sorted samples break this, and then no figure here is a guarantee.",
        kAssumedOfOptions};
    const auto grouping = std::ranges::find_if(model_.schema().columns, &Column::random);
    if (grouping != model_.schema().columns.end()) {
      out.assumptions.push_back(fmt::format(
          "Rows that share a level of '{}' are independent only given that level. So the figures cover new rows from "
          "the same groups, in the same shares, and say nothing of new groups.",
          grouping->name));
    }
    if (out.excess.value) out.assumptions.emplace_back(kAssumedOfMinimum);
    return out;
  }

 private:
  [[nodiscard]] Baseline smoothed_baseline(double alpha) const {
    if (is_label_) return {-std::log((1 + alpha) / 2), "a fair coin"};
    if (const auto classes = static_cast<double>(model_.schema().target().levels.size()); classes > 0)
      return {-std::log((1 - alpha) / classes + alpha), "a uniform guess"};
    return {-0.99 * std::log(alpha), "99% of the largest possible loss"};
  }

  [[nodiscard]] Guarantee loss() const {
    Guarantee out;
    out.require(rows_.count >= PacBayes::kFewestRows, too_few_rows());
    out.require(point_.form != CovarianceForm::point,
                "a point estimate has an infinite KL. Train without --covariance point.");
    if (!out.unmet.empty()) return out;
    const double width = -std::log(options_.smoothing);
    const double kl = point_.divergence();
    judge(out, inequality_.bound(rows_.mean_losses[0], kl, width), smoothed_baseline(options_.smoothing));
    out.source = "PAC-Bayes-kl";
    out.promise = promise_of(options_, fmt::format("the mean of -log({:g} p{} + {:g}) on new rows, where p is the "
                                                   "predictive {} of the target,",
                                                   1 - options_.smoothing, is_discrete() ? "" : " / p_max",
                                                   options_.smoothing, is_discrete() ? "probability" : "density"));
    out.terms = terms_of(inequality_, "smoothed loss", rows_.mean_losses[0], kl, width);
    return out;
  }

  [[nodiscard]] Guarantee error() const {
    Guarantee out;
    if (!out.require(is_label_, kNeedsTwoClasses)) return out;
    out.require(rows_.count >= PacBayes::kFewestRows, too_few_rows());
    out.require(has_fixed_features_ || point_.form != CovarianceForm::point,
                "a point estimate needs inducing inputs that these rows did not choose. Train with --certifiable.");
    if (!out.unmet.empty()) return out;
    const Baseline coin{0.5, "a fair coin"};
    out.promise = promise_of(options_, "the share of new rows whose likelier class is wrong");
    if (!has_fixed_features_) {
      judge(out, std::min(1.0, 2 * inequality_.bound(rows_.gibbs_error, point_.divergence(), 1)), coin);
      out.source = "twice the PAC-Bayes-kl bound on the Gibbs error; --certifiable about halves it";
      out.terms = terms_of(inequality_, "error", rows_.gibbs_error, point_.divergence(), 1);
      return out;
    }
    const MarginLosses::Best best = MarginLosses::best(inequality_, point_.mean, rows_.margin_losses);
    judge(out, best.bound, coin);
    out.source = "PAC-Bayes-kl on a margin loss, over Phi(t)";
    out.terms = terms_of(MarginLosses::with_margins_paid(inequality_), "margin loss", best.gibbs, best.kl, 1);
    out.terms.push_back({"g", "the margin", best.margin});
    out.terms.push_back({"t", "the margin over the sd of each weight", best.ratio});
    return out;
  }

  [[nodiscard]] Guarantee excess() const {
    Guarantee out;
    const bool is_surrogate = spec_.objective.kind == Objective::surrogate;
    const bool is_brier = spec_.objective.loss == LossKind::brier;
    out.require(likelihood_of(spec_).is_gaussian() || (spec_.likelihood.name == "logistic" && is_label_),
                "the paper has constants only for --likelihood gaussian, and for logistic without --trials.");
    out.require(is_surrogate || spec_.objective.kind == Objective::collapsed ||
                    (spec_.objective.kind == Objective::elbo && !is_gp_),
                not_covered(spec_));
    out.require(is_surrogate || is_brier || spec_.objective.smoothing > 0,
                "q must be trained on a bounded loss. Train with --smoothing 0.01.");
    out.require(bits_ == 0 && has_fixed_features_,
                "these rows chose the standardisation, the prior, the noise or the inducing inputs. Train with "
                "--certifiable.");
    require_minimiser(spec_, options_, out);
    if (!out.unmet.empty()) return out;

    const Reach reach{rows_.largest_prior_variance,
                      is_gp_
                          ? "max k(x, x) over these rows: exact for a stationary kernel, and otherwise a plug-in value"
                          : "max |a|^2 over these rows: a plug-in value for that over all possible rows"};
    const std::optional<double> noise = model_.observation(point_).likelihood().gaussian_noise();
    if (is_surrogate) {
      bound_surrogate_excess(spec_, point_,
                             {.n = rows_.count,
                              .delta = inequality_.delta,
                              .feature_norm = std::sqrt(reach.squared),
                              .residual = rows_.largest_residual,
                              .noise_sd = std::sqrt(noise.value())},
                             reach, out);
      return out;
    }
    const double alpha = spec_.objective.smoothing;
    const double training_loss = rows_.mean_losses.back();
    const BoundedLoss bounded =
        is_brier ? BoundedLoss{"Corollary 13",
                               "Brier loss",
                               paper::corollary13(is_gp_),
                               training_loss,
                               {0.125, "a fair coin"}}
                 : BoundedLoss{is_gp_ && noise ? "Corollary 12" : "Corollary 11",
                               fmt::format("log loss, smoothed by {:g},", alpha),
                               noise ? paper::corollary12(alpha, std::sqrt(*noise)) : paper::corollary11(alpha),
                               training_loss, smoothed_baseline(alpha)};
    bound_gibbs_excess(spec_, point_, rows_.count, reach, bounded, out);
    return out;
  }

  [[nodiscard]] bool is_discrete() const { return likelihood_of(spec_).is_discrete(); }

  const Model& model_;
  const Spec& spec_;
  const Point& point_;
  const CertifyOptions& options_;
  bool is_gp_;
  bool is_label_;
  Index bits_;
  bool has_fixed_features_;  ///< Whether a(x) depends on the certified rows through `bits_` alone.
  CertifiedRows rows_;
  PacBayes inequality_{};
};

}  // namespace

Certification uncertifiable(const std::string& reason) {
  const Guarantee none{.unmet = {reason}};
  return {.excess = none, .loss = none, .error = none};
}

Certification certify_rows(Cluster& cluster, const Model& model, const Point& point, const Shard& shard,
                           const CertifyOptions& options) {
  if (model.spec().data.weighs_rows())
    return uncertifiable("weighted rows are not independent draws of equal standing. Train without --weights.");
  if (!likelihood_of(model.spec()).has_known_peak() ||
      (model.spec().has_several_functions() && !likelihood_of(model.spec()).is_discrete())) {
    return uncertifiable(
        "the bounds need a loss with a floor, and so one known limit on the density of every row. Of the continuous "
        "likelihoods, only gaussian, student-t and gamma have that, with a constant noise and no censoring.");
  }
  return RowCertifier(model, point, options).run(cluster, shard);
}

Certification certify_document(Cluster& cluster, const TopicModel& model, const Spec& spec, const Point& point,
                               const Corpus& corpus, const CertifyOptions& options) {
  double least = kInfinity;
  double known_words = 0;
  for (Index word = 0; word < model.topics.cols(); ++word) {
    if (!model.knows(word)) continue;
    least = std::min(least, model.topics.col(word).minCoeff());
    ++known_words;
  }
  if (least == 0) {
    return uncertifiable("a topic gives a word no weight, so the loss is unbounded. Give --topics-init without zeros.");
  }
  const OneDocument document(model, spec);
  const Shard words = words_as_rows(cluster, corpus);
  const Pass pass = document.begin({{.output = Output::risks}, point});
  const Evaluation at =
      pass.finish(sum_over(cluster, words, words.own_blocks(), options.threads, pass.summation).values);
  const paper::LossConstants constants = paper::corollary9(least);
  const Baseline uniform{std::log(known_words), "a uniform guess"};

  Certification out{.rows = static_cast<Index>(at.rows), .error = {.unmet = {kNeedsTwoClasses}}};
  if (out.loss.require(at.rows >= PacBayes::kFewestRows, too_few_rows())) {
    const PacBayes inequality{at.rows, 1 - options.confidence};
    judge(out.loss, inequality.bound(at.risks.gibbs, point.divergence(), constants.width), uniform);
    out.loss.source = "PAC-Bayes-kl";
    out.loss.promise = promise_of(options, "the Bayes predictor's mean log loss on further words of this document");
    out.loss.terms = terms_of(inequality, "loss", at.risks.gibbs, point.divergence(), constants.width);
  }
  out.excess.require(spec.objective.kind == Objective::collapsed || spec.objective.kind == Objective::joint,
                     not_covered(spec));
  require_minimiser(spec, options, out.excess);
  if (out.excess.unmet.empty()) {
    const Reach reach{symmetric_spectrum(model.prior_covariance).values.maxCoeff(),
                      "the largest eigenvalue of Sigma, since the logits are whitened"};
    bound_gibbs_excess(spec, point, at.rows, reach, {"Corollary 9", "log loss", constants, at.risks.gibbs, uniform},
                       out.excess);
  }
  out.assumptions = {"The words are the rows. They are independent draws from one distribution over the model's words.",
                     "This document had no part in fitting the topics, mu or Sigma.", kAssumedOfOptions};
  if (out.excess.value) out.assumptions.emplace_back(kAssumedOfMinimum);
  return out;
}

}  // namespace lgm
