#include "data/standardize.hpp"

#include <array>

#include "core/error.hpp"
#include "core/simd.hpp"

namespace lgm {
namespace {

/// Visits the values of each measured column a block at a time: the target's as the likelihood sees them.
class MeasuredColumns {
 public:
  MeasuredColumns(const Spec& spec, const Schema& schema, bool real_target)
      : transform_(spec.likelihood.transform), weight_(schema.find(Role::weight)), offset_(schema.find(Role::offset)) {
    for (Index c = 0; c < std::ssize(schema.columns); ++c) {
      const Column& column = schema.columns[c];
      if (column.role == Role::target && real_target) target_ = c;
      if ((column.role == Role::target || column.role == Role::feature) && !column.has_levels()) columns.push_back(c);
    }
  }

  /// `visit(k, values, weights)` is for columns[k]. Returns whether any row of this rank has a weight.
  template <class Visit>
  bool run(Cluster& cluster, const Shard& shard, Visit visit) const {
    const std::vector<double> ones(shard.blocks.block_rows, 1);
    bool has_weight = false;
    cluster.together([&] {
      shard.each_block([&](const Rows& rows, Index /*first_row*/) {
        const ConstSpan weights(weight_ ? rows.column(*weight_) : ones.data(), rows.count());
        has_weight = has_weight || std::ranges::max(weights) > 0;
        for (std::size_t k = 0; k < columns.size(); ++k) {
          visit(k, columns[k] == target_ ? targets(rows).data() : rows.column(columns[k]), weights);
        }
      });
    });
    return has_weight;
  }

  std::vector<Index> columns;

 private:
  [[nodiscard]] std::vector<double> targets(const Rows& rows) const {
    std::vector<double> values(rows.column(target_), rows.column(target_) + rows.count());
    if (transform_ == Transform::log)
      std::ranges::transform(values, values.begin(), [](double y) { return std::log(y); });
    if (transform_ == Transform::log1p)
      std::ranges::transform(values, values.begin(), [](double y) { return std::log1p(y); });
    for (Index i = 0; offset_ && i < rows.count(); ++i) values[i] -= rows.column(*offset_)[i];
    return values;
  }

  Transform transform_;
  Index target_ = -1;
  std::optional<Index> weight_;
  std::optional<Index> offset_;
};

/// Adds to `sums` the weighted sum of term(value), and the weight, over the values that are not missing.
template <class Term>
void add_block(const double* values, ConstSpan weights, Term term, Sums sums) {
  const auto sum_of = [=](auto of) {
    return simd::sum(std::ssize(weights), [=](Index i) {
      const double weighted = weights[i] * of(values[i]);
      return std::isnan(values[i]) ? 0 : weighted;
    });
  };
  sums[0].add(sum_of(term));
  sums[1].add(sum_of([](double /*value*/) { return 1.0; }));
}

}  // namespace

void measure_columns(Cluster& cluster, const Shard& shard, const Spec& spec, bool real_target, Schema& schema) {
  const MeasuredColumns measured(spec, schema, real_target);
  const std::size_t count = measured.columns.size();
  std::vector<ExactSum> sums(2 * count);
  std::vector<double> extremes(2 * count, -kInfinity);  // The largest, and minus the least.
  const bool has_weight = measured.run(cluster, shard, [&](std::size_t k, const double* values, ConstSpan weights) {
    add_block(values, weights, std::identity(), std::span(sums).subspan(2 * k));
    double largest = extremes[2 * k];
    double minus_least = extremes[2 * k + 1];
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (weights[i] == 0) continue;
      largest = std::max(largest, values[i]);
      minus_least = std::max(minus_least, -values[i]);
    }
    extremes[2 * k] = largest;
    extremes[2 * k + 1] = minus_least;
  });
  extremes.push_back(has_weight ? 1 : 0);
  cluster.maximum(extremes);
  cluster.sum(sums);
  cluster.together([&] {
    if (extremes.back() == 0)
      refuse("{}: column '{}' gives every row the weight 0.", spec.data.name(), spec.data.weights);
  });
  const auto mean_at = [&](std::size_t k) { return sums[2 * k].value() / sums[2 * k + 1].value(); };
  for (std::size_t k = 0; k < count; ++k) schema.columns[measured.columns[k]].mean = mean_at(k);

  sums.assign(sums.size(), {});
  measured.run(cluster, shard, [&](std::size_t k, const double* values, ConstSpan weights) {
    const double mean = schema.columns[measured.columns[k]].mean;
    add_block(
        values, weights, [=](double x) { return square(x - mean); }, std::span(sums).subspan(2 * k));
  });
  cluster.sum(sums);
  // Centring would give a GLM the intercept that --no-intercept takes away.
  const bool centred = spec.intercept || spec.model != ModelKind::glm;
  for (std::size_t k = 0; k < count; ++k) {
    Column& column = schema.columns[measured.columns[k]];
    if (column.role == Role::target && !real_target) continue;
    // A constant column is recognised by its range, since its computed sd can be rounding error, and not 0.
    const bool is_constant = extremes[2 * k] <= -extremes[2 * k + 1];
    if (is_constant) column.mean = std::isfinite(extremes[2 * k]) ? extremes[2 * k] : 0;
    column.sd = is_constant ? 0 : std::sqrt(mean_at(k));
    // A formula's terms scale their own inputs.
    if (!spec.data.standardize || (spec.has_formula() && column.role == Role::feature)) continue;
    column.centre = centred ? column.mean : 0;
    const double size = std::hypot(column.sd, column.mean - column.centre);
    column.scale = size > 0 ? size : 1;
  }
}

void standardize_features(const Schema& schema, bool impute, Shard& shard) {
  std::vector<std::pair<Index, std::array<double, 3>>> scales;
  for (const Index c : schema.features()) {
    const Column& column = schema.columns[c];
    if (!column.has_levels()) scales.push_back({c, {impute ? column.mean : kNaN, column.centre, column.scale}});
  }
  shard.transform([scales](Columns& columns) {
    for (const auto& [c, numbers] : scales) {
      const double filler = numbers[0];
      const double centre = numbers[1];
      const double scale = numbers[2];
      simd::each(columns.rows, [x = columns.dense[c].data(), filler, centre, scale](Index i) {
        x[i] = ((std::isnan(x[i]) ? filler : x[i]) - centre) / scale;
      });
    }
  });
}

}  // namespace lgm
