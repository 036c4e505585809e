#pragma once

#include "data/formats/text_body.hpp"

namespace lgm {

inline constexpr Index kMostDocuments = 500'000'000;
inline constexpr Index kMostWords = 10'000'000;
inline constexpr Index kMostTokens = 2'000'000'000;  ///< In one document.

/// Documents and words count from 0.
struct Triple {
  std::int32_t document;
  std::int32_t word;
  std::int32_t count;
};

/// UCI bag-of-words and Matrix Market, which have a header and a triple on each line, or LDA-C, with a document on
/// each.
class CorpusFile : public TextBody {
 public:
  struct Sizes {
    Index documents;
    Index words;
    Index entries;
  };

  /// Unless `vocabulary` is 0, a header must agree with it and a word must lie within it.
  CorpusFile(const std::string& path, const std::string& encoding, Index vocabulary);

  /// Those of the header, if there is one.
  [[nodiscard]] const std::optional<Sizes>& sizes() const { return layout_.sizes; }
  /// Appends the segment's triples. In LDA-C their documents count from the segment's first; it returns how many.
  Index parse(const Segment& segment, std::vector<Triple>& triples) const;

 private:
  struct Layout {
    Cut body;
    std::optional<Sizes> sizes;
    bool has_counts = true;
  };
  static Layout find_layout(const std::string& path, const std::string& encoding);
  CorpusFile(const std::string& path, const std::string& encoding, Index vocabulary, const Layout& layout);

  Layout layout_;
  Index vocabulary_;
};

/// One word on each line.
Strings read_vocabulary(const std::string& path, const std::string& encoding);

/// A small file, as UTF-8.
std::string read_whole_text(const std::string& path, const std::string& encoding);

}  // namespace lgm
