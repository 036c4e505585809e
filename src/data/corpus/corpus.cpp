#include "data/corpus/corpus.hpp"

#include <bit>
#include <cstring>
#include <numeric>
#include <sstream>

#include "core/bytes.hpp"
#include "core/random.hpp"
#include "data/corpus/corpus_scan.hpp"

namespace lgm {
namespace {

/// What this rank read, with the documents numbered over all the files.
struct CountsRead {
  std::vector<Triple> triples;
  Index documents = 0;
  Index declared_vocabulary = 0;
};

CountsRead read_counts(Cluster& cluster, const Strings& paths, const std::string& encoding, Index vocabulary) {
  std::vector<Triple> triples;
  const MemoryBudget budget = cluster.memory_of_rank();
  const CorpusScan scan =
      scan_corpus(cluster, paths, encoding, vocabulary, [&](const std::vector<Triple>& more, Index file) {
        budget.require(static_cast<double>((triples.size() + more.size()) * (sizeof(Triple) + sizeof(Entry))),
                       paths[file] + ": what has been read of the corpus", "Use more machines, or more memory.");
        triples.insert(triples.end(), more.begin(), more.end());
      });
  auto next = triples.begin();
  for (const CorpusSegment& segment : scan.segments) {
    for (const auto end = next + segment.triples; next < end; ++next)
      next->document += static_cast<std::int32_t>(segment.origin);
  }
  return {std::move(triples), scan.documents, scan.declared_vocabulary};
}

CountsRead scan_view(Cluster& cluster, const SparseView& view, Index vocabulary) {
  std::vector<Index> counts(cluster.size());
  counts[cluster.rank()] = std::ssize(view.ends);
  cluster.sum(counts);
  CountsRead found{.documents = std::reduce(counts.begin(), counts.end())};
  if (found.documents == 0 || found.documents > kMostDocuments)
    refuse("there are {} documents, but a corpus has 1 to {}.", found.documents, kMostDocuments);
  const Index entries = view.ends.empty() ? 0 : view.ends.back();
  if (!std::ranges::is_sorted(view.ends) || (!view.ends.empty() && view.ends[0] < 0) ||
      entries != std::ssize(view.words) || entries != std::ssize(view.counts))
    refuse("the documents of rank {}: their ends must ascend from 0 to the number of words and of counts.",
           cluster.rank());
  if (vocabulary > 0 && view.vocabulary > 0 && vocabulary != view.vocabulary)
    refuse("the counts have {} columns, but the vocabulary has {} words.", view.vocabulary, vocabulary);
  if (view.vocabulary > kMostWords)
    refuse("the counts have {} columns, but a vocabulary has at most {} words.", view.vocabulary, kMostWords);
  found.declared_vocabulary = view.vocabulary;
  const Index words = vocabulary > 0 ? vocabulary : kMostWords;
  const Index first = std::reduce(counts.begin(), counts.begin() + cluster.rank());
  for (Index k = 0, local = 0; k < entries; ++k) {
    while (view.ends[local] <= k) ++local;
    if (view.words[k] < 0 || view.words[k] >= words || view.counts[k] < 0) {
      refuse(
          "the documents of rank {}: document {} has word {} with the count {}, but needs words from 0 to {} and "
          "counts >= 0.",
          cluster.rank(), local + 1, view.words[k], view.counts[k], words - 1);
    }
    found.triples.push_back(
        {.document = static_cast<std::int32_t>(first + local), .word = view.words[k], .count = view.counts[k]});
  }
  return found;
}

/// Balances the ranks' work, and returns each rank's first block and then the end. A document costs its number of
/// entries, plus about 30 for its q.
std::vector<Index> balance(Cluster& cluster, const Blocks& blocks, const std::vector<Triple>& triples) {
  std::vector<std::uint64_t> costs(blocks.count());
  for (const Triple& triple : triples) ++costs[triple.document / blocks.block_rows];
  cluster.sum(costs);
  for (Index block = 0; block < blocks.count(); ++block) costs[block] += 30 * blocks.rows_in(block);
  std::partial_sum(costs.begin(), costs.end(), costs.begin());
  std::vector<Index> firsts;
  for (int rank = 0; rank <= cluster.size(); ++rank) {
    firsts.push_back(std::ranges::upper_bound(costs, costs.back() * rank / cluster.size()) - costs.begin());
  }
  return firsts;
}

void sort_by_place(std::vector<Triple>& triples) {
  const auto place = [](const Triple& triple) { return std::pair(triple.document, triple.word); };
  if (!std::ranges::is_sorted(triples, {}, place)) std::ranges::sort(triples, {}, place);
}

void send_to_owners(Cluster& cluster, const Blocks& blocks, const std::vector<Index>& firsts,
                    std::vector<Triple>& triples) {
  sort_by_place(triples);
  if (cluster.size() == 1) return;
  const auto start_of = [&](int rank) {
    return std::ranges::lower_bound(triples, blocks.first_row(firsts[rank]), {}, &Triple::document);
  };
  std::vector<Index> counts(cluster.size());
  for (int rank = 0; rank < cluster.size(); ++rank) counts[rank] = start_of(rank + 1) - start_of(rank);
  triples = cluster.exchange(cluster.plan_exchange(counts), triples);
  sort_by_place(triples);
}

/// Stores the triples as the corpus's entries. If a document lists a word twice, the counts are added.
void fill(Corpus& corpus, const std::vector<Triple>& triples) {
  corpus.entries.reserve(triples.size());
  corpus.starts = corpus.first_tokens = {0};
  auto next = triples.begin();
  for (Index local = 0; local < corpus.shard.local_rows(); ++local) {
    Index tokens = 0;
    for (const Index document = corpus.shard.first_row() + local; next != triples.end() && next->document == document;
         ++next) {
      const bool is_repeated = tokens > 0 && corpus.entries.back().word == next->word;
      tokens += next->count;
      if (tokens > kMostTokens) refuse("document {} has over {} tokens.", document + 1, kMostTokens);
      if (is_repeated) corpus.entries.back().count += next->count;
      if (!is_repeated && next->count > 0) corpus.entries.push_back({next->word, next->count});
      corpus.vocabulary = std::max<Index>(corpus.vocabulary, next->word + 1);
    }
    corpus.starts.push_back(std::ssize(corpus.entries));
    corpus.first_tokens.push_back(corpus.first_tokens.back() + tokens);
    corpus.empty_documents += tokens == 0 ? 1 : 0;
  }
}

void add_up(Cluster& cluster, Corpus& corpus) {
  std::vector<Index> counts(cluster.size() + 1);  // Each rank's tokens, and the empty documents.
  counts[cluster.rank()] = corpus.first_tokens.back();
  counts.back() = corpus.empty_documents;
  cluster.sum(counts);
  const Index before = std::reduce(counts.begin(), counts.begin() + cluster.rank(), Index{0});
  for (Index& first : corpus.first_tokens) first += before;
  corpus.tokens = std::reduce(counts.begin(), counts.end() - 1, Index{0});
  corpus.empty_documents = counts.back();
  Index digits = 0;
  for (Index local = 0; local < corpus.shard.local_rows(); ++local)
    digits +=
        static_cast<Index>(std::bit_width<std::uint64_t>(corpus.first_tokens[local + 1] - corpus.first_tokens[local]));
  cluster.sum(std::span(&digits, 1));
  corpus.usual_length = std::exp2(static_cast<double>(digits) / static_cast<double>(std::max<Index>(
                                                                    1, corpus.documents() - corpus.empty_documents)) -
                                  0.5);
  auto words = static_cast<double>(corpus.vocabulary);
  cluster.maximum(std::span(&words, 1));
  corpus.vocabulary = static_cast<Index>(words);
}

}  // namespace

Corpus dealt_out(Cluster& cluster, Index documents, std::vector<Triple> triples, Corpus corpus) {
  const Blocks blocks{documents,
                      std::max(std::clamp<Index>(documents / 256, 1, 64), documents / ExactSum::kMostTerms + 1)};
  const std::vector<Index> firsts = balance(cluster, blocks, triples);
  send_to_owners(cluster, blocks, firsts, triples);
  corpus.shard = {blocks, firsts[cluster.rank()], firsts[cluster.rank() + 1]};
  cluster.together([&] { fill(corpus, triples); });
  add_up(cluster, corpus);
  return corpus;
}

Corpus corpus_of_range(Index first, Index count, std::vector<Triple> triples) {
  Corpus corpus{.shard = {{first + count, 1}, first, first + count}};
  sort_by_place(triples);
  fill(corpus, triples);
  return corpus;
}

Strings send_to_documents(Cluster& cluster, const Corpus& corpus, const std::vector<Index>& documents,
                          const Strings& values) {
  std::vector<Index> ends(cluster.size());
  ends[cluster.rank()] = corpus.shard.first_row() + corpus.shard.local_rows();
  cluster.sum(ends);
  std::vector<Index> sizes(cluster.size());
  std::string bytes;
  for (std::size_t k = 0; k < values.size(); ++k) {
    const Index before = std::ssize(bytes);
    put(bytes, documents[k]);
    put_text(bytes, values[k]);
    sizes[std::ranges::upper_bound(ends, documents[k]) - ends.begin()] += std::ssize(bytes) - before;
  }
  const std::vector<char> received =
      cluster.exchange(cluster.plan_exchange(sizes), std::vector(bytes.begin(), bytes.end()));
  Strings own(corpus.shard.local_rows());
  for (std::string_view rest(received.data(), received.size()); !rest.empty();) {
    const auto document = take<Index>(rest);
    own[document - corpus.shard.first_row()] = take_text(rest);
  }
  return own;
}

Matrix send_to_documents(Cluster& cluster, const Corpus& corpus, const std::vector<Index>& documents,
                         const Matrix& values) {
  Strings columns;
  for (const auto& column : values.colwise())
    columns.emplace_back(reinterpret_cast<const char*>(column.data()), column.size() * sizeof(double));
  columns = send_to_documents(cluster, corpus, documents, columns);
  Matrix own(values.rows(), columns.size());
  for (Index j = 0; j < own.cols(); ++j) std::memcpy(own.col(j).data(), columns[j].data(), columns[j].size());
  return own;
}

Strings lines_of(const std::string& text) {
  Strings lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Corpus load_corpus(Cluster& cluster, const Strings& paths, const std::string& encoding, Index vocabulary,
                   const DataView& view) {
  if (std::holds_alternative<TableView>(view))
    refuse("a topic model needs documents, and not a table. Name its column of text in --text.");
  CountsRead found = is_in_memory(view) ? scan_view(cluster, std::get<SparseView>(view), vocabulary)
                                        : read_counts(cluster, paths, encoding, vocabulary);
  const Index declared = std::max(vocabulary, found.declared_vocabulary);
  return dealt_out(cluster, found.documents, std::move(found.triples),
                   {.vocabulary = declared,
                    .first_word = found.declared_vocabulary > 0 ? 1 : 0,
                    .declares_vocabulary = declared > 0});
}

Corpus part_of(Cluster& cluster, const Corpus& corpus, const Split& split) {
  std::vector<Triple> triples;
  std::vector<Index> kept;
  std::vector<Index> numbers;
  auto document = static_cast<std::int32_t>(split.count_before(corpus.shard.first_row()));
  for (Index local = 0; local < corpus.shard.local_rows(); ++local) {
    if (!split.has(corpus.shard.first_row() + local)) continue;
    for (const auto& [word, count] : corpus.words(local))
      triples.push_back({.document = document, .word = word, .count = count});
    kept.push_back(local);
    numbers.push_back(document++);
  }
  Corpus part = dealt_out(cluster, split.count_before(corpus.documents()), std::move(triples),
                          {.vocabulary = corpus.vocabulary,
                           .first_word = corpus.first_word,
                           .declares_vocabulary = corpus.declares_vocabulary});
  if (corpus.covariates.rows() > 0)
    part.covariates = send_to_documents(cluster, part, numbers, Matrix(corpus.covariates(Eigen::indexing::all, kept)));
  return part;
}

std::uint64_t fingerprint(Cluster& cluster, const Corpus& corpus) {
  std::uint64_t total = 0;
  for (Index local = 0; local < corpus.shard.local_rows(); ++local) {
    std::uint64_t hash = split_mix(corpus.shard.first_row() + local);
    for (const Entry& entry : corpus.words(local))
      hash = split_mix(hash + (std::uint64_t{1} << 32) * entry.word + entry.count);
    for (Index j = 0; j < corpus.covariates.rows(); ++j) {
      // The last digits of a spline can differ between CPUs.
      hash = split_mix(
          hash + static_cast<std::uint64_t>(std::llround(1e4 * std::clamp(corpus.covariates(j, local), -1e9, 1e9))));
    }
    total += hash;
  }
  cluster.sum(std::span(&total, 1));
  return total;
}

void Halves::split(const Corpus& corpus, Index local) {
  observed.clear();
  hidden.clear();
  Index token = corpus.first_tokens[local];
  for (const auto& [word, count] : corpus.words(local)) {
    std::int32_t held_out = 0;
    for (const Index end = token + count; token < end; ++token)
      held_out += static_cast<std::int32_t>(split_mix(token) >> 63);
    if (held_out > 0) hidden.push_back({word, held_out});
    if (held_out < count) observed.push_back({word, count - held_out});
  }
}

}  // namespace lgm
