#include "data/formats/libsvm_file.hpp"

#include <algorithm>
#include <charconv>

#include "data/formats/text_file.hpp"
#include "data/text/line_words.hpp"

namespace lgm {
namespace {

bool is_pair(std::string_view word) { return word.find(':') != std::string_view::npos; }

/// Calls visit(line, label, the first word after it, the other words) for each line that has a word.
template <class Visit>
void each_row(const Segment& segment, Visit visit) {
  std::string_view text = segment.text;
  for (Index line = segment.start.line; !text.empty(); ++line) {
    LineWords words(text);
    const std::string_view first = words.next();
    if (first.empty()) continue;
    visit(line, is_pair(first) ? std::string_view() : first, is_pair(first) ? first : words.next(), words);
  }
}

class LibsvmFile final : public TextFile {
 public:
  LibsvmFile(const std::string& path, const Top& top, const Reading& reading)
      : TextFile(path, reading.encoding, false, top.start),
        header_(path, {"y"}, "The others are x1, x2, ..., by their index.") {
    header_.label = 0;
    header_.has_pairs = true;
    if (!reading.decimal.empty()) decimal_.mark = reading.decimal[0];
    each_row({top.text}, [&](Index /*line*/, std::string_view label, auto&&... /*pairs*/) {
      if (labels_.size() < 1000) labels_.push_back({std::string(label)});
    });
  }

  [[nodiscard]] const Header& header() const override { return header_; }
  [[nodiscard]] Preview preview() override { return {labels_, decimal_}; }

  void read(const Share& share, Cells& cells, const ChunkSink& sink) override {
    const bool copies_label = cells.id_field(header_).has_value();
    read_chunks(share, cells, sink, [&](const Segment& segment, const auto& fields, Chunk& chunk) {
      const auto labelled = std::ranges::find(fields, std::optional<Index>(0));
      each_row(segment, [&](Index line, std::string_view label, std::string_view word, LineWords& words) {
        const Place place{share.file, line};
        if (labelled != fields.end()) {
          const Index c = labelled - fields.begin();
          chunk.columns.dense[c].push_back(value_of_label(c, label, place, cells));
        }
        if (copies_label) chunk.columns.ids.emplace_back(label);
        pairs_.clear();
        for (; !word.empty(); word = words.next()) {
          if (!word.starts_with("qid:")) add_pair(word, place, cells.paths());
        }
        append_pairs(place, cells.paths(), chunk.columns.sparse);
        chunk.lines.push_back(line);
      });
    });
  }

 private:
  double value_of_label(Index column, std::string_view label, const Place& place, Cells& cells) const try {
    return cells.from_text(column, label, decimal_, place);
  } catch (const InputError&) {
    if (label.find(',') == std::string_view::npos) throw;
    place.refuse(cells.paths(),
                 "the label is {}, so the row has several, but a model has one target.\n"
                 "Write a file for each label, with 1 where a row has it and 0 elsewhere.",
                 quoted_field(label));
  }

  void add_pair(std::string_view word, const Place& place, const Strings& paths) {
    std::int32_t index = -1;
    const char* colon = std::from_chars(word.begin(), word.end(), index).ptr;
    const auto value =
        colon != word.end() && *colon == ':' ? parse_number({colon + 1, word.end()}, decimal_) : std::nullopt;
    if (!value || std::abs(*value) >= kLargestValue || index < 0 || index > SparseRows::kLargestIndex) {
      place.refuse(paths,
                   "pair {} is {}, but LIBSVM needs index:value, with an index from 0 to {} and a finite number.",
                   pairs_.size() + 1, quoted_field(word), SparseRows::kLargestIndex);
    }
    pairs_.emplace_back(index, value.value());
  }

  void append_pairs(const Place& place, const Strings& paths, SparseRows& rows) {
    if (!std::ranges::is_sorted(pairs_)) std::ranges::sort(pairs_);
    const auto twice = std::ranges::adjacent_find(pairs_, {}, &Pair::first);
    if (twice != pairs_.end()) place.refuse(paths, "the index {} stands twice in the row.", twice->first);
    for (const auto& [index, value] : pairs_) {
      rows.indices.push_back(index);
      rows.values.push_back(value);
    }
    rows.ends.push_back(std::ssize(rows.values));
  }

  using Pair = std::pair<std::int32_t, double>;
  Header header_;
  Decimal decimal_;
  std::vector<Strings> labels_;
  std::vector<Pair> pairs_;
};

}  // namespace

bool is_libsvm(std::string_view top, bool expected) {
  // The first line that is more than a number decides. A table's is its header.
  while (!top.empty()) {
    LineWords words(top);
    std::string_view word = words.next();
    if (word.empty()) continue;
    const bool has_number = parse_number(word).has_value();
    if (!is_pair(word)) word = words.next();
    if (word.empty() && has_number) continue;
    const std::size_t colon = word.starts_with("qid:") ? 3 : word.find_first_not_of("0123456789");
    return colon > 0 && colon < word.size() && word[colon] == ':' && looks_numeric(word.substr(colon + 1));
  }
  return expected;
}

std::unique_ptr<Source> open_libsvm(const std::string& path, const Top& top, const Reading& reading) {
  return std::make_unique<LibsvmFile>(path, top, reading);
}

}  // namespace lgm
