// A fitted correlated topic model.
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/error.hpp"
#include "data/files.hpp"
#include "model/ctm/one_document.hpp"
#include "model/ctm/set_up.hpp"
#include "risk/certify.hpp"
#include "risk/topic_predictions.hpp"
#include "services/fitted_model.hpp"
#include "train/trainer.hpp"

namespace lgm::services {
namespace {

constexpr Index kMostListed = 10;

Strings top_words(const TopicModel& model, const Strings& names, Index topic) {
  std::vector<Index> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + std::min(kMostListed, std::ssize(order));
  std::ranges::partial_sort(order, end, {}, [&](Index word) { return std::pair(-model.topics(topic, word), word); });
  Strings words;
  std::transform(order.begin(), end, std::back_inserter(words), [&](Index word) { return names[word]; });
  return words;
}

std::vector<TopicPair> strongest_pairs(const TopicModel& model) {
  const Matrix correlations = model.correlations();
  std::vector<TopicPair> pairs;
  for (Index j = 0; model.size() > 2 && j < model.size(); ++j) {  // Two topics always correlate at -1.
    for (Index k = j + 1; k < model.size(); ++k) pairs.push_back({j + 1, k + 1, correlations(j, k)});
  }
  std::ranges::stable_sort(pairs, {}, [](const TopicPair& pair) { return -std::abs(pair.correlation); });
  pairs.resize(std::min(kMostListed, std::ssize(pairs)));
  return pairs;
}

void refuse_for_topics(const std::string& option, bool is_given) {
  if (is_given) refuse_option(option, "does not apply to a topic model.");
}

Strings warn_of_data(const Data& data, const TokenCounts& counts) {
  Strings warnings = warn_of_repeats(data.files);
  if (counts.left_out > 0)
    warnings.push_back(
        fmt::format("{} tokens are of words that training never saw, and are left out.", counts.left_out));
  return warnings;
}

class FittedTopicModel final : public FittedModel {
 public:
  FittedTopicModel(StoredModel stored, Provenance provenance)
      : FittedModel(std::move(stored), std::move(provenance)), model_(TopicModel::load(stored_.structure)) {}

  [[nodiscard]] std::string describe() const override {
    return fmt::format("correlated topic model with {} topics, objective {}", model_.size(),
                       name_of(stored_.spec.objective.kind));
  }

  [[nodiscard]] std::string describe_data(bool /*is_streamed*/) const override {
    const Record& structure = stored_.structure;
    const Index documents = structure.integer("documents");
    const Index left_out = structure.integer("tokens_left_out");
    return fmt::format(
        "{} document{} ({} empty), {} tokens, a vocabulary of {} words{}", documents, documents == 1 ? "" : "s",
        structure.integer("empty_documents"), structure.integer("tokens"), model_.topics.cols(),
        left_out > 0 ? fmt::format("; {} tokens of words that no topic has are left out", left_out) : "");
  }

  [[nodiscard]] ModelSummary summarize(bool /*levels*/) const override {
    ModelSummary summary{"multinomial", ", given the topics, mu and Sigma"};
    const Strings names = word_names(stored_.structure);
    for (const char* count : {"documents", "empty_documents", "tokens"})
      summary.corpus_counts.emplace_back(count, stored_.structure.integer(count));
    summary.corpus_counts.emplace_back("words", std::ssize(names));
    for (Index k = 0; k < model_.size(); ++k) {
      const auto words = model_.topics.row(k);
      summary.topics.push_back({model_.shares[k], top_words(model_, names, k), {words.begin(), words.end()}});
    }
    summary.strongest_pairs = strongest_pairs(model_);
    return summary;
  }

  PredictionStream predict(Context& context, const Data& data, const PredictOptions& options) const override {
    refuse_for_topics("quantiles", !options.quantiles.empty());
    refuse_for_topics("survival-at", !options.survival_times.empty());
    refuse_for_topics("id", options.id.has_value());
    refuse_for_topics("precision", options.precision.has_value());
    refuse_for_topics("groups", options.groups.has_value());
    refuse_for_topics("terms", options.by_term);
    refuse_for_topics("interval", options.interval.has_value());
    refuse_for_topics("draws", options.draws > 0);
    refuse_for_topics("latent-covariance", options.covariance);
    const Corpus corpus = read(context, data);
    const auto found = std::make_shared<Predictions>(predict_topics(model_, stored_.spec, corpus, context.threads));
    return {found->names, corpus.documents(), 1,
            [found](Index /*round*/) { return PredictedRows{std::move(found->values)}; },
            warn_of_data(data, count_tokens(context.cluster, model_, corpus))};
  }

  Report evaluate(Context& context, const Data& data) const override {
    const Corpus corpus = read(context, data);
    TokenCounts counts = count_tokens(context.cluster, model_, corpus);
    if (has_one_q()) counts.hidden += std::exchange(counts.observed, 0);
    if (counts.hidden == 0) refuse("{}: there is no word to score.", DataSpec{data.files}.name());
    return {{{"rows", has_one_q() ? corpus.tokens : corpus.documents()},
             {"held_out_tokens", counts.hidden},
             {"observed_tokens", counts.observed},
             {"dropped_tokens", counts.left_out}},
            (has_one_q() ? score_words(context, corpus) : score_completion(context, corpus)).figures(),
            warn_of_data(data, counts)};
  }

 private:
  /// Whether the run fitted one q to a single document, whose words are its rows, as in the paper's experiment.
  [[nodiscard]] bool has_one_q() const { return stored_.point.size() > 0; }

  Scores score_words(Context& context, const Corpus& corpus) const {
    const OneDocument document(model_, stored_.spec);
    const Shard rows = words_as_rows(context.cluster, corpus);
    const Pass pass = document.begin({{.output = Output::risks}, stored_.point});
    const Risks risks =
        pass.finish(sum_over(context.cluster, rows, rows.own_blocks(), context.threads, pass.summation).values).risks;
    return {.risks = risks, .perplexity = std::exp(risks.bayes)};
  }

  /// Perplexity is that of the model's own posterior, whatever the run's objective.
  Scores score_completion(Context& context, const Corpus& corpus) const {
    const auto risks_under = [&](const Spec& spec, TopicLoss loss) {
      return completion_risks(context.cluster, model_, spec, loss, corpus, context.threads);
    };
    const TopicLoss loss = topic_loss_of(stored_.spec.objective.kind);
    const Risks risks = risks_under(stored_.spec, loss);
    Spec plain = stored_.spec;
    plain.objective.eta = 1;
    const bool is_posterior = loss == TopicLoss::collapsed && stored_.spec.eta() == 1;
    return {.risks = risks,
            .perplexity = std::exp((is_posterior ? risks : risks_under(plain, TopicLoss::collapsed)).bayes)};
  }

  Certification certify_on(Context& context, const Data& data, const CertifyOptions& options) const override {
    if (!has_one_q()) {
      return uncertifiable(fmt::format(
          "the bounds are for one document that had no part in fitting the topics. Train on such a document with "
          "--init {} --fix all, and certify that run.",
          provenance_.path));
    }
    const Corpus corpus = read(context, data);
    require_same_data(context.cluster, {provenance_.fingerprint, provenance_.rows},
                      {fingerprint(context.cluster, corpus), corpus.tokens}, DataSpec{data.files}.name(),
                      provenance_.path);
    return certify_document(context.cluster, model_, stored_.spec, stored_.point, corpus, options);
  }

  void validate(const Data& data, bool has_smoothing) const override {
    const Spec given{.data = {.reading = data.reading}};
    for (const SpecField& field : spec_fields()) {
      if (field.scope == Scope::tables)
        refuse_for_topics(field.option.name, field.member.get(given) != field.member.get({}));
    }
    refuse_for_topics("missing", data.missing.has_value());
    refuse_for_topics("memory", data.memory.has_value());
    refuse_for_topics("smoothing", has_smoothing);
  }

  Corpus read(Context& context, const Data& data) const {
    validate(data, false);
    require_effect(data.reading, data.files);
    return load_corpus(context.cluster, data.files, data.reading.encoding, word_limit(stored_.structure), data.view);
  }

  TopicModel model_;
};

}  // namespace

std::unique_ptr<FittedModel> make_fitted_topic_model(StoredModel stored, Provenance provenance) {
  return std::make_unique<FittedTopicModel>(std::move(stored), std::move(provenance));
}

}  // namespace lgm::services
