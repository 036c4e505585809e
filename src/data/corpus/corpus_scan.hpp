// The first reading of a corpus of counts, which checks every line and numbers the documents.
#pragma once

#include "cluster/cluster.hpp"
#include "data/corpus/corpus_file.hpp"

namespace lgm {

/// Where some triples lie in a file, so that they can be read again.
struct CorpusSegment {
  Index file;
  Index offset;
  Index bytes;
  Index first_line;
  Index triples;
  Index origin;  ///< What turns the numbers of its documents, as they are parsed, into global ones.
  // The range of those global numbers.
  Index first_document;
  Index end_document;
};

struct CorpusScan {
  std::vector<CorpusSegment> segments;  ///< Those that this rank read and that have a triple, in that order.
  Index documents = 0;
  Index declared_vocabulary = 0;
};

/// Collective. Each rank reads its share of the files, and visits the triples of each segment as they are parsed.
CorpusScan scan_corpus(Cluster& cluster, const Strings& paths, const std::string& encoding, Index vocabulary,
                       const std::function<void(const std::vector<Triple>&, Index file)>& visit);

}  // namespace lgm
