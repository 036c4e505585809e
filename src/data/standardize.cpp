#include "data/standardize.hpp"

#include <array>

#include "core/error.hpp"

namespace lgm {
namespace {

/// The weighted mean of term(value) over the values that are not missing.
template <class Term>
double mean_of(Cluster& cluster, const Shard& shard, const Vector& values, const Vector& weights, Term term) {
  std::array<ExactSum, 2> sums;
  for (Index first = 0; first < values.size(); first += shard.blocks.block_rows) {
    std::array<double, 2> block{};
    for (Index i = first; i < std::min(values.size(), first + shard.blocks.block_rows); ++i) {
      if (std::isnan(values[i])) continue;
      block[0] += weights[i] * term(values[i]);
      block[1] += weights[i];
    }
    add_each(sums, block);
  }
  cluster.sum(sums);
  return sums[0].value() / sums[1].value();
}

void measure(Cluster& cluster, const Shard& shard, const Vector& values, const Vector& weights, Column& column) {
  std::array<double, 2> extremes{-kInfinity, -kInfinity};
  for (Index i = 0; i < values.size(); ++i) {
    if (weights[i] > 0) extremes = {std::fmax(extremes[0], values[i]), std::fmax(extremes[1], -values[i])};
  }
  cluster.maximum(extremes);
  // A constant is told by its range: its computed sd can be rounding error, and not 0.
  if (extremes[0] <= -extremes[1]) {
    column.mean = std::isfinite(extremes[0]) ? extremes[0] : 0;
    column.sd = 0;
    return;
  }
  column.mean = mean_of(cluster, shard, values, weights, [](double x) { return x; });
  column.sd = std::sqrt(mean_of(cluster, shard, values, weights, [&](double x) { return square(x - column.mean); }));
}

}  // namespace

void measure_columns(Cluster& cluster, const Shard& shard, const Options& options, bool real_target, Schema& schema) {
  const auto weight = schema.find(Role::weight);
  const auto offset = schema.find(Role::offset);
  const Vector weights = weight ? shard.columns[*weight] : Vector::Ones(shard.local_rows());
  const double mean_weight = mean_of(cluster, shard, weights, Vector::Ones(weights.size()), [](double w) { return w; });
  cluster.together([&] {
    if (mean_weight == 0) refuse("{}: column '{}' gives every row the weight 0.", options.data[0], options.weights);
  });
  // Centring would give a GLM the intercept that --no-intercept takes away.
  const bool centred = options.intercept || options.model != "glm";

  for (Index c = 0; c < std::ssize(schema.columns); ++c) {
    Column& column = schema.columns[c];
    Vector values = shard.columns[c];
    if (column.role == Role::target && real_target) {
      if (options.transform == "log") values = values.unaryExpr([](double y) { return std::log(y); });
      if (options.transform == "log1p") values = values.unaryExpr([](double y) { return std::log1p(y); });
      if (offset) values -= shard.columns[*offset];
    } else if (column.role != Role::feature || column.has_levels()) {
      continue;
    }
    measure(cluster, shard, values, weights, column);
    if (!options.standardize) continue;
    column.centre = centred ? column.mean : 0;
    const double size = std::hypot(column.sd, column.mean - column.centre);
    column.scale = size > 0 ? size : 1;
  }
}

void standardize_features(const Schema& schema, bool impute, Shard& shard) {
  for (const Index c : schema.features()) {
    const Column& column = schema.columns[c];
    if (column.has_levels()) continue;
    for (double& x : shard.columns[c]) x = ((impute && std::isnan(x) ? column.mean : x) - column.centre) / column.scale;
  }
}

}  // namespace lgm
