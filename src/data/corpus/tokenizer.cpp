#include "data/corpus/tokenizer.hpp"

#include <utf8proc.h>
#include <sstream>
#include "core/error.hpp"
#include "core/random.hpp"
#include "data/corpus/stemmer.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

/// Articles, pronouns, auxiliaries, prepositions, conjunctions and the commonest adverbs.
constexpr const char* kEnglishStopWords =
    "a about above across after afterwards again against ago all almost alone along already also although always am "
    "among an and another any anybody anyone anything anyway anywhere are aren't around as at be became because become "
    "becomes been before behind being below beside besides between beyond both but by can can't cannot could couldn't "
    "did didn't do does doesn't doing don't done down during each either else enough even ever every everybody "
    "everyone everything everywhere except few for from further had hadn't has hasn't have haven't having he he'd "
    "he'll hence her here hers herself him himself his how however i i'd i'll i'm i've if in indeed instead into is "
    "isn't it its itself just least less let many may me might mine more moreover most mostly mr mrs ms much must "
    "mustn't my myself neither never nevertheless no nobody none nor not nothing now nowhere of off often on once one "
    "only onto or other others otherwise ought our ours ourselves out over own per perhaps quite rather same several "
    "shall she she'd she'll should shouldn't since so some somebody someone something sometimes somewhere still such "
    "than that the their theirs them themselves then there thereby therefore these they they'd they'll they're they've "
    "this those though through throughout thus to together too toward towards under unless until up upon us very via "
    "was wasn't we we'd we'll we're we've well were weren't what whatever when whenever where whereas wherever whether "
    "which while who whoever whom whose why will with within without won't would wouldn't yet you you'd you'll you're "
    "you've your yours yourself yourselves";

constexpr std::int32_t kLeftOut = -1;
constexpr std::size_t kLongestWordBytes = 100;

enum class CharacterKind { other, letter, digit, apostrophe, invalid };

struct Character {
  CharacterKind kind;
  std::size_t bytes;
};

constexpr std::array<CharacterKind, 128> kAsciiKinds = [] {
  std::array<CharacterKind, 128> kinds{};
  for (int c = 0; c < 26; ++c) kinds.at('a' + c) = kinds.at('A' + c) = CharacterKind::letter;
  for (int c = 0; c < 10; ++c) kinds.at('0' + c) = CharacterKind::digit;
  kinds['\''] = CharacterKind::apostrophe;
  return kinds;
}();

Character wide_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (bytes < 0) return {CharacterKind::invalid, 1};
  const utf8proc_category_t category = utf8proc_category(code);
  // A soft hyphen and the two joiners stand inside words.
  const bool is_letter = (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ME) || code == 0xAD ||
                         code == 0x200C || code == 0x200D;
  const CharacterKind rest = code == 0x2019 ? CharacterKind::apostrophe : CharacterKind::other;
  return {is_letter ? CharacterKind::letter : (category == UTF8PROC_CATEGORY_ND ? CharacterKind::digit : rest),
          static_cast<std::size_t>(bytes)};
}

inline Character character_at(std::string_view text, std::size_t at) {
  if (at == text.size()) return {CharacterKind::other, 1};
  const auto byte = static_cast<unsigned char>(text[at]);
  return byte < kAsciiKinds.size() ? Character{kAsciiKinds[byte], 1} : wide_character(text.substr(at));
}

inline bool is_in_word(Character character) {
  return character.kind == CharacterKind::letter || character.kind == CharacterKind::digit;
}

/// In Chinese, Japanese and Korean, whose letters have no case, one character is often a whole word.
bool starts_with_caseless_letter(std::string_view word) {
  utf8proc_int32_t code = 0;
  utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(word.data()), std::ssize(word), &code);
  return utf8proc_category(code) == UTF8PROC_CATEGORY_LO;
}

/// An article, a preposition or a pronoun is elided before a vowel or an h. Any accented letter counts as a vowel.
void drop_elisions(std::string& word) {
  static const Strings kElided{"c",    "d",     "j",      "l",      "m",      "n",    "s",    "t",
                               "qu",   "jusqu", "lorsqu", "puisqu", "quoiqu", "all",  "coll", "dall",
                               "dell", "nell",  "sull",   "un",     "quell",  "quest"};
  const std::size_t apostrophe = word.find('\'');
  if (apostrophe == std::string::npos || !contains(kElided, word.substr(0, apostrophe))) return;
  const char next = word[apostrophe + 1];
  if (std::string_view("aeiouyh").find(next) != std::string_view::npos || (next & 0x80) != 0)
    word.erase(0, apostrophe + 1);
}

std::string folded_word(std::string_view spelling) {
  constexpr std::string_view kCurlyApostrophe = "\u2019";
  std::string word = loose_name(spelling);
  for (std::size_t at = 0; (at = word.find(kCurlyApostrophe)) != std::string::npos;)
    word.erase(at, kCurlyApostrophe.size() - 1)[at] = '\'';
  if (word.ends_with("'s")) word.resize(word.size() - 2);
  return word;
}

}  // namespace

Strings read_stop_words(const std::string& which, const std::string& encoding) {
  if (which == "none") return {};
  std::istringstream listed(which == "english" ? kEnglishStopWords : read_whole_text(which, encoding));
  Strings words;
  for (std::string word; listed >> word;) {
    if (!normal_name(word))
      refuse("{}: stop word {} is not UTF-8. Name the file's --encoding.", which, words.size() + 1);
    words.push_back(word);
  }
  return words;
}

Tokenizer::Tokenizer(const Strings& stop_words, const std::string& stemmer, Index version)
    : version_(version), slots_(1 << 12) {
  for (const std::string& word : stop_words) stop_words_.insert(folded_word(word));
  if (!stemmer.empty()) stem_ = make_stemmer(stemmer);
}

std::int32_t Tokenizer::apply_rules(std::string_view spelling) {
  std::string word = folded_word(spelling);
  if (stop_words_.contains(word)) return kLeftOut;
  if (version_ > 1) drop_elisions(word);
  Index characters = 0;
  bool has_letter = false;
  for (std::size_t at = 0; at < word.size(); at += character_at(word, at).bytes, ++characters)
    has_letter = has_letter || character_at(word, at).kind == CharacterKind::letter;
  const bool is_too_short = characters < 2 && !(version_ > 1 && starts_with_caseless_letter(word));
  if (is_too_short || !has_letter || stop_words_.contains(word)) return kLeftOut;
  if (stem_) stem_(word);
  if (numbers_.insert(word, std::ssize(words_))) {
    words_.push_back(word);
    latest_.push_back(0);
  }
  return numbers_.find(word);
}

Tokenizer::Slot& Tokenizer::slot_for(std::string_view spelling, std::uint64_t hash) {
  for (std::size_t place = hash;; ++place) {
    Slot& slot = slots_[place & (slots_.size() - 1)];
    if (slot.length == 0 ||
        (slot.hash == hash && std::string_view(spellings_).substr(slot.start, slot.length) == spelling))
      return slot;
  }
}

std::int32_t Tokenizer::word_of(std::string_view spelling, std::uint64_t hash) {
  if (spelling.size() > kLongestWordBytes) return kLeftOut;
  Slot& slot = slot_for(spelling, hash);
  if (slot.length > 0) return slot.word;
  const std::int32_t word = apply_rules(spelling);
  slot = {hash, spellings_.size(), static_cast<std::int32_t>(spelling.size()), word};
  spellings_ += spelling;
  if (2 * ++filled_ < slots_.size()) return word;
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (old.length > 0) slot_for(std::string_view(spellings_).substr(old.start, old.length), old.hash) = old;
  }
  return word;
}

bool Tokenizer::add(std::string_view text, std::int32_t document, std::vector<Triple>& triples) {
  const std::size_t first_triple = triples.size();
  for (std::size_t at = 0; at < text.size();) {
    Character next = character_at(text, at);
    if (next.kind == CharacterKind::invalid) return false;
    const std::size_t start = at;
    at += next.bytes;
    if (!is_in_word(next)) continue;
    std::uint64_t hash = static_cast<unsigned char>(text[at - 1]);
    while (is_in_word(next = character_at(text, at)) ||
           (next.kind == CharacterKind::apostrophe && is_in_word(character_at(text, at + next.bytes)))) {
      at += next.bytes;
      hash = 257 * hash + static_cast<unsigned char>(text[at - 1]);
    }
    const std::int32_t word = word_of(text.substr(start, at - start), split_mix(hash));
    if (word == kLeftOut) continue;
    // The caller may have emptied `triples` since the word's latest document.
    if (latest_[word] <= first_triple || latest_[word] > triples.size() || triples[latest_[word] - 1].word != word) {
      triples.push_back({document, word, 0});
      latest_[word] = triples.size();
    }
    ++triples[latest_[word] - 1].count;
  }
  return true;
}

}  // namespace lgm
