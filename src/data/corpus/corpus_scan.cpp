#include "data/corpus/corpus_scan.hpp"

#include "data/row_map.hpp"
#include "data/shares.hpp"

namespace lgm {

CorpusScan scan_corpus(Cluster& cluster, const Strings& paths, const std::string& encoding, Index vocabulary,
                       const std::function<void(const std::vector<Triple>&, Index file)>& visit) {
  CorpusScan found;
  const auto open = [&](const Share& share) { return CorpusFile(paths[share.file], encoding, vocabulary); };
  std::vector<Extent> extents;
  std::vector<Extent> counted_from;                      // For each segment, the extent whose first document is its 0.
  std::vector<std::uint64_t> tallies(2 * paths.size());  // Each file's entries: as read, and as declared plus 1.
  double declared = 0;
  const auto read = [&](const Share& share) {
    const CorpusFile file = open(share);
    if (file.sizes() && share.turn == 0) {
      extents.push_back({share.file, 0, 0, file.sizes()->documents});
      tallies[2 * share.file + 1] = file.sizes()->entries + 1;
      declared = std::max(declared, static_cast<double>(file.sizes()->words));
    }
    std::vector<Triple> triples;
    file.each_segment(share, [&](const Segment& segment) {
      heed_stop();
      triples.clear();
      const Extent extent{share.file, file.sizes() ? 0 : segment.start.offset, 0, file.parse(segment, triples)};
      if (!file.sizes()) extents.push_back(extent);
      if (triples.empty()) return;
      const auto [least, most] = std::ranges::minmax(triples, {}, &Triple::document);
      found.segments.push_back({share.file, segment.start.offset, std::ssize(segment.text), segment.start.line,
                                std::ssize(triples), 0, least.document, most.document + 1});
      counted_from.push_back(extent);
      tallies[2 * share.file] += triples.size();
      visit(triples, share.file);
    });
  };
  each_share(
      cluster, paths, [&](const Share& share) { return open(share).survey(share); }, read);
  cluster.sum(tallies);
  cluster.maximum(std::span(&declared, 1));
  found.declared_vocabulary = static_cast<Index>(declared);
  const std::vector<Extent> all = number_rows(cluster, extents);
  found.documents = all.empty() ? 0 : all.back().first_row + all.back().rows_kept;
  cluster.together([&] {
    for (std::size_t file = 0; file < paths.size(); ++file) {
      if (tallies[2 * file + 1] == 0 || tallies[2 * file] + 1 == tallies[2 * file + 1]) continue;
      refuse("{}: the header promises {} entries, but there are {}.", paths[file], tallies[2 * file + 1] - 1,
             tallies[2 * file]);
    }
    if (found.documents == 0 || found.documents > kMostDocuments) {
      refuse("{}: there are {} documents, but a corpus has 1 to {}.", paths[0], found.documents, kMostDocuments);
    }
  });
  for (std::size_t k = 0; k < found.segments.size(); ++k) {
    CorpusSegment& segment = found.segments[k];
    segment.origin = std::ranges::lower_bound(all, counted_from[k].position(), {}, &Extent::position)->first_row;
    segment.first_document += segment.origin;
    segment.end_document += segment.origin;
  }
  return found;
}

}  // namespace lgm
