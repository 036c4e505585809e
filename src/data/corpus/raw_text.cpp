#include "data/corpus/raw_text.hpp"

#include <map>
#include "core/bytes.hpp"
#include "data/corpus/tokenizer.hpp"
#include "data/formats/memory_table.hpp"
#include "data/formats/text_body.hpp"
#include "data/load.hpp"
#include "data/row_map.hpp"
#include "data/shares.hpp"
#include "data/text/dialect.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

struct TextRows {
  std::vector<Index> numbers;  ///< The global row of each text that this rank read.
  Index total = 0;
};

/// Collective. Visits this rank's texts, whose places are known at once but whose global rows only at the end.
TextRows each_text(Cluster& cluster, const TextSource& source,
                   const std::function<void(std::string_view, const Place&)>& visit) {
  std::vector<Extent> extents;
  if (!source.column) {
    if (is_in_memory(source.view)) refuse_option("lines", "needs files. For a table in memory, give --text.");
    const auto open = [&](const Share& share) {
      const std::string& path = source.paths[share.file];
      return TextBody(path, source.reading.encoding, false,
                      read_top(path, {.encoding = source.reading.encoding}).start);
    };
    each_share(
        cluster, source.paths, [&](const Share& share) { return open(share).survey(share); },
        [&](const Share& share) {
          open(share).each_segment(share, [&](const Segment& segment) {
            heed_stop();
            Extent& extent = extents.emplace_back(Extent{share.file, segment.start.offset});
            for (std::string_view rest = segment.text; !rest.empty(); ++extent.rows_kept) {
              const std::size_t length = record_length(rest, false);
              visit(rest.substr(0, length), {share.file, segment.start.line + extent.rows_kept});
              rest.remove_prefix(length);
            }
          });
        });
  } else {
    const std::unique_ptr<Source> table = open_memory_table(source.view, cluster.rank());
    Cells cells({}, table ? names_of_tables(cluster) : source.paths, Use::predicting, {}, source.column);
    cells.id_option = source.option;
    cells.keeps_blank_rows = source.keeps_blank_rows;
    const ChunkSink sink = [&](Chunk& chunk) {
      for (Index i = 0; i < chunk.columns.rows; ++i) visit(chunk.columns.ids[i], chunk.place(i));
      if (chunk.fault) std::rethrow_exception(chunk.fault);
      extents.push_back({chunk.file, chunk.offset, 0, chunk.columns.rows});
    };
    if (table) cluster.together([&] { table->read({.file = cluster.rank()}, cells, sink); });
    if (!table) read_shares(cluster, source.reading, cells, sink);
  }
  const std::vector<Extent> all = number_rows(cluster, extents);
  TextRows rows{.total = all.empty() ? 0 : all.back().first_row + all.back().rows_kept};
  for (const Extent& extent : extents) {
    for (Index i = 0; i < extent.rows_kept; ++i) rows.numbers.push_back(extent.first_row + i);
  }
  return rows;
}

std::string name_of_source(const TextSource& source) {
  return is_in_memory(source.view) ? "the data in memory" : source.paths[0];
}

/// The first 200 bytes or so, in whole characters.
std::string excerpt_of(std::string_view text) {
  constexpr std::size_t kBytes = 200;
  text = trimmed(text.substr(0, text.find_last_not_of("\r\n") + 1));
  std::size_t length = std::min(text.size(), kBytes);
  while (length < text.size() && (text[length] & 0xC0) == 0x80) ++length;
  return std::string(text.substr(0, length)) + (length < text.size() ? "..." : "");
}

Strings agree_on_vocabulary(Cluster& cluster, const Strings& words, const std::vector<Triple>& triples, Index least,
                            double most) {
  std::vector<Index> frequencies(words.size());
  for (const Triple& triple : triples) ++frequencies[triple.word];
  std::string own;
  for (std::size_t k = 0; k < words.size(); ++k) {
    put_text(own, words[k]);
    put(own, frequencies[k]);
  }
  std::map<std::string, Index> totals;
  cluster.stream_to_root(own, [&](std::string_view bytes) {
    while (!bytes.empty()) {
      Index& total = totals[std::string(take_text(bytes))];
      total += take<Index>(bytes);
    }
  });
  return lines_of(cluster.from_root([&] {
    std::string kept;
    for (const auto& [word, documents] : totals) {
      if (documents >= least && static_cast<double>(documents) <= most) kept += word + '\n';
    }
    return kept;
  }));
}

}  // namespace

Corpus load_raw_text(Cluster& cluster, const TextSource& source, const TextSpec& pruning, TextRules& rules) {
  Tokenizer tokenizer(rules.stop_words, rules.stemmer, rules.version);
  std::vector<Triple> triples;
  Strings excerpts;
  const Strings names = is_in_memory(source.view) ? names_of_tables(cluster) : source.paths;
  const MemoryBudget budget = cluster.memory_of_rank();
  const TextRows rows = each_text(cluster, source, [&](std::string_view text, const Place& place) {
    if (!tokenizer.add(text, static_cast<std::int32_t>(excerpts.size()), triples))
      place.refuse(names, "{} is not UTF-8. Name the file's --encoding, such as windows-1252.",
                   source.column ? "column '" + *source.column + "'" : "the text");
    excerpts.push_back(excerpt_of(text));
    const auto bytes = static_cast<double>(triples.size() * (sizeof(Triple) + sizeof(Entry)));
    if (bytes > budget.bytes)
      budget.require(bytes, names[place.file] + ": what has been read of the corpus",
                     "Use more machines, or more memory.");
  });
  if (rows.total == 0 || rows.total > kMostDocuments)
    refuse("{}: there are {} documents, but a corpus has 1 to {}.", name_of_source(source), rows.total, kMostDocuments);
  if (rules.vocabulary.empty()) {
    const Index least = pruning.min_documents.value_or(std::clamp<Index>(rows.total / 100, 1, 5));
    rules.vocabulary = agree_on_vocabulary(cluster, tokenizer.words(), triples, least,
                                           pruning.max_share.value_or(1) * static_cast<double>(rows.total));
    if (std::ssize(rules.vocabulary) < 2 || std::ssize(rules.vocabulary) > kMostWords)
      refuse("{}: {} words are left, but a vocabulary has 2 to {}.\nCheck --text, --min-df, --max-df and --stop-words.",
             name_of_source(source), rules.vocabulary.size(), kMostWords);
  }
  NameIndex numbers;
  for (Index k = 0; const std::string& word : rules.vocabulary) numbers.insert(word, k++);
  // A word of --vocab counts in any letter case, as those of the text do.
  for (Index k = 0; rules.version > 1 && k < std::ssize(rules.vocabulary); ++k)
    numbers.insert(loose_name(rules.vocabulary[k]), k);
  std::vector<std::int32_t> final_numbers;
  for (const std::string& word : tokenizer.words()) final_numbers.push_back(numbers.find(word));
  Index left_out = 0;
  for (Triple& triple : triples) {
    triple = {static_cast<std::int32_t>(rows.numbers[triple.document]), final_numbers[triple.word], triple.count};
    if (triple.word == NameIndex::kAbsent) left_out += triple.count;
  }
  std::erase_if(triples, [](const Triple& triple) { return triple.word == NameIndex::kAbsent; });
  cluster.sum(std::span(&left_out, 1));
  Corpus corpus =
      dealt_out(cluster, rows.total, std::move(triples),
                {.vocabulary = std::ssize(rules.vocabulary), .declares_vocabulary = true, .unlisted_tokens = left_out});
  corpus.excerpts = send_to_documents(cluster, corpus, rows.numbers, excerpts);
  return corpus;
}

Strings load_ids(Cluster& cluster, const TextSource& source, const Corpus& corpus) {
  Strings ids;
  const TextRows rows =
      each_text(cluster, source, [&](std::string_view id, const Place& /*place*/) { ids.emplace_back(id); });
  require_row_for_each(cluster, corpus, rows.total, name_of_source(source));
  return send_to_documents(cluster, corpus, rows.numbers, ids);
}

void require_row_for_each(Cluster& cluster, const Corpus& corpus, Index rows, const std::string& name) {
  cluster.together([&] {
    if (rows != corpus.documents())
      refuse("{} has {} rows, but needs one for each of the {} documents.", name, rows, corpus.documents());
  });
}

}  // namespace lgm
