#include "cli/topic_commands.hpp"

#include <nlohmann/json.hpp>

#include "cli/console.hpp"
#include "cli/reading_options.hpp"
#include "core/error.hpp"
#include "data/csv_writer.hpp"
#include "data/files.hpp"
#include "model/ctm/one_document.hpp"
#include "model/ctm/set_up.hpp"
#include "model/ctm/simulation.hpp"
#include "risk/topic_predictions.hpp"
#include "store/prediction_file.hpp"

namespace lgm::cli {
namespace {

Corpus corpus_of(Cluster& cluster, const Arguments& arguments, const Fitted& fitted) {
  Input input;
  cluster.together([&] {
    arguments.allow_only({"data", "out", "encoding", "threads", "json"}, "a topic model");
    std::ignore = threads_of(arguments);
    input = input_of(arguments, fitted.options);
  });
  if (cluster.is_root()) std::ranges::for_each(warn_of_repeats(input.paths), print_warning);
  return load_corpus(cluster, input.paths, input.reading.encoding, word_limit(fitted.structure));
}

Strings warn_of_left_out(const TokenCounts& counts) {
  if (counts.left_out == 0) return {};
  return {fmt::format("{} tokens are of words that training never saw, and are left out.", counts.left_out)};
}

nlohmann::json rows_of(const Matrix& matrix) {
  nlohmann::json rows;
  for (const auto& row : matrix.rowwise()) rows.push_back(std::vector<double>(row.begin(), row.end()));
  return rows;
}

}  // namespace

Output predict_corpus(Cluster& cluster, const Arguments& arguments, const Fitted& fitted, const OutputPath& out) {
  const Corpus corpus = corpus_of(cluster, arguments, fitted);
  const TopicModel model = TopicModel::load(fitted.structure);
  Predictions found = predict_topics(model, fitted.options, corpus, threads_of(arguments));
  write_predictions(cluster, {out, corpus.documents(), found.names}, 1,
                    [&](Index /*round*/) { return PredictedRows{std::move(found.values)}; });
  return {found.names, corpus.documents(), warn_of_left_out(count_tokens(cluster, model, corpus))};
}

Report score_corpus(Cluster& cluster, const Arguments& arguments, const Fitted& fitted) {
  const Corpus corpus = corpus_of(cluster, arguments, fitted);
  const TopicModel model = TopicModel::load(fitted.structure);
  const int threads = threads_of(arguments);
  const bool has_one_q = fitted.point.size() > 0;
  TokenCounts counts = count_tokens(cluster, model, corpus);
  if (has_one_q) counts.hidden += std::exchange(counts.observed, 0);
  cluster.together([&] {
    if (counts.hidden == 0) refuse("{}: there is no word to score.", arguments["data"].text());
  });
  Report report{.counts = {{"rows", has_one_q ? corpus.tokens : corpus.documents()},
                           {"held_out_tokens", counts.hidden},
                           {"observed_tokens", counts.observed},
                           {"dropped_tokens", counts.left_out}},
                .warnings = warn_of_left_out(counts)};
  Scores& scores = report.scores;
  if (has_one_q) {
    const OneDocument document(model, fitted.options);
    const Shard rows = words_as_rows(cluster, corpus);
    const Pass pass = document.begin({{.wants = {.risks = true}}, fitted.point});
    scores.risks = pass.finish(sum_over(cluster, rows, rows.own_blocks(), threads, pass.summation).values).risks;
    scores.perplexity = std::exp(scores.risks.bayes);
    return report;
  }
  const TopicLoss loss = topic_loss_named(fitted.options.objective);
  scores.risks = completion_risks(cluster, model, fitted.options, loss, corpus, threads);
  // Perplexity is that of the model's own posterior, whatever the run's objective.
  Options plain = fitted.options;
  plain.eta = 1;
  const bool is_posterior = loss == TopicLoss::collapsed && fitted.options.eta == 1;
  scores.perplexity = std::exp(
      (is_posterior ? scores.risks : completion_risks(cluster, model, plain, TopicLoss::collapsed, corpus, threads))
          .bayes);
  return report;
}

std::string simulate_corpus(Cluster& cluster, const Arguments& arguments, const OutputPath& out, Index first,
                            Index count) {
  std::unique_ptr<CorpusSimulation> simulation;
  Blocks blocks{count};
  const auto whole = [&](const std::string& name, Index least, Index most, Index usual) {
    return arguments.has(name) ? arguments[name].whole(least, most) : usual;
  };
  cluster.together([&] {
    arguments.allow_only({"model", "rows", "first-row", "out", "truth", "seed", "json", "topics", "words", "length"},
                         "a topic model");
    const Index length = whole("length", 1, 10'000'000, 100);
    blocks.block_rows = 1 + 500'000 / length;
    simulation = std::make_unique<CorpusSimulation>(whole("topics", 2, TopicModel::kMostTopics, 10),
                                                    whole("words", 2, 1'000'000, 1000), length,
                                                    whole("seed", 0, Index{1} << 53, 0));
  });
  write_csv(cluster, out, {}, (blocks.count() - 1) / cluster.size() + 1, [&](Index round) {
    const Index block = round * cluster.size() + cluster.rank();
    return simulation->documents(first + blocks.first_row(block), blocks.rows_in(block));
  });
  const TopicModel& truth = simulation->truth();
  return nlohmann::ordered_json{{"model", "ctm"},
                                {"seed", whole("seed", 0, Index{1} << 53, 0)},
                                {"prior_mean", rows_of(truth.prior_mean.transpose())[0]},
                                {"prior_covariance", rows_of(truth.prior_covariance)},
                                {"topic_correlations", rows_of(truth.correlations())},
                                {"topics", rows_of(truth.topics)}}
      .dump();
}

}  // namespace lgm::cli
