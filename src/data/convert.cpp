#include "data/convert.hpp"

#include <map>
#include <set>

#include "data/column_kinds.hpp"
#include "data/files.hpp"
#include "data/level_order.hpp"
#include "data/row_checker.hpp"
#include "hdf5/table.hpp"

namespace lgm {
namespace {

/// For a column of whole numbers, whether it is kept as text, where a later row has overturned what the first ones
/// said.
using Retyped = std::map<std::string, bool>;

/// Thrown to begin again with a longer Retyped.
struct TypeHasChanged {};

/// The schema of every named column, with types chosen so that training on the output equals training on the original.
/// A column's `levels` are the order that its source chose.
Schema schema_of(const Spec& spec, Source& source, const Retyped& retyped) {
  const Header& header = source.header();
  const std::vector<ColumnKind> kinds = column_kinds(header, source.preview(), spec.data.reading.na_values);
  std::set<Index> ignored;
  std::set<Index> categorical;
  for (const std::string& name : spec.data.ignore) ignored.insert(header.require(name, "--ignore"));
  for (const std::string& name : spec.data.categorical) categorical.insert(header.require(name, "--categorical"));

  Schema schema{.numbered = header.has_pairs ? Numbered::any() : Numbered()};
  if (header.matrix_width > 0) schema.numbered = {1, header.matrix_width + 1, false, 0, header.is_transposed};
  for (Index field = 0; field < std::ssize(kinds); ++field) {
    const ColumnKind& kind = kinds[field];
    const std::string& name = header.names()[field];
    if (ignored.contains(field) || name.empty()) continue;
    const bool is_declared = categorical.contains(field) || kind.is_declared;
    const bool has_spellings = retyped.contains(name) ? retyped.at(name) : kind.has_spellings;
    const bool keeps_text = is_declared || (has_spellings && !kind.has_fractions);
    schema.columns.push_back({.name = name,
                              .domain = keeps_text ? Domain::category : kind.domain,
                              .required_by = is_declared ? "--categorical" : "",
                              .is_text = kind.is_text});
  }
  if (schema.columns.empty()) refuse("{}: no column is left to convert.", header.where());
  return LevelOrders("", source).applied_to(std::move(schema));
}

std::vector<hdf5::Field> fields_of(const Schema& schema) {
  using Kind = hdf5::Field::Kind;
  std::vector<hdf5::Field> fields;
  for (const Column& column : schema.columns) {
    const Kind of_number = column.domain == Domain::time ? Kind::time : Kind::number;
    fields.push_back({.name = column.name,
                      .kind = column.has_levels() ? Kind::coded : of_number,
                      .is_categorical = !column.required_by.empty(),
                      .is_ordered = !column.levels.empty()});
  }
  return fields;
}

/// Ids that a double would spoil are kept as text, unless they are too many to be categories.
void check_types(Cells& cells, Retyped& retyped) {
  const Retyped before = retyped;
  for (Index c = 0; c < cells.schema().width(); ++c) {
    const Column& column = cells.schema().columns[c];
    if (cells.has_met_code(c)) retyped.try_emplace(column.name, true);
    if (cells.levels(c).is_overfull() && column.required_by.empty()) retyped[column.name] = false;
  }
  if (retyped != before) throw TypeHasChanged();
}

Converted convert_once(const Spec& spec, const OutputPath& path, const NextPart& next_part, Retyped& retyped) {
  Index file = 0;
  std::unique_ptr<Source> source = next_part(file, {}, true);
  if (!source) refuse("{}: there is no row.", spec.data.name());
  Converted result{.schema = schema_of(spec, *source, retyped)};

  Cells cells(result.schema, spec.data.files, Use::predicting, spec.data.reading.na_values);
  cells.is_converting = true;
  cells.keeps_blank_rows = source->header().names().size() == 1;
  for (Index c = 0; c < result.schema.width(); ++c) {
    for (const std::string& level : result.schema.columns[c].levels) cells.levels(c).add(level, level);
  }
  RowChecker checker(cells, Missing::drop);
  hdf5::TableWriter writer(path, fields_of(result.schema));
  for (; source; source = next_part(file, result.schema.numbered, false)) {
    if (source->header().has_pairs && !result.schema.numbered.is_sparse) {
      refuse("{} has index:value pairs, but {} is a table.", spec.data.files[file], spec.data.name());
    }
    source->read({file}, cells, [&](Chunk& chunk) {
      check_types(cells, retyped);
      checker.check(chunk);
      writer.append(chunk.columns.dense, chunk.columns.sparse);
      result.rows += chunk.columns.rows;
    });
  }
  if (result.rows == 0) refuse("{}: there is no row below the header.", spec.data.name());

  std::vector<Strings> levels;
  for (Column& column : result.schema.columns) {
    column.levels = cells.levels(std::ssize(levels)).names();
    // The output declares such a column as categories, whose names a reader then takes as they are.
    if (!column.required_by.empty() && !column.is_text && std::ranges::all_of(column.levels, is_numeric_level))
      column.levels = spellings_in(column, column.levels);
    levels.push_back(column.levels);
  }
  writer.commit(levels);
  result.warnings = cells.warnings();
  return result;
}

}  // namespace

Converted convert(const Spec& spec, const OutputPath& path, const NextPart& next_part) {
  require_distinct_rows(spec.data.files, spec.data.reading);
  for (Retyped retyped;;) {
    try {
      return convert_once(spec, path, next_part, retyped);
    } catch (const TypeHasChanged&) {
      continue;
    }
  }
}

Converted convert(const Spec& spec, const OutputPath& path) {
  Index opened = 0;
  return convert(spec, path, [&](Index& file, const Numbered& numbered, bool is_first) {
    if (is_first) opened = 0;
    file = opened++;
    return file < std::ssize(spec.data.files) ? open_source(spec.data.files[file], spec.data.reading, numbered)
                                              : nullptr;
  });
}

}  // namespace lgm
