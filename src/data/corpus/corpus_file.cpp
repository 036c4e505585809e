#include "data/corpus/corpus_file.hpp"

#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "data/files.hpp"
#include "data/text/dialect.hpp"
#include "data/text/line_words.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

/// The fields of one line, for messages that say where.
struct Line {
  const std::string& path;
  Index number;

  [[nodiscard]] Index whole(std::string_view word, const char* what, Index least, Index most,
                            std::string_view advice = "") const {
    Index value = -1;
    if (std::from_chars(word.begin(), word.end(), value).ptr != word.end()) {
      const double real = parse_number(word).value_or(-1);
      value = real == std::floor(real) && std::abs(real) < 1e15 ? static_cast<Index>(real) : -1;
    }
    if (value < least || value > most) {
      refuse_at(number, "{}:{}: the {} is {}, but needs to be a whole number from {} to {}.{}", path, number, what,
                quoted_field(word), least, most, advice);
    }
    return value;
  }

  [[nodiscard]] std::int32_t count(std::string_view word) const {
    return static_cast<std::int32_t>(
        whole(word, "count", 0, kMostTokens, "\nA topic model needs whole counts, not weights such as tf-idf."));
  }

  void require_end(LineWords& words) const {
    const std::string_view extra = words.next();
    if (!extra.empty()) refuse_at(number, "{}:{}: {} is one field too many.", path, number, quoted_field(extra));
  }
};

}  // namespace

CorpusFile::Layout CorpusFile::find_layout(const std::string& path, const std::string& encoding) {
  const Top top = read_top(path, {.encoding = encoding});
  const std::string banner = loose_name(std::string_view(top.text).substr(0, record_length(top.text, false)));
  const bool is_market = banner.starts_with("%%matrixmarket");
  if (is_market && (banner.find("coordinate") == std::string::npos || banner.find("general") == std::string::npos)) {
    refuse(
        "{}:1: a corpus in Matrix Market is a general matrix in coordinate form, with a row for each document.\n"
        "In SciPy, write a sparse matrix with symmetry='general'.",
        path);
  }
  std::vector<std::pair<std::string_view, Index>> first;  // Up to four words, with their lines.
  std::string_view text = top.text;
  Cut body = top.start;
  for (; !text.empty() && first.size() < 3; ++body.line) {
    LineWords words(text);
    for (auto word = words.next(); !word.empty() && word[0] != '%' && first.size() < 4; word = words.next())
      first.emplace_back(word, body.line);
  }
  if (first.empty()) refuse("{}:1: the file is empty.", path);
  const auto is_pair = [](const auto& word) { return word.first.find(':') != std::string_view::npos; };
  if (!is_market && (first[0].first == "0" || std::ranges::any_of(first, is_pair))) return {top.start};
  if (first.size() != 3 || !parse_number(first[0].first)) {
    refuse(
        "{}:{}: this is not UCI bag-of-words, LDA-C or Matrix Market, which --model ctm reads.\nFor raw text, name its "
        "column in --text, or give --lines.",
        path, first[0].second);
  }
  body.offset += std::ssize(top.text) - std::ssize(text);
  const auto size = [&](int k, const char* what, Index least, Index most) {
    return Line{path, first[k].second}.whole(first[k].first, what, least, most);
  };
  return {body,
          Sizes{size(0, "number of documents", 1, kMostDocuments), size(1, "number of words", 1, kMostWords),
                size(2, "number of entries", 0, Index{1} << 50)},
          !is_market || banner.find("pattern") == std::string::npos};
}

CorpusFile::CorpusFile(const std::string& path, const std::string& encoding, Index vocabulary)
    : CorpusFile(path, encoding, vocabulary, find_layout(path, encoding)) {}

CorpusFile::CorpusFile(const std::string& path, const std::string& encoding, Index vocabulary, const Layout& layout)
    : TextBody(path, encoding, false, layout.body), layout_(layout), vocabulary_(vocabulary) {
  if (!sizes() || vocabulary == 0 || sizes()->words == vocabulary) return;
  refuse("{}:{}: the header has {} words, but the vocabulary has {}.{}", path, layout.body.line - 1, sizes()->words,
         vocabulary, sizes()->documents == vocabulary ? " Transpose the matrix: the documents are its rows." : "");
}

Index CorpusFile::parse(const Segment& segment, std::vector<Triple>& triples) const {
  const Index words_allowed = sizes() ? sizes()->words : (vocabulary_ > 0 ? vocabulary_ : kMostWords);
  const std::string bound =
      fmt::format(" The vocabulary has {}{} words.", sizes() || vocabulary_ > 0 ? "" : "at most ", words_allowed);
  std::int32_t documents = 0;
  std::string_view text = segment.text;
  for (Line line{path(), segment.start.line}; !text.empty(); ++line.number) {
    LineWords words(text);
    const std::string_view first = words.next();
    if (first.empty() || first[0] == '%') continue;
    if (sizes()) {
      const auto document = static_cast<std::int32_t>(line.whole(first, "document", 1, sizes()->documents) - 1);
      const auto word = static_cast<std::int32_t>(line.whole(words.next(), "word", 1, words_allowed, bound) - 1);
      triples.push_back({document, word, layout_.has_counts ? line.count(words.next()) : 1});
    } else {
      for (Index left = line.whole(first, "number of distinct words", 0, kMostWords); left > 0; --left) {
        const std::string_view pair = words.next();
        const std::size_t colon = pair.find(':');
        if (colon == std::string_view::npos) {
          refuse_at(line.number, "{}:{}: the line promises {} pairs of word:count, but has {}.", path(), line.number,
                    first, pair.empty() ? "fewer" : quoted_field(pair));
        }
        const auto word =
            static_cast<std::int32_t>(line.whole(pair.substr(0, colon), "word", 0, words_allowed - 1, bound));
        triples.push_back({documents, word, line.count(pair.substr(colon + 1))});
      }
      ++documents;
    }
    line.require_end(words);
  }
  return documents;
}

Strings read_vocabulary(const std::string& path, const std::string& encoding) {
  Strings words;
  TextBody(path, encoding, false, read_top(path, {.encoding = encoding}).start)
      .each_segment({}, [&](const Segment& segment) {
        for (std::string_view text = segment.text; !text.empty(); text.remove_prefix(record_length(text, false))) {
          const auto word = normal_name(text.substr(0, text.find_first_of("\r\n")));
          if (!word) refuse("{}:{}: the word is not UTF-8. Name the file's --encoding.", path, words.size() + 1);
          if (std::ssize(words) == kMostWords) refuse("{}: a vocabulary has at most {} words.", path, kMostWords);
          words.push_back(word.value());
        }
      });
  while (!words.empty() && words.back().empty()) words.pop_back();
  const auto blank = std::ranges::find_if(words, &std::string::empty);
  if (words.empty() || blank != words.end()) {
    refuse("{}:{}: the line is blank, but --vocab needs one word on each.", path, blank - words.begin() + 1);
  }
  return words;
}

std::string read_whole_text(const std::string& path, const std::string& encoding) {
  require_file(path);
  std::string all;
  TextBody(path, encoding, false, read_top(path, {.encoding = encoding}).start)
      .each_segment({}, [&](const Segment& segment) { all += segment.text; });
  return all;
}

}  // namespace lgm
