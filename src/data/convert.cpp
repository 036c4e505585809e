#include "data/convert.hpp"

#include <set>

#include "data/column_kinds.hpp"
#include "data/files.hpp"
#include "data/row_checker.hpp"
#include "hdf5/table.hpp"

namespace lgm {
namespace {

/// The schema of every named column, with types chosen so that training on the output equals training on the original.
Schema schema_of(const Spec& spec, Source& source) {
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
    if (ignored.contains(field) || header.names()[field].empty()) continue;
    const bool is_declared = categorical.contains(field) || kind.is_declared;
    const bool keeps_text = is_declared || (kind.has_spellings && !kind.has_fractions);
    schema.columns.push_back({header.names()[field], Role::feature, keeps_text ? Domain::category : kind.domain,
                              is_declared ? "--categorical" : ""});
  }
  if (schema.columns.empty()) refuse("{}: no column is left to convert.", header.where());
  return schema;
}

std::vector<hdf5::Field> fields_of(const Schema& schema) {
  using Kind = hdf5::Field::Kind;
  std::vector<hdf5::Field> fields;
  for (const Column& column : schema.columns) {
    const Kind of_number = column.domain == Domain::time ? Kind::time : Kind::number;
    fields.push_back({column.name, column.has_levels() ? Kind::coded : of_number, {}, !column.required_by.empty()});
  }
  return fields;
}

}  // namespace

Converted convert(const Spec& spec, const OutputPath& path, const NextPart& next_part) {
  Index file = 0;
  std::unique_ptr<Source> source = next_part(file, {});
  if (!source) refuse("{}: there is no row.", spec.data.name());
  Converted result{.schema = schema_of(spec, *source)};
  Strings repeats = warn_of_repeats(spec.data.files);
  Cells cells(result.schema, spec.data.files, Use::predicting, spec.data.reading.na_values);
  RowChecker checker(cells, Missing::drop);
  hdf5::TableWriter writer(path, fields_of(result.schema));
  for (; source; source = next_part(file, result.schema.numbered)) {
    if (source->header().has_pairs && !result.schema.numbered.is_sparse) {
      refuse("{} has index:value pairs, but {} is a table.", spec.data.files[file], spec.data.name());
    }
    source->read({file}, cells, [&](Chunk& chunk) {
      checker.check(chunk);
      writer.append(chunk.columns.dense, chunk.columns.sparse);
      result.rows += chunk.columns.rows;
    });
  }
  if (result.rows == 0) refuse("{}: there is no row below the header.", spec.data.name());
  std::vector<Strings> levels;
  for (Column& column : result.schema.columns)
    levels.push_back(column.levels = cells.levels(std::ssize(levels)).names());
  writer.commit(levels);
  result.warnings = cells.warnings();
  std::ranges::move(repeats, std::back_inserter(result.warnings));
  return result;
}

Converted convert(const Spec& spec, const OutputPath& path) {
  Index opened = 0;
  return convert(spec, path, [&](Index& file, const Numbered& numbered) {
    file = opened++;
    return file < std::ssize(spec.data.files) ? open_source(spec.data.files[file], spec.data.reading, numbered)
                                              : nullptr;
  });
}

}  // namespace lgm
