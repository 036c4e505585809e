#include "model/ctm/set_up.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/error.hpp"
#include "data/corpus/corpus_file.hpp"
#include "data/formats/number_grid.hpp"
#include "model/ctm/spare_topics.hpp"

namespace lgm {
namespace {

constexpr Index kDefaultTopics = 20;

Matrix read_topics(const Spec& spec) {
  const std::string& path = spec.ctm.topics_init;
  const Matrix weights = read_number_grid(path, 0);
  if (weights.rows() < 2 || weights.rows() > TopicModel::kMostTopics ||
      weights.rows() != spec.ctm.topics.value_or(weights.rows())) {
    refuse("{} has {} rows, but needs one for each of {} topics.", path, weights.rows(),
           spec.ctm.topics ? fmt::to_string(*spec.ctm.topics) : fmt::format("2 to {}", TopicModel::kMostTopics));
  }
  Index empty = 0;
  if (weights.rowwise().sum().minCoeff(&empty) == 0) refuse("{}: topic {} gives no word any weight.", path, empty + 1);
  return normalised(weights);
}

void read_prior(const Spec& spec, TopicModel& model) {
  const Index logits = model.logits();
  if (!spec.ctm.prior_mean.empty()) {
    model.prior_mean = read_number_grid(spec.ctm.prior_mean).reshaped();
    if (model.prior_mean.size() != logits) {
      refuse("{} has {} numbers, but {} topics have {} logits: the last one's is 0.", spec.ctm.prior_mean,
             model.prior_mean.size(), model.size(), logits);
    }
  }
  if (spec.ctm.prior_covariance.empty()) return;
  const Matrix given = read_number_grid(spec.ctm.prior_covariance);
  const bool is_symmetric = given.rows() == logits && given.cols() == logits && given.isApprox(given.transpose(), 1e-6);
  if (is_symmetric) model.prior_covariance = (given + given.transpose()) / 2;
  if (!is_symmetric || !Gaussian::from(model.prior_mean, model.prior_covariance)) {
    refuse("{0} needs to be a symmetric, positive definite matrix of {1} x {1}.", spec.ctm.prior_covariance, logits);
  }
}

}  // namespace

Record read_topic_files(Spec& spec) {
  TopicModel model = TopicModel::with_topics(
      spec.ctm.topics_init.empty() ? Matrix(spec.ctm.topics.value_or(kDefaultTopics), 0) : read_topics(spec));
  spec.ctm.topics = model.size();
  read_prior(spec, model);
  const Strings words =
      spec.ctm.vocab.empty() ? Strings() : read_vocabulary(spec.ctm.vocab, spec.data.reading.encoding);
  if (!words.empty() && model.topics.cols() > 0 && model.topics.cols() != std::ssize(words)) {
    refuse("{} has {} columns, but {} has {} words.", spec.ctm.topics_init, model.topics.cols(), spec.ctm.vocab,
           words.size());
  }
  Record structure;
  model.save(structure);
  structure.set("vocabulary", fmt::to_string(fmt::join(words, "\n")));
  return structure.set("word_limit", std::max(std::ssize(words), model.topics.cols()));
}

Index word_limit(const Record& structure) { return structure.integer("word_limit"); }

Strings word_names(const Record& structure) {
  Strings names = lines_of(structure.text("vocabulary"));
  for (Index word = std::ssize(names); word < structure.matrix("topics").cols(); ++word)
    names.push_back(std::to_string(word + structure.integer("first_word")));
  return names;
}

void adapt_to_corpus(Cluster& cluster, const Spec& spec, const Corpus& corpus, Record& structure) {
  TopicModel model = TopicModel::load(structure);
  const Index words = std::max(model.topics.cols(), corpus.vocabulary);
  const bool is_new = model.topics.cols() == 0;
  std::vector<std::uint64_t> counts(words);
  for (const auto& [word, count] : corpus.entries) counts[word] += count;
  cluster.sum(counts);
  Index left_out = 0;
  cluster.together([&] {
    // The topics, their counts on the root and in each thread, and the documents' q.
    const Index doubles =
        10 * with_spare_topics(model.size()) * words +
        (spec.has_compact_documents() ? 4 * model.size() : triangle_size(model.size() + 2)) * corpus.shard.local_rows();
    memory_budget().require(sizeof(double) * static_cast<double>(doubles),
                            fmt::format("a model of {} topics and {} words, with {} documents on the rank,",
                                        model.size(), words, corpus.shard.local_rows()),
                            "Use fewer topics, or more machines.");
    model.topics.conservativeResizeLike(Matrix::Zero(model.size(), words));
    for (Index word = 0; word < words; ++word) {
      if (counts[word] == 0) continue;
      if (!spec.is_fixed(Fixed::topics))
        model.topics.col(word).array() += 1e-3 * static_cast<double>(counts[word]) / static_cast<double>(corpus.tokens);
      if (!model.knows(word)) left_out += static_cast<Index>(counts[word]);
      if (spec.objective.kind == Objective::elbo && model.knows(word) && model.topics.col(word).minCoeff() == 0) {
        refuse_option("objective",
                      "elbo is infinite where a topic gives a word of the data no weight, as in column {} of the "
                      "topics.",
                      word + 1);
      }
    }
    if (left_out == corpus.tokens) refuse("{}: there is no word to learn from.", spec.data.name());
  });
  if (!spec.is_fixed(Fixed::topics)) model.topics = normalised(model.topics);
  model.save(structure);
  if (is_new && corpus.declares_vocabulary) structure.set("word_limit", words);
  structure.set("first_word", corpus.first_word)
      .set("documents", corpus.documents())
      .set("empty_documents", corpus.empty_documents);
  structure.set("tokens", corpus.tokens - left_out).set("tokens_left_out", left_out);
}

bool shares_one_q(const Spec& spec, Index documents) {
  return documents == 1 && !spec.has_formula() && spec.is_fixed(Fixed::topics) && spec.is_fixed(Fixed::prior) &&
         spec.objective.kind != Objective::mean_field;
}

}  // namespace lgm
