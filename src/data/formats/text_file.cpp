#include "data/formats/text_file.hpp"

namespace lgm {

void TextFile::read_chunks(const Share& share, Cells& cells, const ChunkSink& sink, const Parse& parse) const {
  const auto fields = cells.bind(header(), share.file);
  Index expected_rows = 0;
  each_segment(share, [&](const Segment& segment) {
    Chunk chunk{.file = share.file,
                .offset = segment.start.offset,
                .bytes = std::ssize(segment.text),
                .first_line = segment.start.line};
    chunk.columns.dense.resize(fields.size());
    for (std::vector<double>& column : chunk.columns.dense) column.reserve(expected_rows + expected_rows / 8);
    chunk.lines.reserve(expected_rows + expected_rows / 8);
    try {
      parse(segment, fields, chunk);
    } catch (const InputError&) {
      chunk.fault = std::current_exception();
    }
    expected_rows = chunk.columns.rows = std::ssize(chunk.lines);
    cells.complete(fields, chunk);
    sink(chunk);
  });
}

}  // namespace lgm
