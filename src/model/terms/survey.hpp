#pragma once

#include "data/schema.hpp"
#include "model/pass.hpp"
#include "model/scatter.hpp"

namespace lgm {

/// The passes by which terms learn what they need of the data, once, before training. Each is collective, and gives
/// every rank a result that does not depend on the ranks or the threads.
class Survey {
 public:
  /// Statistics are of `training`. Groups are those of `all`, which may have more rows.
  Survey(Cluster& cluster, const Schema& schema, const Shard& training, const Shard& all, int threads)
      : cluster_(cluster), schema_(schema), training_(training), all_(all), threads_(threads) {}

  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] Index rows() const { return training_.blocks.rows; }

  /// `add` gets each row's weight, and adds to `*sums[k]` for any k below `size`.
  using Adder = std::function<void(const Rows& rows, const Vector& weights, Scatter& sums)>;
  [[nodiscard]] Vector sum(Index size, const Adder& add) const;
  /// The same for adders that each thread makes for itself, and that add to the exact sums directly.
  using ExactAdder = std::function<void(const Rows& rows, const Vector& weights, Sums sums)>;
  [[nodiscard]] Vector sum(Index size, const std::function<ExactAdder()>& make_adder) const;
  /// The least and the largest value of a column.
  [[nodiscard]] std::pair<double, double> range(Index column) const;
  /// At most so many rows, spread evenly.
  [[nodiscard]] Columns sample(Index count) const;

  /// `raise` may raise any of the `size` values, which start at minus infinity.
  [[nodiscard]] Vector maximum_of_all(Index size, const std::function<void(const Rows&, Vector&)>& raise) const;
  /// The keys of all the rows, ascending and without repeats.
  [[nodiscard]] Vector distinct(const std::function<double(const Rows&, Index row)>& key) const;

 private:
  [[nodiscard]] Vector maximum(const Shard& shard, Index size,
                               const std::function<void(const Rows&, Vector&)>& raise) const;

  Cluster& cluster_;
  const Schema& schema_;
  const Shard& training_;
  const Shard& all_;
  int threads_;
};

}  // namespace lgm
