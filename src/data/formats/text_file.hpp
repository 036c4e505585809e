#pragma once

#include "data/formats/text_body.hpp"

namespace lgm {

/// A Source of text, which makes a chunk of each segment.
class TextFile : public Source, protected TextBody {
 public:
  using TextBody::TextBody;
  [[nodiscard]] Stretch survey(const Share& share) const final { return TextBody::survey(share); }

 protected:
  /// `parse` appends the segment's rows to the chunk, and may refuse one.
  using Parse = std::function<void(const Segment&, const std::vector<std::optional<Index>>& fields, Chunk&)>;
  void read_chunks(const Share& share, Cells& cells, const ChunkSink& sink, const Parse& parse) const;
};

}  // namespace lgm
