#include "data/standardize.hpp"

#include <array>

#include "core/error.hpp"
#include "core/simd.hpp"
#include "data/exchange.hpp"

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
      if ((column.role == Role::target || column.role == Role::feature || column.role == Role::source ||
           column.role == Role::precision) &&
          !column.has_levels())
        columns.push_back(c);
    }
  }

  /// `visit(k, values, weights)` is for columns[k].
  template <class Visit>
  void run(Cluster& cluster, const Shard& shard, Visit visit) const {
    const std::vector<double> ones(shard.blocks.block_rows, 1);
    cluster.together([&] {
      shard.each_block([&](const Rows& rows, Index /*first_row*/) {
        const ConstSpan weights(weight_ ? rows.column(*weight_) : ones.data(), rows.count());
        for (std::size_t k = 0; k < columns.size(); ++k) {
          visit(k, columns[k] == target_ ? targets(rows).data() : rows.column(columns[k]), weights);
        }
      });
    });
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

/// The values of a column that count. A missing value is in no window.
struct ValueWindow {
  double least = -kInfinity;
  double most = kInfinity;

  [[nodiscard]] bool has(double value) const { return value >= least && value <= most; }
};

/// Adds to `sums` the weighted sum of term(value), and the weight, over the values in the window.
template <class Term>
void add_block(const double* values, ConstSpan weights, ValueWindow window, Term term, Sums sums) {
  const auto sum_of = [=](auto of) {
    return simd::sum(std::ssize(weights), [=](Index i) {
      const double weighted = weights[i] * of(values[i]);
      const double unless_low = values[i] >= window.least ? weighted : 0;
      return values[i] <= window.most ? unless_low : 0;
    });
  };
  sums[0].add(sum_of(term));
  sums[1].add(sum_of([](double /*value*/) { return 1.0; }));
}

struct ColumnMoments {
  ValueWindow range;
  double mean = 0;
  double sd = 0;
  ValueWindow core;            ///< It reaches half as far from the mean as the farthest value.
  bool has_heavy_rim = false;  ///< Whether the few values outside the core make nearly all the variance.
};

std::vector<ColumnMoments> moments_within(Cluster& cluster, const Shard& shard, const MeasuredColumns& measured,
                                          const std::vector<ValueWindow>& windows) {
  constexpr double kLargestRim = 0.06;  // A share of the rows, and the core has at most that share of the variance.
  const std::size_t count = windows.size();
  std::vector<ExactSum> sums(4 * count);
  std::vector<double> extremes(2 * count, -kInfinity);  // The largest, and minus the least.
  measured.run(cluster, shard, [&](std::size_t k, const double* values, ConstSpan weights) {
    const ValueWindow window = windows[k];
    add_block(values, weights, window, std::identity(), std::span(sums).subspan(4 * k));
    double largest = extremes[2 * k];
    double minus_least = extremes[2 * k + 1];
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (weights[i] == 0 || !window.has(values[i])) continue;
      largest = std::max(largest, values[i]);
      minus_least = std::max(minus_least, -values[i]);
    }
    extremes[2 * k] = largest;
    extremes[2 * k + 1] = minus_least;
  });
  cluster.maximum(extremes);
  cluster.sum(sums);
  std::vector<ColumnMoments> all(count);
  for (std::size_t k = 0; k < count; ++k) {
    ColumnMoments& each = all[k];
    each.range =
        std::isfinite(extremes[2 * k]) ? ValueWindow{-extremes[2 * k + 1], extremes[2 * k]} : ValueWindow{0, 0};
    each.mean = sums[4 * k].value() / sums[4 * k + 1].value();
    const double reach = std::max(each.range.most - each.mean, each.mean - each.range.least) / 2;
    each.core = {std::max(each.range.least, each.mean - reach), std::min(each.range.most, each.mean + reach)};
  }

  sums.assign(sums.size(), {});
  measured.run(cluster, shard, [&](std::size_t k, const double* values, ConstSpan weights) {
    const auto squared = [mean = all[k].mean](double x) { return square(x - mean); };
    add_block(values, weights, windows[k], squared, std::span(sums).subspan(4 * k));
    add_block(values, weights, all[k].core, squared, std::span(sums).subspan(4 * k + 2));
  });
  cluster.sum(sums);
  for (std::size_t k = 0; k < count; ++k) {
    ColumnMoments& each = all[k];
    // A constant column is recognised by its range, since its computed sd can be rounding error, and not 0.
    if (each.range.most <= each.range.least) {
      each.mean = each.range.most;
      continue;
    }
    const double squares = sums[4 * k].value();
    const double weight = sums[4 * k + 1].value();
    each.sd = std::sqrt(squares / weight);
    const bool is_indicator = each.range.least == 0 && each.range.most == 1;
    each.has_heavy_rim = !is_indicator && sums[4 * k + 2].value() < kLargestRim * squares &&
                         sums[4 * k + 3].value() > (1 - kLargestRim) * weight;
  }
  return all;
}

/// Peels the rims off each column that `may_peel`, and takes the moments of what is left if its sd is far smaller.
std::vector<ColumnMoments> without_wild_values(Cluster& cluster, const Shard& shard, const MeasuredColumns& measured,
                                               const std::vector<ColumnMoments>& whole,
                                               const std::vector<bool>& may_peel) {
  constexpr int kMostRims = 4;
  constexpr double kWildFactor = 20;
  std::vector<ColumnMoments> robust = whole;
  std::vector<ColumnMoments> inner = whole;
  std::vector<ValueWindow> windows(whole.size());
  for (int rim = 0; rim < kMostRims; ++rim) {
    bool has_peeled = false;
    for (std::size_t k = 0; k < whole.size(); ++k) {
      if (!may_peel[k] || !inner[k].has_heavy_rim) continue;
      windows[k] = inner[k].core;
      has_peeled = true;
    }
    if (!has_peeled) break;
    inner = moments_within(cluster, shard, measured, windows);
    for (std::size_t k = 0; k < whole.size(); ++k) {
      if (inner[k].sd > 0 && kWildFactor * inner[k].sd < whole[k].sd) robust[k] = inner[k];
    }
  }
  return robust;
}

/// Over this scale the weights sum to Kish's effective number of rows, (sum w)^2 / sum w^2.
void scale_sampling_weights(Cluster& cluster, const Shard& shard, Schema& schema) {
  const Index c = schema.find(Role::weight).value();
  std::vector<ExactSum> sums(2);
  cluster.together([&] {
    shard.each_block([&](const Rows& rows, Index /*first_row*/) {
      add_block(rows.column(c), ConstSpan(rows.column(c), rows.count()), {}, std::identity(), sums);
    });
  });
  cluster.sum(sums);
  if (sums[1].value() > 0) schema.columns[c].scale = sums[0].value() / sums[1].value();
}

/// A total is the column's extreme value v, the column sums to 2v, and v is far larger than any of its parts.
void refuse_total_row(Cluster& cluster, const Shard& shard, const Spec& spec, const Schema& schema, Index c,
                      const ColumnMoments& moments) {
  constexpr double kRounding = 1e-4;
  constexpr double kFewestParts = 8;
  const auto rows = static_cast<double>(shard.blocks.rows);
  const double extreme = moments.mean > 0 ? moments.range.most : moments.range.least;
  const double squares_of_parts = rows * (square(moments.mean) + square(moments.sd)) - square(extreme);
  if (!(std::abs(rows * moments.mean - 2 * extreme) < kRounding * std::abs(extreme)) ||
      kFewestParts * squares_of_parts > square(extreme))
    return;
  const Columns last = collect_rows(cluster, shard, schema.width(), {shard.blocks.rows - 1});
  cluster.together([&] {
    if (!cluster.is_root() || last.dense[c][0] != extreme) return;
    refuse(
        "{}: in the last row, column '{}' is {}, which is the sum of all the others, so that row seems to hold "
        "totals.\nRemove it, or give --keep-all-rows if it is data.",
        spec.data.files.empty() ? spec.data.name() : spec.data.files.back(), schema.columns[c].name, extreme);
  });
}

}  // namespace

Strings measure_columns(Cluster& cluster, const Shard& shard, const Spec& spec, bool real_target, Schema& schema) {
  if (!spec.data.sampling_weights.empty()) scale_sampling_weights(cluster, shard, schema);
  const MeasuredColumns measured(spec, schema, real_target);
  const std::size_t count = measured.columns.size();
  std::vector<bool> may_peel;
  for (const Index c : measured.columns)
    may_peel.push_back(schema.columns[c].role == Role::feature ||
                       (schema.columns[c].role == Role::target && real_target));
  const std::vector<ColumnMoments> whole = moments_within(cluster, shard, measured, std::vector<ValueWindow>(count));
  const std::vector<ColumnMoments> robust = without_wild_values(cluster, shard, measured, whole, may_peel);
  // Centring would give a GLM the intercept that --no-intercept takes away.
  const bool centred = spec.intercept || spec.model != ModelKind::glm;
  Strings warnings;
  for (std::size_t k = 0; k < count; ++k) {
    Column& column = schema.columns[measured.columns[k]];
    if (column.role == Role::precision) {
      column.mean = whole[k].mean;
      continue;
    }
    if (!spec.data.reading.keeps_all_rows && !schema.find(Role::weight))
      refuse_total_row(cluster, shard, spec, schema, measured.columns[k], whole[k]);
    // A gaussian likelihood must explain a wild target.
    const bool expects_wild = column.role == Role::target && spec.likelihood.name == "student-t";
    const ColumnMoments& own = expects_wild || column.role == Role::feature ? robust[k] : whole[k];
    column.mean = own.mean;
    if (column.role == Role::target && !real_target) continue;
    column.sd = own.sd;
    column.least = whole[k].range.least;
    column.most = whole[k].range.most;
    if (robust[k].sd != whole[k].sd && !expects_wild) {
      warnings.push_back(
          fmt::format("{}: column '{}' has the value {:g}, and nearly all others lie from {:.4g} to {:.4g}.\n"
                      "If it stands for a missing value, name it in --na-values.",
                      spec.data.name(), column.name,
                      column.most - robust[k].mean > robust[k].mean - column.least ? column.most : column.least,
                      robust[k].range.least, robust[k].range.most));
    }
    // A formula's terms take their inputs in the data's own units.
    if (!spec.data.standardize || (spec.has_formula() && column.role != Role::target)) continue;
    column.centre = centred ? column.mean : 0;
    const double size = std::hypot(column.sd, column.mean - column.centre);
    column.scale = size > 0 ? size : 1;
  }
  return warnings;
}

void widen_ranges(Cluster& cluster, const Shard& shard, Schema& schema) {
  std::vector<Index> numeric = schema.features();
  std::erase_if(numeric, [&](Index c) { return schema.columns[c].has_levels(); });
  std::vector<double> extremes(2 * numeric.size(), -kInfinity);  // The largest, and minus the least.
  cluster.together([&] {
    shard.each_block([&](const Rows& rows, Index /*first_row*/) {
      for (std::size_t k = 0; k < numeric.size(); ++k) {
        const auto [least, most] = std::ranges::minmax(ConstSpan(rows.column(numeric[k]), rows.count()));
        extremes[2 * k] = std::max(extremes[2 * k], most);
        extremes[2 * k + 1] = std::max(extremes[2 * k + 1], -least);
      }
    });
  });
  cluster.maximum(extremes);
  for (std::size_t k = 0; k < numeric.size(); ++k) {
    Column& column = schema.columns[numeric[k]];
    column.most = std::max(column.most, column.centre + column.scale * extremes[2 * k]);
    column.least = std::min(column.least, column.centre - column.scale * extremes[2 * k + 1]);
  }
}

void standardize_features(const Schema& schema, bool impute, Shard& shard) {
  std::vector<std::pair<Index, std::array<double, 3>>> scales;
  for (const Index c : schema.features()) {
    const Column& column = schema.columns[c];
    if (!column.has_levels()) scales.push_back({c, {impute ? column.mean : kNaN, column.centre, column.scale}});
  }
  if (const std::optional<Index> c = schema.find(Role::weight); c && schema.columns[*c].scale != 1)
    scales.push_back({*c, {kNaN, 0, schema.columns[*c].scale}});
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
