#pragma once

#include "data/formats/source.hpp"

namespace lgm {

/// How ranks share text. Each reads its own range of a plain file. A gzipped or re-encoded one cannot be entered
/// midway, so all its sharers unpack it, and take turns to parse a segment.
class TextFile : public Source {
 public:
  [[nodiscard]] Stretch survey(const Share& share) const final;

 protected:
  TextFile(std::string path, std::string encoding, bool has_quotes, Cut body);

  [[nodiscard]] const std::string& path() const { return path_; }
  void each_segment(const Share& share, const std::function<void(const Segment&, bool ends_file)>& visit) const;

  /// `parse` appends the segment's rows to the chunk, and may refuse one.
  using Parse =
      std::function<void(const Segment&, bool ends_file, const std::vector<std::optional<Index>>& fields, Chunk&)>;
  void read_chunks(const Share& share, Cells& cells, const ChunkSink& sink, const Parse& parse) const;

 private:
  std::string path_;
  std::string encoding_;
  bool has_quotes_;
  Cut body_;
};

}  // namespace lgm
