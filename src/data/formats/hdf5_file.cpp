#include "data/formats/hdf5_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/text/dates.hpp"
#include "data/text/time_axis.hpp"
#include "hdf5/table.hpp"

namespace lgm {
namespace {

constexpr Index kChunkValues = 1 << 19;

template <class Work>
auto naming(const std::string& path, Work work) {
  try {
    return work();
  } catch (const std::runtime_error& error) {
    refuse("cannot read {}: {}.", path, error.what());
  }
}

Header header_of(const std::string& path, const hdf5::Table& table) {
  Strings names;
  for (const hdf5::Field& field : table.fields()) names.push_back(field.name);
  Header header(path, names, "--datasets chooses what to read.");
  header.label = table.label();
  header.has_pairs = table.sparse_entries() > 0;
  header.matrix_width = table.matrix().width;
  header.is_transposed = table.matrix().is_transposed;
  return header;
}

std::optional<TimeAxis> axis_of(const hdf5::Field& field) { return TimeAxis::parse(field.units, field.calendar); }

class Hdf5File final : public Source {
  using Kind = hdf5::Field::Kind;

 public:
  Hdf5File(std::string path, std::unique_ptr<hdf5::Table> table)
      : path_(std::move(path)), table_(std::move(table)), header_(header_of(path_, *table_)) {}

  [[nodiscard]] const Header& header() const override { return header_; }
  [[nodiscard]] std::optional<Index> row_count() const override { return table_->rows(); }

  [[nodiscard]] Strings level_order(Index field) const override {
    const hdf5::Field& of = table_->fields()[field];
    return of.is_ordered ? of.levels : Strings();
  }

  [[nodiscard]] Preview preview() override {
    const Index count = std::min({table_->rows(), Index{1000}, chunk_rows()});
    Preview preview{std::vector<Strings>(count)};
    for (Index f = 0; f < std::ssize(table_->fields()); ++f) {
      const hdf5::Field& field = table_->fields()[f];
      Strings column = field.kind == Kind::unreadable ? Strings(count) : texts(f, 0, count);
      // Times of unknown units are still times, so that they are refused if they are used.
      if (TimeAxis::counts_from_date(field.units) && !axis_of(field)) column.assign(count, format_time(0));
      for (Index i = 0; i < count; ++i) preview.rows[i].push_back(std::move(column[i]));
      if (field.is_categorical) preview.categorical.push_back(header_.names()[f]);
    }
    return preview;
  }

  void read(const Share& share, Cells& cells, const ChunkSink& sink) override {
    if (bound_to_ != &cells) {
      fields_ = cells.bind(header_, share.file);
      id_field_ = cells.id_field(header_);
      value_of_code_.assign(fields_.size(), {});
      bound_to_ = &cells;
    }
    const auto [begin, end] = share.of(table_->rows());
    for (Index first = begin; first < end; first += chunk_rows()) {
      const Index count = std::min(chunk_rows(), end - first);
      Chunk chunk{{count, {}, naming(path_, [&] { return table_->sparse(first, count); })}, share.file, first};
      chunk.columns.dense.resize(fields_.size());
      for (Index c = 0; c < std::ssize(fields_); ++c) {
        if (const auto field = fields_[c]) read_column(c, *field, count, cells, chunk);
      }
      if (id_field_) chunk.columns.ids = texts(*id_field_, first, count);
      cells.complete(fields_, chunk);
      sink(chunk);
    }
  }

 private:
  [[nodiscard]] Index chunk_rows() const {
    const Index width = std::ssize(table_->fields()) + table_->sparse_entries() / std::max<Index>(1, table_->rows());
    return std::clamp<Index>(kChunkValues / std::max<Index>(1, width), 16, 1 << 15);
  }

  std::vector<double> numbers(Index field, Index first, Index count) {
    if (table_->fields()[field].kind == Kind::unreadable) {
      refuse("{}: column '{}' holds neither numbers nor text. Leave it out with --ignore.", path_,
             header_.names()[field]);
    }
    return naming(path_, [&] { return table_->numbers(field, first, count); });
  }

  Strings texts(Index field, Index first, Index count) {
    const hdf5::Field& of = table_->fields()[field];
    const std::optional<TimeAxis> axis = axis_of(of);
    Strings all =
        of.kind == Kind::coded || axis ? Strings() : naming(path_, [&] { return table_->texts(field, first, count); });
    if (!all.empty() || count == 0) return all;
    for (const double value : numbers(field, first, count)) {
      if (std::isnan(value)) {
        all.emplace_back();
      } else if (of.kind == Kind::coded) {
        all.push_back(of.levels[static_cast<std::size_t>(value)]);
      } else if (axis) {
        all.push_back(format_time(axis->days(value)));
      } else {
        all.push_back(of.kind == Kind::time ? format_time(value) : fmt::to_string(value));
      }
    }
    return all;
  }

  void read_column(Index c, Index field, Index count, Cells& cells, Chunk& chunk) {
    const hdf5::Field& of = table_->fields()[field];
    std::vector<double>& values = chunk.columns.dense[c];
    values = of.kind == Kind::text ? std::vector<double>(count) : numbers(field, chunk.offset, count);
    // A model that has the column as plain numbers keeps it so.
    const Column& column = cells.schema().columns[c];
    const bool is_time = column.domain != Domain::real && TimeAxis::counts_from_date(of.units);
    const std::optional<TimeAxis> axis = is_time ? axis_of(of) : std::nullopt;
    if (is_time && !axis)
      refuse(
          "{}: column '{}' has the units {}{}, which lgm cannot turn into dates.\nSave it in units such as 'days since "
          "2000-01-01', or without any.",
          path_, column.name, quoted_field(of.units),
          of.calendar.empty() ? "" : " and the calendar " + quoted_field(of.calendar));
    if (const auto unit =
            of.is_duration && !column.has_raw_durations ? TimeAxis::units_in_day_of(of.units) : std::nullopt) {
      for (double& value : values) value /= *unit;
    }
    const Strings digits = of.kind == Kind::number && !axis && cells.needs_digits(c, values)
                               ? naming(path_, [&] { return table_->texts(field, chunk.offset, count); })
                               : Strings();
    if (of.kind == Kind::coded) {
      std::vector<std::optional<double>>& known = value_of_code_[c];
      known.resize(of.levels.size());
      convert_rows(chunk, [&](Index i) {
        if (std::isnan(values[i])) return;
        const auto code = static_cast<std::size_t>(values[i]);
        if (!known[code]) {
          known[code] = of.has_own_missing ? cells.from_name(c, of.levels[code], chunk.place(i))
                                           : cells.from_text(c, of.levels[code], {}, chunk.place(i));
        }
        values[i] = known[code].value();
      });
    } else if (axis) {
      for (double& value : values) value = axis->days(value);
      cells.from_numbers(c, true, chunk);
    } else if (!digits.empty()) {
      cells.from_digits(c, digits, chunk);
    } else if (of.kind == Kind::text) {
      const Strings all = texts(field, chunk.offset, count);
      convert_rows(chunk, [&](Index i) { values[i] = cells.from_text(c, all[i], {}, chunk.place(i)); });
    } else {
      cells.from_numbers(c, of.kind == Kind::time, chunk);
    }
  }

  std::string path_;
  std::unique_ptr<hdf5::Table> table_;
  Header header_;
  const Cells* bound_to_ = nullptr;
  std::vector<std::optional<Index>> fields_;
  std::optional<Index> id_field_;
  std::vector<std::vector<std::optional<double>>> value_of_code_;
};

}  // namespace

std::unique_ptr<Source> open_hdf5(const std::string& path, const Strings& datasets, const Numbered& numbered) {
  const hdf5::MatrixForm expected{numbered.is_sparse ? 0 : numbered.end - numbered.first, numbered.is_transposed};
  return std::make_unique<Hdf5File>(
      path, naming(path, [&] { return std::make_unique<hdf5::Table>(path, datasets, expected); }));
}

}  // namespace lgm
