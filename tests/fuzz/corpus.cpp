// The three formats of a corpus, raw text, a vocabulary and a grid of numbers. The input's length picks the reader.
#include <fstream>

#include "data/corpus/corpus_file.hpp"
#include "data/corpus/tokenizer.hpp"
#include "data/formats/number_grid.hpp"
#include "read_all.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) try {  // NOLINT(readability-identifier-naming)
  if (size % 7 == 6) {
    lgm::Tokenizer tokenizer({"the"}, "");
    std::vector<lgm::Triple> found;
    tokenizer.add({data, size}, 0, found);
    for (const auto& [document, word, count] : found) {
      if (count < 1 || tokenizer.words().at(word).empty()) throw std::logic_error("an empty word");
    }
    return 0;
  }
  const std::string path = lgm::scratch_path();
  std::ofstream(path, std::ios::binary).write(data, static_cast<lgm::Index>(size));
  if (size % 5 == 0) return static_cast<int>(lgm::read_vocabulary(path, "").empty());
  if (size % 5 == 1) return static_cast<int>(lgm::read_number_grid(path).size() == 0);
  const lgm::CorpusFile file(path, "", size % 5 == 2 ? 24 : 0);
  std::vector<lgm::Triple> triples;
  file.each_segment({}, [&](const lgm::Segment& segment) { file.parse(segment, triples); });
  for (const auto& [document, word, count] : triples) {
    if (std::min({document, word, count}) < 0 || word >= lgm::kMostWords) throw std::logic_error("out of range");
  }
  return 0;
} catch (const lgm::InputError&) {
  return 0;
}
