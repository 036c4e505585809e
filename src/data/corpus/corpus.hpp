#pragma once

#include "cluster/cluster.hpp"
#include "core/matrix.hpp"
#include "data/corpus/corpus_file.hpp"
#include "data/split.hpp"
#include "data/views.hpp"

namespace lgm {

/// A word of a document, and how often it occurs there.
struct Entry {
  std::int32_t word;
  std::int32_t count;
};
/// A document's entries, sorted by word.
using Words = std::span<const Entry>;

inline double tokens_in(Words words) {
  double total = 0;
  for (const Entry& entry : words) total += entry.count;
  return total;
}

/// One rank's documents. They are the rows of `shard`, which has no columns; local ones count from 0.
struct Corpus {
  Shard shard;
  std::vector<Entry> entries;
  std::vector<Index> starts;        ///< Where each document starts in `entries`, and then the end.
  std::vector<Index> first_tokens;  ///< The global number of each document's first token, and then the end.
                                    // These three have an entry for each document, or else none.
  Matrix covariates = {};           ///< A column is a document's row of the model matrix.
  Strings ids = {};
  Strings excerpts = {};

  // The rest describes the whole corpus, not only this rank's part.
  Index vocabulary = 0;
  Index tokens = 0;
  Index empty_documents = 0;
  Index first_word = 0;              ///< The number by which the files call the first word.
  bool declares_vocabulary = false;  ///< Otherwise it ends at the highest word.

  Index unlisted_tokens = 0;  ///< Those of raw text that are not in the vocabulary.
  double usual_length = 0;    ///< About the geometric mean of the tokens of the documents that have any.

  [[nodiscard]] Index documents() const { return shard.blocks.rows; }
  [[nodiscard]] Words words(Index local) const {
    return std::span(entries).subspan(starts[local], starts[local + 1] - starts[local]);
  }
};

/// Collective. Reads UCI bag-of-words, LDA-C or Matrix Market files as one corpus, and gives each rank a run of
/// documents that costs about as much as any other. Unless `vocabulary` is 0, it refuses a word beyond it.
/// A `view` of documents takes the place of the files.
Corpus load_corpus(Cluster& cluster, const Strings& paths, const std::string& encoding, Index vocabulary,
                   const DataView& view = {});

/// Collective. Distributes the documents over the ranks. On entry, `corpus` holds only the facts about the vocabulary.
Corpus dealt_out(Cluster& cluster, Index documents, std::vector<Triple> triples, Corpus corpus);

/// The documents first ... first + count - 1, which the triples have. It tells nothing of the rest of their corpus.
Corpus corpus_of_range(Index first, Index count, std::vector<Triple> triples);

/// Collective. Gives each rank the values of its own documents. `documents` are the ascending numbers of `values`.
Strings send_to_documents(Cluster& cluster, const Corpus& corpus, const std::vector<Index>& documents,
                          const Strings& values);
/// The same for the columns of a matrix.
Matrix send_to_documents(Cluster& cluster, const Corpus& corpus, const std::vector<Index>& documents,
                         const Matrix& values);

/// The lines of a text.
Strings lines_of(const std::string& text);

/// Collective. Some of the documents, as a corpus of their own with the same vocabulary.
Corpus part_of(Cluster& cluster, const Corpus& corpus, const Split& split);

/// Collective. A hash of every entry and its place, whatever the sharding or the format.
std::uint64_t fingerprint(Cluster& cluster, const Corpus& corpus);

/// For document completion: token t of the corpus is hidden if the top bit of SplitMix64(t) is set.
struct Halves {
  std::vector<Entry> observed;
  std::vector<Entry> hidden;

  void split(const Corpus& corpus, Index local);
};

}  // namespace lgm
