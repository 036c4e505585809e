#include "data/corpus/document_stream.hpp"

#include "core/bytes.hpp"
#include "data/corpus/corpus_scan.hpp"
#include "data/corpus/tokenizer.hpp"

namespace lgm {
namespace {

/// Reads segments of counts again. It keeps the latest, in which the next range is likely to start.
class CountReader {
 public:
  CountReader(Strings paths, std::string encoding, Index vocabulary, std::vector<CorpusSegment> segments)
      : paths_(std::move(paths)),
        encoding_(std::move(encoding)),
        vocabulary_(vocabulary),
        segments_(std::move(segments)) {}

  std::vector<Triple> read(Index first, Index count) {
    std::vector<Triple> found;
    for (const CorpusSegment& segment : segments_) {
      if (segment.end_document <= first || segment.first_document >= first + count) continue;
      hold(segment);
      for (Triple triple : held_) {
        triple.document += static_cast<std::int32_t>(segment.origin);
        if (first <= triple.document && triple.document < first + count) found.push_back(triple);
      }
    }
    return found;
  }

 private:
  void hold(const CorpusSegment& segment) {
    if (held_segment_ == &segment) return;
    if (held_segment_ == nullptr || held_segment_->file != segment.file)
      file_.emplace(paths_[segment.file], encoding_, vocabulary_);
    held_.clear();
    const CorpusFile& file = file_.value();
    file.each_segment({.from = segment.offset, .to = segment.offset + segment.bytes, .first_line = segment.first_line},
                      [&](const Segment& text) { file.parse(text, held_); });
    if (std::ssize(held_) != segment.triples) refuse("{} has changed while it was being read.", file.path());
    held_segment_ = &segment;
  }

  Strings paths_;
  std::string encoding_;
  Index vocabulary_;
  std::vector<CorpusSegment> segments_;
  std::optional<CorpusFile> file_;
  const CorpusSegment* held_segment_ = nullptr;
  std::vector<Triple> held_;
};

/// Counts the words of a vocabulary in texts.
class WordCounter {
 public:
  explicit WordCounter(const TextRules& rules) : rules_(rules), numbers_(numbers_of_words(rules)) {}

  /// As Tokenizer::add.
  bool add(std::string_view text, Index document, std::vector<Triple>& triples) {
    constexpr std::size_t kMostRemembered = 1 << 19;  // A tokeniser keeps every word that it has met.
    if (!tokenizer_ || final_numbers_.size() > kMostRemembered) {
      tokenizer_.emplace(rules_.stop_words, rules_.stemmer, rules_.version);
      final_numbers_.clear();
    }
    Tokenizer& tokenizer = tokenizer_.value();
    found_.clear();
    if (!tokenizer.add(text, static_cast<std::int32_t>(document), found_)) return false;
    while (final_numbers_.size() < tokenizer.words().size())
      final_numbers_.push_back(numbers_.find(tokenizer.words()[final_numbers_.size()]));
    for (Triple triple : found_) {
      triple.word = final_numbers_[triple.word];
      if (triple.word == NameIndex::kAbsent) unlisted_tokens += triple.count;
      if (triple.word != NameIndex::kAbsent) triples.push_back(triple);
    }
    return true;
  }

  Index unlisted_tokens = 0;

 private:
  TextRules rules_;
  NameIndex numbers_;
  std::optional<Tokenizer> tokenizer_;
  std::vector<std::int32_t> final_numbers_;  ///< For each word of the tokeniser.
  std::vector<Triple> found_;
};

}  // namespace

DocumentStream stream_counts(Cluster& cluster, const Strings& paths, const std::string& encoding, Index vocabulary,
                             const TripleVisitor& visit) {
  constexpr double kTriplesInLongFetch = 4e6;
  const CorpusScan scan = scan_corpus(cluster, paths, encoding, vocabulary,
                                      [&](const std::vector<Triple>& triples, Index /*file*/) { visit(triples); });
  std::string own;
  for (const CorpusSegment& segment : scan.segments) put(own, segment);
  std::vector<CorpusSegment> all;
  for (const std::string& message : cluster.gather_all(own)) {
    for (std::string_view bytes = message; !bytes.empty();) all.push_back(take<CorpusSegment>(bytes));
  }
  std::ranges::sort(all, {}, [](const CorpusSegment& segment) { return std::pair(segment.file, segment.offset); });
  DocumentStream stream{scan.documents};
  const auto overlap = [](const CorpusSegment& a, const CorpusSegment& b) {
    return b.first_document + 1 < a.end_document;
  };
  if (std::ranges::adjacent_find(all, overlap) != all.end()) {
    double triples = 0;
    for (const CorpusSegment& segment : all) triples += static_cast<double>(segment.triples);
    stream.least_fetch = 1 + static_cast<Index>(static_cast<double>(scan.documents) * kTriplesInLongFetch / triples);
  }
  stream.fetch = [reader = std::make_shared<CountReader>(paths, encoding, vocabulary, std::move(all))](
                     Index first, Index count) { return corpus_of_range(first, count, reader->read(first, count)); };
  return stream;
}

DocumentStream stream_raw_text(Cluster& cluster, const TextSource& source, const TextRules& rules,
                               const TripleVisitor& visit) {
  const auto counter = std::make_shared<WordCounter>(rules);
  std::vector<Triple> triples;
  const TextRows rows = each_text(cluster, source, [&](std::string_view text, const Place& place) {
    triples.clear();
    if (!counter->add(text, 0, triples)) refuse_encoding(source, source.paths, place);
    visit(triples);
  });
  require_documents(source, rows.total());
  DocumentStream stream{.documents = rows.total(), .unlisted_tokens = counter->unlisted_tokens};
  cluster.sum(std::span(&stream.unlisted_tokens, 1));
  stream.fetch = [counter, texts = texts_again(source, rows.all), name = source.paths[0]](Index first, Index count) {
    std::vector<Triple> found;
    for (Index document = first; const std::string& text : texts(first, count)) {
      if (!counter->add(text, document++, found)) refuse("{} has changed while it was being read.", name);
    }
    return corpus_of_range(first, count, std::move(found));
  };
  return stream;
}

void add_ids(Cluster& cluster, const TextSource& source, DocumentStream& stream) {
  const TextRows rows = each_text(cluster, source, [](std::string_view /*id*/, const Place& /*place*/) {});
  require_row_for_each(cluster, stream.documents, rows.total(), source.paths[0]);
  stream.fetch = [fetch = std::move(stream.fetch), ids = texts_again(source, rows.all)](Index first, Index count) {
    Corpus corpus = fetch(first, count);
    corpus.ids = ids(first, count);
    return corpus;
  };
}

}  // namespace lgm
