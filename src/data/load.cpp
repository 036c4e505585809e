#include "data/load.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "core/plural.hpp"
#include "data/computed_columns.hpp"
#include "data/exchange.hpp"
#include "data/files.hpp"
#include "data/row_map.hpp"
#include "data/shares.hpp"
#include "data/split.hpp"
#include "data/standardize.hpp"
#include "formula/expression.hpp"
#include "hdf5/table.hpp"

namespace lgm {
namespace {

/// The result of first reading this rank's share of the files. `held` has the rows only if they fit in memory.
struct Scan {
  std::vector<Extent> extents;
  bool is_held = true;
  Columns held;
  double bytes = 0;
};

/// The memory that rows need, including the temporary copies made while they are sent to their owners.
double bytes_to_hold(Index rows, Index width, Index sparse_entries) {
  return 8.0 * static_cast<double>(rows * (width + 5) + 4 * sparse_entries);
}

double bytes_of_files(const Strings& paths) {
  double total = 0;
  for (const std::string& path : paths) {
    std::error_code error;
    if (const auto size = std::filesystem::file_size(path, error); !error) total += static_cast<double>(size);
  }
  return total;
}

/// The total number of rows, if all the files are HDF5.
std::optional<Index> count_hdf5_rows(Cluster& cluster, const Input& input, const Schema& schema) {
  return cluster.from_root([&]() -> std::optional<Index> {
    if (!std::ranges::all_of(input.paths, hdf5::is_hdf5)) return std::nullopt;
    Index total = 0;
    for (const std::string& path : input.paths)
      total += open_source(path, input.reading, schema.numbered)->row_count().value_or(0);
    return total;
  });
}

/// How many bytes of rows a rank may hold, and whether more than that is streamed or refused.
struct Allowance {
  double bytes;
  bool streams;
  std::string source;  ///< Where the limit comes from, for an error message.
};

Allowance allowance_for(Cluster& cluster, const Input& input, bool is_hdf5) {
  constexpr double kHeldForOnePass = 64e6;
  if (input.table != nullptr) return {kInfinity, false, ""};
  const MemoryBudget budget = cluster.memory_of_rank();
  const bool streams = is_hdf5 || input.reuse != Reuse::often;
  if (input.memory > 0 && input.memory <= budget.bytes)
    return {input.memory * input.share_of_memory, streams, "--memory"};
  const double bytes = streams ? budget.bytes / 2 * input.share_of_memory : budget.bytes;
  return {input.reuse == Reuse::once ? std::min(bytes, kHeldForOnePass) : bytes, streams,
          fmt::format("it has ({})", budget.describe())};
}

Scan scan(Cluster& cluster, const Input& input, const Allowance& allowance, Index known_rows, Cells& cells,
          RowChecker& checker) {
  const Index width = cells.schema().width();
  const double limit = cells.use() == Use::predicting && allowance.streams ? -1 : allowance.bytes;
  Scan found{.is_held = bytes_to_hold(known_rows / cluster.size(), width, 0) <= limit};
  found.held.dense.resize(cells.schema().columns.size());
  // Growing by doubling would touch twice the memory, and hold half as much again while it copies.
  const auto expected_rows = [&](const Chunk& first) {
    if (input.table != nullptr) return input.table->row_count().value_or(0);
    if (known_rows > 0) return known_rows / cluster.size() + std::ssize(input.paths) + 1;
    // This estimate is too low for compressed text. Under ulimit, even room that stays empty counts.
    if (first.bytes == 0 || has_process_limit()) return Index{0};
    constexpr double kMargin = 1.25;
    const double rows = kMargin * bytes_of_files(input.paths) / cluster.size() *
                        static_cast<double>(first.columns.rows) / static_cast<double>(first.bytes);
    return static_cast<Index>(std::min(rows, limit / bytes_to_hold(1, width, 0)));
  };
  const ChunkSink sink = [&](Chunk& chunk) {
    heed_stop();
    const Index rows_read = chunk.columns.rows;
    checker.check(chunk);
    found.extents.push_back(
        {chunk.file, chunk.offset, rows_read, chunk.columns.rows, 0, chunk.bytes, chunk.first_line});
    found.bytes += bytes_to_hold(chunk.columns.rows, width, std::ssize(chunk.columns.sparse.values));
    found.is_held = found.is_held && found.bytes <= limit;
    if (found.is_held && found.held.rows == 0) found.held.reserve(expected_rows(chunk));
    if (found.is_held) return found.held.append(chunk.columns, 0, chunk.columns.rows);
    found.held = {};
    if (allowance.streams) return;
    refuse(
        "{}: a rank's rows need more than {}, and only HDF5 can be streamed.\n"
        "Make it HDF5 with `lgm convert`, or use more ranks or more memory.",
        input.paths[chunk.file], allowance.source);
  };
  if (input.table == nullptr) {
    read_shares(cluster, input.reading, cells, sink);
  } else {
    cluster.together([&] { input.table->read({.file = cluster.rank()}, cells, sink); });
  }
  return found;
}

Strings describe_missing(const Input& input, const Schema& schema, const std::vector<std::uint64_t>& counts,
                         Index dropped) {
  Strings parts;
  for (std::size_t c = 0; c < counts.size(); ++c) {
    if (counts[c] > 0) parts.push_back(fmt::format("{} in '{}'", counts[c], schema.columns[c].name));
  }
  if (parts.empty()) return {};
  return {fmt::format("{}{}: missing values (--missing {}): {}.{}", input.paths[0],
                      input.paths.size() > 1 ? ", ..." : "", name_of(input.missing), fmt::join(parts, ", "),
                      dropped > 0 ? fmt::format(" Rows dropped: {}.", dropped) : "")};
}

Strings describe_far_values(Cluster& cluster, const Input& input, const Schema& schema, const RowChecker& checker) {
  std::vector<std::uint64_t> counts = checker.far_counts();
  cluster.sum(counts);
  const auto worst = std::ranges::max_element(counts);
  if (worst == counts.end() || *worst == 0) return {};
  const Column& column = schema.columns[worst - counts.begin()];
  const auto others = std::ssize(counts) - std::ranges::count(counts, 0U) - 1;
  return {fmt::format(
      "{}: in {}, column '{}'{} lies far outside its training values, which span {:.6g} to {:.6g}{}.\n"
      "Those predictions are extrapolations. Check the units, or train on rows that cover them.",
      input.paths[0], count_of(*worst, "row"), column.name, others > 0 ? fmt::format(", like {} more,", others) : "",
      column.least, column.most, column.domain == Domain::time ? " days since 1970" : "")};
}

Shard held_shard(Cluster& cluster, const Blocks& blocks, const Schema& schema, Cells& cells, Scan found) {
  for (Index c = 0; c < std::ssize(schema.columns); ++c) {
    if (schema.columns[c].has_levels()) cells.levels(c).recode(schema.columns[c], found.held.dense[c]);
  }
  std::vector<RowRun> runs;
  runs.reserve(found.extents.size());
  for (const Extent& extent : found.extents) runs.push_back({extent.first_row, extent.rows_kept});
  return distribute_runs(cluster, blocks, std::move(found.held), runs);
}

/// How many rows of a streamed shard to fetch at a time. Two such windows are in memory at once, and beyond a few
/// megabytes a larger one gains nothing, since it no longer fits the cache.
Index window_rows(const Cluster& cluster, const Blocks& blocks, double shard_bytes, double limit) {
  if (blocks.rows == 0) return blocks.block_rows;
  const double row_bytes = shard_bytes * cluster.size() / static_cast<double>(blocks.rows);
  return std::max(blocks.block_rows, static_cast<Index>(std::min(limit / 4, 32e6) / row_bytes));
}

/// The levels of column `c` that any rank counted, sorted.
std::vector<Level> levels_on_all_ranks(Cluster& cluster, Cells& cells, Index c) {
  std::vector<Level> range = merge_levels(cluster, cells.levels(c).counted());
  std::uint64_t total = range.size();
  cluster.sum(std::span(&total, 1));
  if (total > kMostLevels) {
    refuse("{}: column '{}' has over {} categories. Leave it out with --ignore.", cells.paths()[0],
           cells.schema().columns[c].name, kMostLevels);
  }
  return gather_levels(cluster, std::move(range));
}

using SettleLevels = std::function<Strings(Index column, std::vector<Level> found)>;

/// Reads the rows, without standardising them. `settle` sees each column's levels, before they are looked up in
/// `schema`.
Loaded read_rows(Cluster& cluster, const Input& input, const Schema& schema, Use use, const SettleLevels& settle) {
  if (cluster.is_root() && input.table == nullptr) require_distinct_rows(input.paths, input.reading);
  const auto known_rows = input.table == nullptr ? count_hdf5_rows(cluster, input, schema) : std::nullopt;
  const Allowance allowance = allowance_for(cluster, input, known_rows.has_value());
  const auto new_cells = [&] {
    Cells made(schema, input.paths, use, input.reading.na_values, input.id);
    made.keeps_blank_rows = use == Use::predicting;
    return made;
  };
  Cells cells = new_cells();
  RowChecker checker(cells, input.missing);
  Scan found = scan(cluster, input, allowance, known_rows.value_or(0), cells, checker);
  std::vector<Extent> extents = number_rows(cluster, found.extents);
  Index rows = 0;
  Index rows_read = 0;
  for (const Extent& extent : extents) {
    rows += extent.rows_kept;
    rows_read += extent.rows_read;
  }
  std::uint64_t weightless = checker.weightless_rows();
  cluster.sum(std::span(&weightless, 1));
  rows_read -= static_cast<Index>(weightless);
  cluster.together([&] {
    if (rows_read == 0 && weightless > 0)
      refuse("{}: column '{}' gives every row the weight 0.", input.paths[0],
             schema.columns[schema.find(Role::weight).value()].name);
    if (rows == 0 && use != Use::predicting) refuse("{}: there is no complete row below the header.", input.paths[0]);
  });

  cells.merge_warnings(cluster);
  Loaded loaded{.warnings = cells.warnings()};
  const auto warn = [&](Strings more) { std::ranges::move(more, std::back_inserter(loaded.warnings)); };

  loaded.missing_counts = checker.missing_counts();
  cluster.sum(loaded.missing_counts);
  warn(describe_missing(input, schema, loaded.missing_counts, rows_read - rows));
  if (use == Use::predicting) warn(describe_far_values(cluster, input, schema, checker));
  for (Index c = 0; c < std::ssize(schema.columns); ++c) {
    if (!schema.columns[c].has_levels()) continue;
    std::vector<Level> levels = levels_on_all_ranks(cluster, cells, c);
    cluster.together([&] { warn(settle(c, std::move(levels))); });
  }

  const Blocks blocks = Blocks::for_rows(rows);
  std::array<double, 3> most{found.bytes, found.is_held ? 0.0 : 1.0, checker.has_target() ? 1.0 : 0.0};
  cluster.maximum(most);
  loaded.has_target = most[2] > 0;
  if (most[1] == 0) {
    loaded.shard = held_shard(cluster, blocks, schema, cells, std::move(found));
    return loaded;
  }
  const auto reader = std::make_shared<RowReader>(new_cells(), input.reading, input.missing, std::move(extents));
  loaded.shard = Shard::of_rank(blocks, cluster.rank(), cluster.size());
  loaded.shard.stream = {[reader](Index first, Index count) { return reader->read(first, count); },
                         window_rows(cluster, blocks, most[0], allowance.bytes)};
  return loaded;
}

/// Makes the first level that occurs in `sample` the column's reference level, and recodes `shard` to match.
void choose_reference(Cluster& cluster, const Shard& sample, Index c, Column& column, Shard& shard) {
  double minus_first = -kInfinity;
  cluster.together([&] {
    sample.each_block([&](const Rows& rows, Index /*first_row*/) {
      minus_first = std::max(minus_first, -*std::min_element(rows.column(c), rows.column(c) + rows.count()));
    });
  });
  cluster.maximum(std::span(&minus_first, 1));
  Strings levels = column.levels;
  const auto reference = levels.begin() + static_cast<Index>(-minus_first);
  std::rotate(levels.begin(), reference, reference + 1);
  column.levels = std::move(levels);
  shard.transform([c, first = -minus_first](Columns& columns) {
    for (double& code : columns.dense[c]) code = code == first ? 0 : code + (code < first ? 1 : 0);
  });
}

Schema with_indicators(Schema schema, const std::vector<std::uint64_t>& missing_counts) {
  for (const Index c : schema.features()) {
    if (missing_counts[c] == 0 || schema.columns[c].has_levels()) continue;
    const std::string call = "is.na(" + Expression{Expression::Kind::name, schema.columns[c].name}.source() + ")";
    schema.columns.push_back({.name = call, .expression = call});
  }
  return schema;
}

/// R's survival package takes a status for 1 and 2 if its largest value is 2, and otherwise for 0 and 1. Returns the
/// domain, and whether the rows as they were read fit it already.
std::pair<Domain, bool> domain_of_status(Cluster& cluster, const Shard& shard, Index c) {
  double largest = 0;
  cluster.together([&] {
    shard.each_block([&](const Rows& rows, Index /*first_row*/) {
      largest = std::max(largest, *std::max_element(rows.column(c), rows.column(c) + rows.count()));
    });
  });
  cluster.maximum(std::span(&largest, 1));
  return {largest == 2 ? Domain::status : Domain::indicator, largest <= 1};
}

void measure_on_prior_rows(Cluster& cluster, const Spec& spec, bool real_target, Schema& schema, Shard& shard) {
  constexpr Index kFewestRows = 30;
  cluster.together([&] {
    if (shard.blocks.rows >= kFewestRows) return;
    refuse("{} has {} rows, but --certifiable splits off a tenth, and needs at least {}.", spec.data.name(),
           shard.blocks.rows, kFewestRows);
  });
  const Shard sample = Split::for_prior(spec.solver.seed).of(cluster, shard);
  measure_columns(cluster, sample, spec, real_target, schema);
  for (const Index c : schema.features()) {
    Column& column = schema.columns[c];
    if (column.has_levels() && column.graph.empty()) choose_reference(cluster, sample, c, column, shard);
  }
}

}  // namespace

std::string name_of_table(int rank) { return fmt::format("the table of rank {}", rank); }

Strings names_of_tables(const Cluster& cluster) {
  Strings names(cluster.size());
  for (int rank = 0; rank < cluster.size(); ++rank) names[rank] = name_of_table(rank);
  return names;
}

Loaded load_and_measure(Cluster& cluster, const Spec& spec, const Input& input, bool real_target, Schema& schema) {
  schema.skips_weightless_rows();
  const auto read = [&] {
    return read_rows(cluster, input, schema, Use::scoring, [&](Index c, std::vector<Level> found) {
      return choose_levels(schema.columns[c], std::move(found), spec.data, input.paths);
    });
  };
  Schema unread = schema;
  const std::optional<Index> event = schema.find(Role::event);
  const bool has_status = event && schema.columns[*event].domain == Domain::status;
  if (has_status) schema.columns[*event].domain = Domain::count;
  Loaded loaded = read();
  const bool has_new_scales = settle_expressions(cluster, spec, loaded.shard, schema);
  for (Index c = 0; c < schema.width(); ++c) unread.columns[c].expression = schema.columns[c].expression;
  bool is_final = !spec.data.indicates_missing && !has_new_scales;
  if (has_status) {
    const auto [domain, fits] = domain_of_status(cluster, loaded.shard, *event);
    schema.columns[*event].domain = unread.columns[*event].domain = domain;
    is_final = is_final && fits;
  }
  if (!is_final) {
    schema = spec.data.indicates_missing ? with_indicators(unread, loaded.missing_counts) : unread;
    loaded = {};
    loaded = read();
  }
  if (spec.solver.certifiable) {
    measure_on_prior_rows(cluster, spec, real_target, schema, loaded.shard);
  } else {
    std::ranges::move(measure_columns(cluster, loaded.shard, spec, real_target, schema),
                      std::back_inserter(loaded.warnings));
  }
  Strings constant;
  for (const Index c : schema.features()) {
    if (!schema.columns[c].has_levels() && schema.columns[c].sd == 0) constant.push_back(schema.columns[c].name);
  }
  if (!constant.empty()) {
    loaded.warnings.push_back(fmt::format(
        "{}: column '{}'{} is constant{}.", spec.data.name(), constant[0],
        constant.size() > 1 ? fmt::format(", like {} more,", constant.size() - 1) : "",
        spec.solver.certifiable ? " in the rows that --certifiable splits off, so it is not scaled. Give it "
                                  "units in which its values are of order 1"
                                : ", so the data cannot tell its effect from the intercept"));
  }
  standardize_features(schema, spec.data.missing == Missing::impute, loaded.shard);
  return loaded;
}

Loaded load(Cluster& cluster, const Input& input, const Schema& schema, Use use) {
  Loaded loaded = read_rows(cluster, input, schema, use, [&](Index c, const std::vector<Level>& found) {
    return check_levels(schema.columns[c], found, input.paths, input.allows_unseen);
  });
  standardize_features(schema, input.missing == Missing::impute, loaded.shard);
  return loaded;
}

}  // namespace lgm
