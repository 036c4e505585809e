#pragma once

#include <functional>

#include <unordered_set>
#include "data/corpus/corpus_file.hpp"
#include "data/name_index.hpp"

namespace lgm {

/// The stop words that --stop-words stands for.
Strings read_stop_words(const std::string& which, const std::string& encoding);

/// Cuts text into words. A word is a run of letters, marks and digits, with any apostrophes inside it. It is case
/// folded, in Unicode's form NFKC, and loses a final 's and an elided French or Italian word before it, as in l'état.
/// A word is left out if it has no letter, is one letter of an alphabet with case, or is a stop word. The rest may be
/// stemmed.
class Tokenizer {
 public:
  /// A model keeps the rules of its vocabulary. Those of version 1 keep elisions, and drop every word of one character.
  static constexpr Index kNewestRules = 2;

  /// `stemmer` may be empty.
  Tokenizer(const Strings& stop_words, const std::string& stemmer, Index version = kNewestRules);

  /// Appends the counts of a document's words. Returns false if the text is not UTF-8.
  bool add(std::string_view text, std::int32_t document, std::vector<Triple>& triples);
  /// The words so far, by their numbers in the triples.
  [[nodiscard]] const Strings& words() const { return words_; }

 private:
  /// The rules are applied once to each spelling, and an open hash table remembers the result.
  struct Slot {
    std::uint64_t hash = 0;
    std::size_t start = 0;  ///< In `spellings_`.
    std::int32_t length = 0;
    std::int32_t word = 0;
  };

  /// These two give -1 for a spelling that is left out.
  std::int32_t word_of(std::string_view spelling, std::uint64_t hash);
  std::int32_t apply_rules(std::string_view spelling);
  Slot& slot_for(std::string_view spelling, std::uint64_t hash);

  Index version_;
  std::unordered_set<std::string> stop_words_;
  std::function<void(std::string&)> stem_;
  std::vector<Slot> slots_;
  std::size_t filled_ = 0;
  std::string spellings_;
  NameIndex numbers_;
  Strings words_;
  std::vector<std::size_t> latest_;  ///< For each word, one more than the place of its latest triple.
};

}  // namespace lgm
