// A fitted correlated topic model.
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/plural.hpp"
#include "data/files.hpp"
#include "model/ctm/corpus_input.hpp"
#include "model/ctm/one_document.hpp"
#include "model/ctm/set_up.hpp"
#include "predict/topic_predictions.hpp"
#include "risk/certify.hpp"
#include "services/fitted_model.hpp"
#include "train/data/data_identity.hpp"

namespace lgm::services {
namespace {

constexpr Index kMostListed = 10;
constexpr Index kDocumentsInRound = 256;  // For each thread. Short rounds let a caller stop between them.

Strings named_words(const Strings& names, const std::vector<Index>& words) {
  Strings all;
  for (const Index word : words) all.push_back(names[word]);
  return all;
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

/// Raw text always has words that were pruned, so there only a large share is worth a warning.
Strings warn_of_data(const TokenCounts& counts, bool is_raw) {
  Strings warnings;
  if (counts.left_out > (is_raw ? (counts.hidden + counts.observed) / 3 : 0))
    warnings.push_back(fmt::format("{} tokens are of words that {}, and are left out.", counts.left_out,
                                   is_raw ? "are not in the vocabulary" : "training never saw"));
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
        "{} ({} empty), {} tokens, a vocabulary of {} words{}", count_of(documents, "document"),
        structure.integer("empty_documents"), structure.integer("tokens"), model_.topics.cols(),
        left_out > 0 ? fmt::format("; {} tokens of words that no topic has are left out", left_out) : "");
  }

  [[nodiscard]] ModelSummary summarize(bool /*levels*/) const override {
    ModelSummary summary{"multinomial", ", given the topics, mu and Sigma"};
    const Strings names = word_names(stored_.structure);
    for (const char* count : {"documents", "empty_documents", "tokens"})
      summary.corpus_counts.emplace_back(count, stored_.structure.integer(count));
    summary.corpus_counts.emplace_back("words", std::ssize(names));
    const Record& structure = stored_.structure;
    const auto top = largest_in_rows(model_.topics, kTopWords);
    const auto frex = largest_in_rows(frex_scores(model_.topics), kTopWords);
    const Vector exclusivity = exclusivity_of(model_.topics);
    const Exemplars exemplars =
        structure.has("exemplars") ? exemplars_from(structure.text("exemplars")) : Exemplars(model_.size());
    for (Index k = 0; k < model_.size(); ++k) {
      const auto words = model_.topics.row(k);
      summary.topics.push_back({model_.shares[k],
                                named_words(names, top[k]),
                                {words.begin(), words.end()},
                                named_words(names, frex[k]),
                                exclusivity[k],
                                structure.has("coherence") ? structure.vector("coherence")[k] : kNaN,
                                exemplars[k]});
    }
    summary.strongest_pairs = strongest_pairs(model_);
    return summary;
  }

  PredictionStream predict(Context& context, const Data& data, const PredictOptions& options) const override {
    refuse_for_topics("quantiles", !options.quantiles.empty());
    refuse_for_topics("survival-at", !options.survival_times.empty());

    refuse_for_topics("precision", options.precision.has_value());
    refuse_for_topics("groups", options.groups.has_value());
    refuse_for_topics("terms", options.by_term);
    refuse_for_topics("interval", options.interval.has_value());
    refuse_for_topics("draws", options.draws > 0);
    refuse_for_topics("latent-covariance", options.covariance);
    const auto predictor = std::make_shared<const TopicPredictor>(model_, stored_.spec);
    const CorpusInput input = input_of(data, options.id, true);
    return is_in_memory(data.view) ? predict_held(context, input, predictor)
                                   : predict_streamed(context, input, predictor);
  }

  Report evaluate(Context& context, const Data& data) const override {
    Strings warnings;
    const Corpus corpus = read(context, input_of(data), warnings);
    TokenCounts counts = count_tokens(context.cluster, model_, corpus);
    if (has_one_q()) counts.hidden += std::exchange(counts.observed, 0);
    if (counts.hidden == 0) refuse("{}: there is no word to score.", DataSpec{data.files}.name());
    std::ranges::move(warn_of_data(counts, stored_.spec.ctm.text.is_given()), std::back_inserter(warnings));
    return {{{"rows", has_one_q() ? corpus.tokens : corpus.documents()},
             {"held_out_tokens", counts.hidden},
             {"observed_tokens", counts.observed},
             {"dropped_tokens", counts.left_out}},
            (has_one_q() ? score_words(context, corpus) : score_completion(context, corpus)).figures(),
            warnings};
  }

  std::string exemplars(Context& context, const Data& given) const override {
    const Spec& spec = stored_.spec;
    Data data = training_data(given);
    if (data.metadata.empty()) data.metadata = spec.ctm.metadata;
    Strings warnings;
    const Corpus corpus =
        read(context, input_of(data, spec.ctm.id.empty() ? std::nullopt : std::optional(spec.ctm.id)), warnings);
    require_same_data(context.cluster, {provenance_.fingerprint, provenance_.rows},
                      {fingerprint(context.cluster, corpus), corpus.documents()}, DataSpec{data.files}.name(),
                      provenance_.path);
    if (!stored_.structure.has("exemplars")) refuse("{} has no typical documents.", provenance_.path);
    return with_texts(context.cluster, corpus, exemplars_from(stored_.structure.text("exemplars")));
  }

 private:
  /// Whether the run fitted one q to a single document, whose words are its rows, as in the paper's experiment.
  [[nodiscard]] bool has_one_q() const { return stored_.point.size() > 0; }

  PredictionStream predict_held(Context& context, const CorpusInput& input,
                                const std::shared_ptr<const TopicPredictor>& predictor) const {
    Strings warnings;
    const auto corpus = std::make_shared<const Corpus>(read(context, input, warnings));
    std::ranges::move(warn_of_data(count_tokens(context.cluster, model_, *corpus), stored_.spec.ctm.text.is_given()),
                      std::back_inserter(warnings));
    // The ranks' documents are consecutive, so only a single rank can take several rounds.
    const Index local = corpus->shard.local_rows();
    const Index each = context.cluster.size() == 1 ? kDocumentsInRound * context.threads : corpus->documents();
    const auto next = [=, threads = context.threads](Index round) {
      const Index count = std::min(each, local - round * each);
      const auto first_id = corpus->ids.begin() + (corpus->ids.empty() ? 0 : round * each);
      return PredictedRows{predictor->predict(*corpus, round * each, count, threads),
                           {first_id, first_id + (corpus->ids.empty() ? 0 : count)}};
    };
    return {predictor->names(), corpus->documents(), (corpus->documents() + each - 1) / each, next, warnings};
  }

  /// Files are read twice: first to check and count the documents, and then a round at a time.
  PredictionStream predict_streamed(Context& context, const CorpusInput& input,
                                    const std::shared_ptr<const TopicPredictor>& predictor) const {
    constexpr Index kMostValuesInRound = 1 << 21;
    Strings warnings;
    std::array<Index, 2> tokens{};  // Of words that the model knows, and of the others.
    const DocumentStream documents =
        stream_documents(context.cluster, stored_.spec, input, stored_.schema, stored_.structure, warnings,
                         [&](const std::vector<Triple>& triples) {
                           for (const Triple& triple : triples)
                             tokens.at(model_.knows(triple.word) ? 0 : 1) += triple.count;
                         });
    context.cluster.sum(tokens);
    std::ranges::move(warn_of_data({.observed = tokens[0], .left_out = tokens[1] + documents.unlisted_tokens},
                                   stored_.spec.ctm.text.is_given()),
                      std::back_inserter(warnings));
    const Index ranks = context.cluster.size();
    const Index most = std::max(kDocumentsInRound * context.threads,
                                std::min(documents.least_fetch, kMostValuesInRound / (2 * model_.size())));
    const Index rounds = (documents.documents + most * ranks - 1) / (most * ranks);
    const auto next = [=, rank = context.cluster.rank(), threads = context.threads](Index round) {
      const auto start_of = [&](Index turn) { return documents.documents * turn / (rounds * ranks); };
      const Index first = start_of(round * ranks + rank);
      const Index count = start_of(round * ranks + rank + 1) - first;
      if (count == 0) return PredictedRows();
      Corpus corpus = documents.fetch(first, count);
      return PredictedRows{predictor->predict(corpus, 0, count, threads), std::move(corpus.ids)};
    };
    return {predictor->names(), documents.documents, rounds, next, warnings};
  }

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
    Strings warnings;
    const Corpus corpus = read(context, input_of(data), warnings);
    require_same_data(context.cluster, {provenance_.fingerprint, provenance_.rows},
                      {fingerprint(context.cluster, corpus), corpus.tokens}, DataSpec{data.files}.name(),
                      provenance_.path);
    return certify_document(context.cluster, model_, stored_.spec, stored_.point, corpus, options);
  }

  void validate(const Data& data, bool has_smoothing) const override {
    const TextSpec& text = stored_.spec.ctm.text;
    if (!text.is_given() && (data.text || data.is_in_lines))
      refuse_option(data.text ? "text" : "lines", "needs a model that was fitted to raw text.");
    if (data.text && data.is_in_lines) refuse_option("lines", "and --text both say where the text is: give one.");
    const bool reads_table = !data.metadata.empty() || !text_column(data).empty();
    const Spec given{.data = {.reading = data.reading}};
    for (const SpecField& field : spec_fields()) {
      if (field.scope == Scope::tables && !reads_table)
        refuse_for_topics(field.option.name, field.member.get(given) != field.member.get({}));
    }
    refuse_for_topics("missing", data.missing && !stored_.spec.has_formula());
    if (data.missing == Missing::drop)
      refuse_option("missing", "drop would part the documents from their rows. Use impute.");
    refuse_for_topics("memory", data.memory.has_value());
    refuse_for_topics("smoothing", has_smoothing);
  }

  [[nodiscard]] std::string text_column(const Data& data) const {
    return data.is_in_lines ? "" : data.text.value_or(stored_.spec.ctm.text.column);
  }

  [[nodiscard]] CorpusInput input_of(const Data& data, const std::optional<std::string>& id = {},
                                     bool keeps_blank_rows = false) const {
    require_fitted();
    validate(data, false);
    if (!data.metadata.empty() && !stored_.spec.has_formula() && !id)
      refuse_option("metadata", "applies only to a model with --formula, or with --id.");
    if (data.metadata.empty()) require_effect(data.reading, data.files);
    return {data.files, data.metadata,     data.reading, data.missing.value_or(stored_.spec.data.missing),
            data.view,  text_column(data), id,           keeps_blank_rows};
  }

  Corpus read(Context& context, const CorpusInput& input, Strings& warnings) const {
    Schema schema = stored_.schema;
    Record structure = stored_.structure;
    return read_documents(context.cluster, stored_.spec, input, schema, structure, warnings);
  }

  TopicModel model_;
};

}  // namespace

std::unique_ptr<FittedModel> make_fitted_topic_model(StoredModel stored, Provenance provenance) {
  return std::make_unique<FittedTopicModel>(std::move(stored), std::move(provenance));
}

}  // namespace lgm::services
