#include "data/corpus/raw_text.hpp"

#include "data/corpus/tokenizer.hpp"
#include "data/level_merge.hpp"
#include "data/load.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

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
  std::vector<Level> own;
  own.reserve(words.size());
  for (std::size_t k = 0; k < words.size(); ++k) own.push_back({words[k], frequencies[k]});
  std::vector<Level> range = merge_levels(cluster, std::move(own));
  std::erase_if(range, [&](const Level& word) { return word.rows < least || static_cast<double>(word.rows) > most; });
  Strings kept;
  for (Level& word : gather_levels(cluster, std::move(range))) kept.push_back(std::move(word.name));
  std::ranges::sort(kept);
  return kept;
}

}  // namespace

NameIndex numbers_of_words(const TextRules& rules) {
  NameIndex numbers;
  for (Index k = 0; const std::string& word : rules.vocabulary) numbers.insert(word, k++);
  // A word of --vocab counts in any letter case, as those of the text do.
  for (Index k = 0; rules.version > 1 && k < std::ssize(rules.vocabulary); ++k)
    numbers.insert(loose_name(rules.vocabulary[k]), k);
  return numbers;
}

void refuse_encoding(const TextSource& source, const Strings& names, const Place& place) {
  place.refuse(names, "{} is not UTF-8. Name the file's --encoding, such as windows-1252.",
               source.column ? "column '" + *source.column + "'" : "the text");
}

void require_documents(const TextSource& source, Index count) {
  if (count == 0 || count > kMostDocuments)
    refuse("{}: there are {} documents, but a corpus has 1 to {}.", source.name(), count, kMostDocuments);
}

Corpus load_raw_text(Cluster& cluster, const TextSource& source, const TextSpec& pruning, TextRules& rules) {
  Tokenizer tokenizer(rules.stop_words, rules.stemmer, rules.version);
  std::vector<Triple> triples;
  Strings excerpts;
  const Strings names = is_in_memory(source.view) ? names_of_tables(cluster) : source.paths;
  const MemoryBudget budget = cluster.memory_of_rank();
  const TextRows rows = each_text(cluster, source, [&](std::string_view text, const Place& place) {
    if (!tokenizer.add(text, static_cast<std::int32_t>(excerpts.size()), triples))
      refuse_encoding(source, names, place);
    excerpts.push_back(excerpt_of(text));
    const auto bytes = static_cast<double>(triples.size() * (sizeof(Triple) + sizeof(Entry)));
    if (bytes > budget.bytes)
      budget.require(bytes, names[place.file] + ": what has been read of the corpus",
                     "Use more machines, or more memory.");
  });
  require_documents(source, rows.total());
  const std::vector<Index> documents = rows.numbers();
  if (rules.vocabulary.empty()) {
    const Index least = pruning.min_documents.value_or(std::clamp<Index>(rows.total() / 100, 1, 5));
    rules.vocabulary = agree_on_vocabulary(cluster, tokenizer.words(), triples, least,
                                           pruning.max_share.value_or(1) * static_cast<double>(rows.total()));
    if (std::ssize(rules.vocabulary) < 2 || std::ssize(rules.vocabulary) > kMostWords)
      refuse("{}: {} words are left, but a vocabulary has 2 to {}.\nCheck --text, --min-df, --max-df and --stop-words.",
             source.name(), rules.vocabulary.size(), kMostWords);
  }
  const NameIndex numbers = numbers_of_words(rules);
  std::vector<std::int32_t> final_numbers;
  for (const std::string& word : tokenizer.words()) final_numbers.push_back(numbers.find(word));
  Index left_out = 0;
  for (Triple& triple : triples) {
    triple = {static_cast<std::int32_t>(documents[triple.document]), final_numbers[triple.word], triple.count};
    if (triple.word == NameIndex::kAbsent) left_out += triple.count;
  }
  std::erase_if(triples, [](const Triple& triple) { return triple.word == NameIndex::kAbsent; });
  cluster.sum(std::span(&left_out, 1));
  Corpus corpus =
      dealt_out(cluster, rows.total(), std::move(triples),
                {.vocabulary = std::ssize(rules.vocabulary), .declares_vocabulary = true, .unlisted_tokens = left_out});
  corpus.excerpts = send_to_documents(cluster, corpus, documents, excerpts);
  return corpus;
}

Strings load_ids(Cluster& cluster, const TextSource& source, const Corpus& corpus) {
  Strings ids;
  const TextRows rows =
      each_text(cluster, source, [&](std::string_view id, const Place& /*place*/) { ids.emplace_back(id); });
  require_row_for_each(cluster, corpus.documents(), rows.total(), source.name());
  return send_to_documents(cluster, corpus, rows.numbers(), ids);
}

void require_row_for_each(Cluster& cluster, Index documents, Index rows, const std::string& name) {
  cluster.together([&] {
    if (rows != documents) refuse("{} has {} rows, but needs one for each of the {} documents.", name, rows, documents);
  });
}

}  // namespace lgm
