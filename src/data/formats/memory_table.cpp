#include "data/formats/memory_table.hpp"

#include "data/load.hpp"

namespace lgm {
namespace {

using Texts = std::span<const std::string>;

Index length_of(const ColumnView& column) {
  return std::visit([](auto values) { return std::ssize(values); }, column.values);
}

Strings names_in(const TableView& table) {
  Strings names;
  for (const ColumnView& column : table) names.push_back(column.name);
  return names;
}

class MemoryTable final : public Source {
 public:
  MemoryTable(const TableView& table, int rank) : table_(table), header_(name_of_table(rank), names_in(table)) {
    if (table.empty()) refuse("{} has no columns.", header_.where());
    for (const ColumnView& column : table) {
      if (length_of(column) == length_of(table[0])) continue;
      refuse("{}: column '{}' has {} values, but '{}' has {}.", header_.where(), column.name, length_of(column),
             table[0].name, length_of(table[0]));
    }
  }

  [[nodiscard]] const Header& header() const override { return header_; }

  /// A column's kind comes from its C++ type and not from its values, so the result cannot depend on which rows the
  /// first rank has.
  [[nodiscard]] Preview preview() override {
    Preview preview;
    for (std::size_t c = 0; c < table_.size(); ++c) {
      if (std::holds_alternative<Texts>(table_[c].values)) preview.categorical.push_back(header_.names()[c]);
    }
    return preview;
  }

  void read(const Share& share, Cells& cells, const ChunkSink& sink) override {
    constexpr Index kChunkRows = 4096;
    const std::vector<std::optional<Index>> fields = cells.bind(header_, share.file);
    const Index rows = length_of(table_[0]);
    for (Index first = 0; first < rows; first += kChunkRows) {
      Chunk chunk{{std::min(kChunkRows, rows - first)}, share.file, first};
      chunk.columns.dense.resize(fields.size());
      for (Index c = 0; c < std::ssize(fields); ++c) {
        if (const auto field = fields[c]) read_column(c, table_[*field], cells, chunk);
      }
      cells.complete(fields, chunk);
      sink(chunk);
    }
  }

 private:
  static void read_column(Index c, const ColumnView& column, Cells& cells, Chunk& chunk) {
    std::vector<double>& values = chunk.columns.dense[c];
    values.resize(chunk.columns.rows);
    if (const auto* texts = std::get_if<Texts>(&column.values)) {
      return convert_rows(
          chunk, [&](Index i) { values[i] = cells.from_text(c, (*texts)[chunk.offset + i], {}, chunk.place(i)); });
    }
    std::ranges::copy(std::get<ConstSpan>(column.values).subspan(chunk.offset, values.size()), values.begin());
    cells.from_numbers(c, false, chunk);
  }

  const TableView& table_;
  Header header_;
};

}  // namespace

std::unique_ptr<Source> open_memory_table(const DataView& view, int rank) {
  if (std::holds_alternative<SparseView>(view)) refuse("a GLM or a GP needs a table, and not documents.");
  return is_in_memory(view) ? std::make_unique<MemoryTable>(std::get<TableView>(view), rank) : nullptr;
}

}  // namespace lgm
