#include "data/formats/memory_table.hpp"

#include "data/load.hpp"
#include "data/text/dates.hpp"
#include "data/text/time_axis.hpp"

namespace lgm {
namespace {

Strings names_in(const TableView& table) {
  Strings names;
  for (const ColumnView& column : table.columns) names.push_back(column.name);
  return names;
}

class MemoryTable final : public Source {
  using Kind = ColumnView::Kind;

 public:
  MemoryTable(const TableView& table, std::string where) : table_(table), header_(std::move(where), names_in(table)) {
    if (table.columns.empty()) refuse("{} has no columns.", header_.where());
    const ColumnView& first = table.columns[0];
    for (const ColumnView& column : table.columns) {
      if (column.rows == first.rows) continue;
      refuse("{}: column '{}' has {} values, but '{}' has {}.", header_.where(), column.name, column.rows, first.name,
             first.rows);
    }
    header_.has_pairs = static_cast<bool>(table.pairs);
    if (header_.has_pairs) header_.label = 0;
  }

  [[nodiscard]] const Header& header() const override { return header_; }
  [[nodiscard]] std::optional<Index> row_count() const override { return table_.columns[0].rows; }
  [[nodiscard]] Strings level_order(Index field) const override { return table_.columns[field].level_order(); }

  /// The one row is typical of each column's type. So a column's kind cannot depend on which rows the first rank has.
  [[nodiscard]] Preview preview() override {
    constexpr std::array kTypical{"1e0", "1970-01-01", "", "True"};
    Preview preview{{Strings()}};
    for (std::size_t c = 0; c < table_.columns.size(); ++c) {
      const Kind kind = table_.columns[c].kind;
      preview.rows[0].emplace_back(kTypical.at(static_cast<std::size_t>(kind)));
      if (kind == Kind::category) preview.categorical.push_back(header_.names()[c]);
    }
    return preview;
  }

  void read(const Share& share, Cells& cells, const ChunkSink& sink) override {
    const std::vector<std::optional<Index>> fields = cells.bind(header_, share.file);
    const std::optional<Index> id = cells.id_field(header_);
    std::vector<Dictionary> dictionaries(fields.size() + 1);
    const Index rows = table_.columns[0].rows;
    const Index step = std::clamp<Index>((1 << 19) / (std::ssize(fields) + 1), 256, 1 << 15);
    for (Index first = 0; first < rows; first += step) {
      const Index count = std::min(step, rows - first);
      Chunk chunk{
          {count, {}, table_.pairs ? table_.pairs(first, count) : SparseRows()}, share.file, table_.first_row + first};
      chunk.columns.dense.resize(fields.size());
      for (Index c = 0; c < std::ssize(fields); ++c) {
        if (const auto field = fields[c]) read_column(c, table_.columns[*field], count, dictionaries[c], cells, chunk);
      }
      if (id) chunk.columns.ids = texts(table_.columns[*id], first, count, dictionaries.back());
      cells.complete(fields, chunk);
      sink(chunk);
    }
  }

 private:
  /// The names of a column's codes, and the value of each one that has been met.
  struct Dictionary {
    Strings names;
    std::vector<std::optional<double>> values;
  };

  static std::vector<double> fetch(const ColumnView& column, Index first, Index count, Dictionary& dictionary) {
    std::vector<double> values(count);
    if (std::optional<Strings> names = column.read(first, values)) {
      dictionary.values.assign(names->size(), std::nullopt);
      dictionary.names = std::move(*names);
    }
    if (column.kind == Kind::time) {
      for (double& value : values) value = TimeAxis{0, 86400}.days(value);
    }
    return values;
  }

  static Strings texts(const ColumnView& column, Index first, Index count, Dictionary& dictionary) {
    const std::vector<double> values = fetch(column, first, count, dictionary);
    Strings all = std::ranges::any_of(values, may_be_rounded) ? column.digits(first, count) : Strings();
    if (!all.empty()) return all;
    for (const double value : values) {
      if (std::isnan(value)) {
        all.emplace_back();
      } else if (may_be_rounded(value)) {
        refuse("row {}: column '{}' is {}, which is too large a number for an id. Make the column text.",
               first + std::ssize(all) + 1, column.name, value);
      } else if (column.kind == Kind::number || column.kind == Kind::time) {
        all.push_back(column.kind == Kind::time ? format_time(value) : fmt::to_string(value));
      } else {
        all.push_back(dictionary.names.at(static_cast<std::size_t>(value)));
      }
    }
    return all;
  }

  void read_column(Index c, const ColumnView& column, Index count, Dictionary& dictionary, Cells& cells,
                   Chunk& chunk) const {
    std::vector<double>& values = chunk.columns.dense[c] =
        fetch(column, chunk.offset - table_.first_row, count, dictionary);
    if (column.kind == Kind::number && cells.needs_digits(c, values)) {
      const Strings digits = column.digits(chunk.offset - table_.first_row, count);
      if (!digits.empty()) return cells.from_digits(c, digits, chunk);
    }
    if (column.kind == Kind::number || column.kind == Kind::time)
      return cells.from_numbers(c, column.kind == Kind::time, chunk);
    convert_rows(chunk, [&](Index i) {
      if (std::isnan(values[i])) return;
      const auto code = static_cast<std::size_t>(values[i]);
      std::optional<double>& known = dictionary.values.at(code);
      const std::string& name = dictionary.names[code];
      if (!known)
        known = column.has_own_missing ? cells.from_name(c, name, chunk.place(i))
                                       : cells.from_text(c, name, {}, chunk.place(i));
      values[i] = known.value();
    });
  }

  const TableView& table_;
  Header header_;
};

}  // namespace

std::unique_ptr<Source> open_memory_table(const TableView& table, const std::string& name) {
  return std::make_unique<MemoryTable>(table, name);
}

std::unique_ptr<Source> open_memory_table(const DataView& view, int rank) {
  if (std::holds_alternative<SparseView>(view)) refuse("a GLM or a GP needs a table, and not documents.");
  return is_in_memory(view) ? open_memory_table(std::get<TableView>(view), name_of_table(rank)) : nullptr;
}

}  // namespace lgm
