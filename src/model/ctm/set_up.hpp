// What a topic run's `structure` holds besides the TopicModel, and how it starts.
#pragma once

#include "core/spec.hpp"
#include "data/corpus/corpus.hpp"
#include "model/ctm/topic_model.hpp"

namespace lgm {

/// Reads --vocab, --topics-init, --prior-mean and --prior-covariance into a structure, and sets `spec.ctm.topics`.
/// Without --topics-init its topics have no words yet.
Record read_topic_files(Spec& spec);

/// The size of the vocabulary to which a corpus must keep; 0 if it was only the highest word seen.
Index word_limit(const Record& structure);
/// The words, or their numbers in the files if there is no --vocab.
Strings word_names(const Record& structure);

/// Collective. Records the corpus's sizes in `structure`. If the topics are learned, it gives each a little weight on
/// every word of the corpus. Refuses a corpus that the model cannot fit.
void adapt_to_corpus(Cluster& cluster, const Spec& spec, const Corpus& corpus, Record& structure);

/// Whether the run is the paper's experiment, with one q for all the words.
bool shares_one_q(const Spec& spec, Index documents);

}  // namespace lgm
