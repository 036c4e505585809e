// What helps a person to read the topics.
#pragma once

#include "data/corpus/corpus.hpp"
#include "model/ctm/topic_model.hpp"

namespace lgm {

inline constexpr Index kTopWords = 10;

/// The columns of the `count` largest values in each row, from the largest down.
std::vector<std::vector<Index>> largest_in_rows(const Matrix& values, Index count);

/// FREX, after Bischof and Airoldi (2012): the harmonic mean of a word's rank by its exclusivity to a topic and
/// of its rank by its probability there. Ranks are shares of the vocabulary.
Matrix frex_scores(const Matrix& topics);

/// As in R's stm: the sum of the top words' FREX, with a weight of 0.7 on their exclusivity.
Vector exclusivity_of(const Matrix& topics);

/// Collective. The mean over the pairs of each topic's top words of their normalised pointwise mutual information, by
/// the documents that they share. A pair that shares none has -1.
Vector coherence_of(Cluster& cluster, const Corpus& corpus, const Matrix& topics);

/// A document that is mostly about one topic.
struct Exemplar {
  Index document;  ///< It counts from 1.
  double share;
  // A run file has neither of these two.
  std::string id;
  std::string excerpt;
};
using Exemplars = std::vector<std::vector<Exemplar>>;

/// Collective. For each topic, the three documents whose mean logits give it the largest share, as JSON.
std::string find_exemplars(Cluster& cluster, const Corpus& corpus, const Matrix& means);
/// Collective. The same JSON on the root, with the ids and the excerpts that the training corpus has.
std::string with_texts(Cluster& cluster, const Corpus& corpus, Exemplars all);
Exemplars exemplars_from(const std::string& json);

}  // namespace lgm
