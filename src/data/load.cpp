#include "data/load.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/error.hpp"
#include "data/row_parser.hpp"
#include "data/standardize.hpp"

namespace lgm {
namespace {

/// Every rank tokenises all the text, since gzip cannot be entered midway, but converts and keeps only every
/// so-many-th run of this many records.
constexpr Index kRunRecords = 1024;

/// Reads this rank's runs of records. Returns how many rows of each run it kept.
std::vector<std::uint64_t> read_share(const Cluster& cluster, const Strings& paths, RowParser& parser) {
  std::vector<std::uint64_t> kept;
  Index records = 0;
  try {
    for (Index file = 0; file < std::ssize(paths); ++file) {
      bool in_header = true;
      read_csv(paths[file], [&](const CsvRecord& record) {
        if (std::exchange(in_header, false)) {
          parser.begin_file(Header(paths[file], record));
          return true;
        }
        const Index run = records / kRunRecords;
        kept.resize(run + 1);
        if (run % cluster.size() == cluster.rank() && parser.parse(record, file)) ++kept[run];
        ++records;
        return true;
      });
    }
  } catch (const InputError& error) {
    throw InputError(error.what(), records);  // So the first fault is reported, whichever rank met it.
  }
  return kept;
}

Strings describe_missing(Cluster& cluster, const RowParser& parser, const Schema& schema, const Strings& paths,
                         const std::string& missing) {
  std::vector<std::uint64_t> counts = parser.missing_counts();
  cluster.sum(counts);
  Strings parts;
  for (std::size_t c = 0; c < counts.size(); ++c) {
    if (counts[c] > 0) parts.push_back(fmt::format("{} in '{}'", counts[c], schema.columns[c].name));
  }
  if (parts.empty()) return {};
  return {
      fmt::format("{}: missing values (--missing {}): {}.", fmt::join(paths, ", "), missing, fmt::join(parts, ", "))};
}

using SettleLevels = std::function<Strings(Index column, const std::vector<Level>& found)>;

/// The rows in the data's own units. `settle` sees each column's levels, before they are looked up in `schema`.
Loaded read_rows(Cluster& cluster, const Strings& paths, const Schema& schema, const std::string& missing, Use use,
                 const SettleLevels& settle) {
  const Missing policy = missing == "error" ? Missing::error : (missing == "drop" ? Missing::drop : Missing::impute);
  RowParser parser(schema, paths, policy, use == Use::predicting);
  std::vector<std::uint64_t> kept;
  cluster.together([&] { kept = read_share(cluster, paths, parser); });

  std::array<double, 2> runs{static_cast<double>(kept.size()), -static_cast<double>(kept.size())};
  cluster.maximum(runs);
  cluster.together([&] {
    if (runs[0] != -runs[1]) refuse("{}: the ranks see files of different lengths.", fmt::join(paths, ", "));
  });
  cluster.sum(kept);
  std::vector<Index> positions;
  Index rows = 0;
  for (Index run = 0; run < std::ssize(kept); ++run) {
    const Index end = rows + static_cast<Index>(kept[run]);
    for (Index row = rows; run % cluster.size() == cluster.rank() && row < end; ++row) positions.push_back(row);
    rows = end;
  }
  cluster.together([&] {
    if (rows == 0 && use != Use::predicting) refuse("{}: there is no complete row below the header.", paths[0]);
  });

  Strings warnings = describe_missing(cluster, parser, schema, paths, missing);
  std::vector<Vector> columns = parser.take_columns();
  for (Index c = 0; c < std::ssize(columns); ++c) {
    if (!schema.columns[c].has_levels()) continue;
    const std::vector<Level> found = parser.levels(c).on_all_ranks(cluster);
    cluster.together([&] { std::ranges::move(settle(c, found), std::back_inserter(warnings)); });
    parser.levels(c).recode(schema.columns[c].levels, entries(columns[c]));
  }
  return {distribute(cluster, std::move(columns), positions, Blocks::for_rows(rows)), std::move(warnings)};
}

}  // namespace

Loaded load_and_measure(Cluster& cluster, const Options& options, bool real_target, Schema& schema) {
  Loaded loaded = read_rows(cluster, options.data, schema, options.missing, Use::scoring,
                            [&](Index c, const std::vector<Level>& found) {
                              Column& column = schema.columns[c];
                              column.levels = choose_levels(column, found, options.positive, options.data);
                              return Strings();
                            });
  measure_columns(cluster, loaded.shard, options, real_target, schema);
  standardize_features(schema, options.missing == "impute", loaded.shard);
  return loaded;
}

Loaded load(Cluster& cluster, const Strings& paths, const Schema& schema, const std::string& missing, Use use) {
  Loaded loaded = read_rows(cluster, paths, schema, missing, use, [&](Index c, const std::vector<Level>& found) {
    return check_levels(schema.columns[c], found, paths);
  });
  standardize_features(schema, missing == "impute", loaded.shard);
  return loaded;
}

}  // namespace lgm
