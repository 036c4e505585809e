// Documents as raw text. Each rank tokenises what it reads, and the ranks then agree on the vocabulary.
#pragma once

#include "data/corpus/corpus.hpp"
#include "data/corpus/texts.hpp"

namespace lgm {

/// All that turns a text into counts, which a run keeps.
struct TextRules {
  Strings stop_words;
  std::string stemmer;
  Strings vocabulary;
  Index version;  ///< Of the Tokenizer's rules.
};

/// The number of each word of the vocabulary, by the spelling that a Tokenizer gives it.
NameIndex numbers_of_words(const TextRules& rules);

/// For a text that a Tokenizer rejects. `names` are those of the files or the tables.
[[noreturn]] void refuse_encoding(const TextSource& source, const Strings& names, const Place& place);
/// Refuses too few or too many texts for a corpus.
void require_documents(const TextSource& source, Index count);

/// Collective. Without a vocabulary, `rules` gains the words that `pruning` keeps, in the order of their bytes. The
/// corpus has the start of each text as its excerpt.
Corpus load_raw_text(Cluster& cluster, const TextSource& source, const TextSpec& pruning, TextRules& rules);

/// Collective. The texts of this rank's documents, from a source with a row for each document.
Strings load_ids(Cluster& cluster, const TextSource& source, const Corpus& corpus);

/// Collective. Refuses a table that has not one row for each document.
void require_row_for_each(Cluster& cluster, Index documents, Index rows, const std::string& name);

}  // namespace lgm
