// Documents as raw text. Each rank tokenises what it reads, and the ranks then agree on the vocabulary.
#pragma once

#include "data/corpus/corpus.hpp"

namespace lgm {

/// Files or a table in memory, from which one text is read for each row.
struct TextSource {
  Strings paths;
  Reading reading;
  DataView view;
  std::optional<std::string> column;  ///< Without it, each line of the files is a text.
  std::string option;                 ///< The option that names the column, for messages.
  bool keeps_blank_rows = false;      ///< As in Cells.
};

/// All that turns a text into counts, which a run keeps.
struct TextRules {
  Strings stop_words;
  std::string stemmer;
  Strings vocabulary;
  Index version;  ///< Of the Tokenizer's rules.
};

/// Collective. Without a vocabulary, `rules` gains the words that `pruning` keeps, in the order of their bytes. The
/// corpus has the start of each text as its excerpt.
Corpus load_raw_text(Cluster& cluster, const TextSource& source, const TextSpec& pruning, TextRules& rules);

/// Collective. The texts of this rank's documents, from a source with a row for each document.
Strings load_ids(Cluster& cluster, const TextSource& source, const Corpus& corpus);

/// Collective. Refuses a table that has not one row for each document.
void require_row_for_each(Cluster& cluster, const Corpus& corpus, Index rows, const std::string& name);

}  // namespace lgm
