#include "model/ctm/set_up.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

#include "core/error.hpp"
#include "data/corpus/corpus_file.hpp"
#include "data/formats/number_grid.hpp"

namespace lgm {
namespace {

constexpr Index kDefaultTopics = 20;

Matrix read_topics(const Options& options) {
  const std::string& path = options.topics_init;
  const Matrix weights = read_number_grid(path, 0);
  if (weights.rows() < 2 || weights.rows() > TopicModel::kMostTopics ||
      (options.topics > 0 && weights.rows() != options.topics)) {
    refuse("{} has {} rows, but needs one for each of {} topics.", path, weights.rows(),
           options.topics > 0 ? fmt::to_string(options.topics) : fmt::format("2 to {}", TopicModel::kMostTopics));
  }
  Index empty = 0;
  if (weights.rowwise().sum().minCoeff(&empty) == 0) refuse("{}: topic {} gives no word any weight.", path, empty + 1);
  return normalised(weights);
}

void read_prior(const Options& options, TopicModel& model) {
  const Index logits = model.logits();
  if (!options.prior_mean.empty()) {
    model.prior_mean = read_number_grid(options.prior_mean).reshaped();
    if (model.prior_mean.size() != logits) {
      refuse("{} has {} numbers, but {} topics have {} logits: the last one's is 0.", options.prior_mean,
             model.prior_mean.size(), model.size(), logits);
    }
  }
  if (options.prior_covariance.empty()) return;
  const Matrix given = read_number_grid(options.prior_covariance);
  const bool is_symmetric = given.rows() == logits && given.cols() == logits && given.isApprox(given.transpose(), 1e-6);
  if (is_symmetric) model.prior_covariance = (given + given.transpose()) / 2;
  if (!is_symmetric || !Gaussian::from(model.prior_mean, model.prior_covariance)) {
    refuse("{0} needs to be a symmetric, positive definite matrix of {1} x {1}.", options.prior_covariance, logits);
  }
}

}  // namespace

Record read_topic_files(Options& options) {
  TopicModel model = TopicModel::with_topics(options.topics_init.empty()
                                                 ? Matrix(options.topics > 0 ? options.topics : kDefaultTopics, 0)
                                                 : read_topics(options));
  options.topics = model.size();
  read_prior(options, model);
  const Strings words = options.vocab.empty() ? Strings() : read_vocabulary(options.vocab, options.reading.encoding);
  if (!words.empty() && model.topics.cols() > 0 && model.topics.cols() != std::ssize(words)) {
    refuse("{} has {} columns, but {} has {} words.", options.topics_init, model.topics.cols(), options.vocab,
           words.size());
  }
  Record structure;
  model.save(structure);
  structure.set("vocabulary", fmt::to_string(fmt::join(words, "\n")));
  return structure.set("word_limit", std::max(std::ssize(words), model.topics.cols()));
}

Index word_limit(const Record& structure) { return structure.integer("word_limit"); }

Strings word_names(const Record& structure) {
  Strings names;
  std::istringstream lines(structure.text("vocabulary"));
  for (std::string word; std::getline(lines, word);) names.push_back(word);
  for (Index word = std::ssize(names); word < structure.matrix("topics").cols(); ++word)
    names.push_back(std::to_string(word + structure.integer("first_word")));
  return names;
}

void meet_corpus(Cluster& cluster, const Options& options, const Corpus& corpus, Record& structure) {
  TopicModel model = TopicModel::load(structure);
  const Index words = std::max(model.topics.cols(), corpus.vocabulary);
  const bool is_new = model.topics.cols() == 0;
  std::vector<std::uint64_t> counts(words);
  for (const auto& [word, count] : corpus.entries) counts[word] += count;
  cluster.sum(counts);
  Index left_out = 0;
  cluster.together([&] {
    // The topics, their counts on the root and in each thread, and the documents' q.
    const Index doubles = 10 * model.size() * words + model.size() * (model.size() + 1) / 2 * corpus.shard.local_rows();
    memory_budget().require(sizeof(double) * static_cast<double>(doubles),
                            fmt::format("a model of {} topics and {} words, with {} documents on the rank,",
                                        model.size(), words, corpus.shard.local_rows()),
                            "Use fewer topics, or more machines.");
    model.topics.conservativeResizeLike(Matrix::Zero(model.size(), words));
    for (Index word = 0; word < words; ++word) {
      if (counts[word] == 0) continue;
      if (!options.holds("topics"))
        model.topics.col(word).array() += 1e-3 * static_cast<double>(counts[word]) / static_cast<double>(corpus.tokens);
      if (!model.knows(word)) left_out += static_cast<Index>(counts[word]);
      if (options.objective == "elbo" && model.knows(word) && model.topics.col(word).minCoeff() == 0) {
        refuse(
            "--objective elbo is infinite where a topic gives a word of the data no weight, as in column {} of the "
            "topics.",
            word + 1);
      }
    }
    if (left_out == corpus.tokens) refuse("{}: there is no word to learn from.", options.data[0]);
  });
  if (!options.holds("topics")) model.topics = normalised(model.topics);
  model.save(structure);
  if (is_new && corpus.declares_vocabulary) structure.set("word_limit", words);
  structure.set("first_word", corpus.first_word)
      .set("documents", corpus.documents())
      .set("empty_documents", corpus.empty_documents);
  structure.set("tokens", corpus.tokens - left_out).set("tokens_left_out", left_out);
}

bool shares_one_q(const Options& options, Index documents) {
  return documents == 1 && options.holds("topics") && options.holds("prior") && options.objective != "mean-field";
}

}  // namespace lgm
