#include "train/data/fold_column.hpp"

#include "core/bytes.hpp"
#include "core/error.hpp"
#include "data/choose_columns.hpp"
#include "data/standardize.hpp"
#include "model/model.hpp"

namespace lgm {

/// The model's own columns are read with it, so that the same rows are dropped.
std::vector<double> read_fold_column(Cluster& cluster, const Spec& spec, const Input& input, const FoldColumn& column,
                                     Index rows) {
  const char* option = column.is_ordered ? "fold-in-order" : "fold-by";
  Strings unused;
  Schema schema = choose_columns(cluster, spec, input.table, target_column(spec), unused);
  const Index c = schema.find(column.name).value_or(schema.width());
  if (c == schema.width())
    schema.columns.push_back(choose_lone_column(cluster, spec, input.table, column.name, option, !column.is_ordered));
  if (column.is_ordered && schema.columns[c].has_levels())
    refuse_option(option, "needs numbers or ISO dates, and '{}' holds categories.", column.name);
  Spec plain = spec;
  plain.data.indicates_missing = plain.solver.certifiable = false;
  const Shard shard =
      load_and_measure(cluster, plain, input, likelihood_of(spec).support == Support::real, schema).shard;
  std::string own;
  cluster.together([&] {
    shard.each_block([&](const Rows& block, Index /*first_row*/) {
      for (const double value : ConstSpan(block.column(c), block.count())) put(own, value);
    });
  });
  std::vector<double> all;
  for (const std::string& message : cluster.gather_all(own)) {
    for (std::string_view bytes = message; !bytes.empty();) all.push_back(take<double>(bytes));
  }
  if (std::ssize(all) != rows || as_vector(all).hasNaN())
    refuse_option(option, "needs a value of '{}' in every row.", column.name);
  return all;
}

}  // namespace lgm
