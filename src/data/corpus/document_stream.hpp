// Documents that stay in their files. A first reading checks and counts them, and any rank can then read any range of
// them again. Ranges are quickest to read in ascending order.
#pragma once

#include "data/corpus/raw_text.hpp"

namespace lgm {

struct DocumentStream {
  Index documents = 0;
  /// The documents first ... first + count - 1, as the local ones of a Corpus. It does not communicate.
  std::function<Corpus(Index first, Index count)> fetch;
  /// If a file's entries are not in the order of the documents, every fetch reads all of it. So many documents make
  /// that worth while.
  Index least_fetch = 1;
  Index unlisted_tokens = 0;  ///< As in Corpus.
};

/// Sees the entries of this rank's share in the first reading. Their documents are not numbered yet.
using TripleVisitor = std::function<void(const std::vector<Triple>&)>;

/// Collective. For the files of `load_corpus`.
DocumentStream stream_counts(Cluster& cluster, const Strings& paths, const std::string& encoding, Index vocabulary,
                             const TripleVisitor& visit);

/// Collective. For the files of `load_raw_text`, under rules that have their vocabulary.
DocumentStream stream_raw_text(Cluster& cluster, const TextSource& source, const TextRules& rules,
                               const TripleVisitor& visit);

/// Collective. Gives the documents their ids, from files with a row for each.
void add_ids(Cluster& cluster, const TextSource& source, DocumentStream& stream);

}  // namespace lgm
