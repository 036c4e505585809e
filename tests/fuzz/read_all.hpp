// What the fuzz targets share. Each may meet an InputError; any other exception, or a sanitizer's report, is a finding.
#pragma once

#include <unistd.h>

#include <filesystem>

#include "data/column_kinds.hpp"
#include "data/row_checker.hpp"

namespace lgm {

inline std::string scratch_path() {
  return std::filesystem::temp_directory_path() / fmt::format("lgm-fuzz-{}", getpid());
}

/// Reads every column as `ranks` ranks would, and returns what does not depend on their number.
inline std::string read_all(const std::string& path, const Reading& reading, Index ranks) {
  const auto source = open_source(path, reading);
  const Header& header = source->header();
  Schema schema{.numbered = header.has_pairs ? Numbered{1, 9, true} : Numbered()};
  for (const ColumnKind& kind : column_kinds(header, source->preview(), reading.na_values)) {
    schema.columns.push_back({header.names()[schema.columns.size()], Role::feature, kind.domain});
  }
  if (header.has_pairs) schema.columns.push_back({"x2", Role::feature, Domain::category});
  const auto size = static_cast<Index>(std::filesystem::file_size(path));
  std::vector<Share> shares;
  std::vector<Stretch> stretches;
  for (Index k = 0; k < ranks; ++k) {
    stretches.push_back(
        source->survey(shares.emplace_back(Share{0, size * k / ranks, size * (k + 1) / ranks, size, k, ranks})));
  }
  Cells cells(schema, {path}, Use::predicting, reading.na_values, header.names().at(0));
  RowChecker checker(cells, Missing::impute);
  std::string seen;
  try {
    for (Share& share : shares) {
      share.stretches = stretches;
      source->read(share, cells, [&](Chunk& chunk) {
        checker.check(chunk);
        const Rows rows(chunk.columns);
        for (Index i = 0; i < rows.count(); ++i) {
          seen += fmt::format("\n{} {}:", chunk.place(i).line, rows.sparse_start(i + 1) - rows.sparse_start(i));
          for (Index c = 0; c < schema.width(); ++c) {
            if (!schema.columns[c].has_levels()) seen += fmt::format(" {}", rows.column(c)[i]);
          }
        }
      });
    }
  } catch (const InputError& error) {
    return fmt::format("refused at {}", error.position());
  }
  return seen;
}

inline void require_same_on_any_ranks(const std::string& path, const Reading& reading, Index ranks) {
  try {
    if (read_all(path, reading, 1) != read_all(path, reading, ranks)) throw std::logic_error("the ranks matter");
  } catch (const InputError&) {
    return;
  }
}

}  // namespace lgm
