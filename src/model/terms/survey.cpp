#include "model/terms/survey.hpp"

#include "cluster/distinct.hpp"
#include "data/exchange.hpp"

namespace lgm {

Vector Survey::sum(Index size, const Adder& add) const {
  return sum(size, [&]() -> ExactAdder {
    return [&, scatter = Scatter(size, 1)](const Rows& rows, const Vector& weights, Sums sums) mutable {
      add(rows, weights, scatter);
      scatter.flush([&](Index k, Index /*place*/, double value) { sums[k].add(value); });
    };
  });
}

Vector Survey::sum(Index size, const std::function<ExactAdder()>& make_adder) const {
  const std::optional<Index> weight = schema_.find(Role::weight);
  const auto make_task = [&]() -> BlockTask {
    return [&, add = make_adder(), weights = Vector()](const Rows& rows, Sums sums) mutable {
      weights.setOnes(rows.count());
      if (weight) std::copy_n(rows.column(*weight), rows.count(), weights.data());
      add(rows, weights, sums);
    };
  };
  return as_vector(sum_over(cluster_, training_, training_.own_blocks(), threads_, {size, make_task}).values);
}

Vector Survey::maximum(const Shard& shard, Index size, const std::function<void(const Rows&, Vector&)>& raise) const {
  Vector values = Vector::Constant(size, -kInfinity);
  cluster_.together([&] { shard.each_block([&](const Rows& rows, Index /*first_row*/) { raise(rows, values); }); });
  cluster_.maximum(entries(values));
  return values;
}

Vector Survey::maximum_of_all(Index size, const std::function<void(const Rows&, Vector&)>& raise) const {
  return maximum(all_, size, raise);
}

std::pair<double, double> Survey::range(Index column) const {
  const Vector found = maximum(training_, 2, [&](const Rows& rows, Vector& most) {
    const auto [least, largest] = std::ranges::minmax(ConstSpan(rows.column(column), rows.count()));
    most[0] = std::max(most[0], -least);
    most[1] = std::max(most[1], largest);
  });
  return {-found[0], found[1]};
}

Columns Survey::sample(Index count) const {
  std::vector<Index> wanted(std::min(count, rows()));
  for (Index k = 0; k < std::ssize(wanted); ++k) wanted[k] = k * rows() / std::ssize(wanted);
  Columns found = collect_rows(cluster_, training_, schema_.width(), wanted);
  found.rows = std::ssize(wanted);
  for (std::vector<double>& column : found.dense) {
    const Vector values = cluster_.from_root([&] { return Vector(as_vector(column)); });
    column.assign(values.begin(), values.end());
  }
  return found;
}

Vector Survey::distinct(const std::function<double(const Rows&, Index row)>& key) const {
  DistinctNumbers seen;
  cluster_.together([&] {
    all_.each_block([&](const Rows& rows, Index /*first_row*/) {
      for (Index i = 0; i < rows.count(); ++i) seen.add(key(rows, i));
    });
  });
  return std::move(seen).united(cluster_);
}

}  // namespace lgm
