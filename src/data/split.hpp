#pragma once

#include <memory>
#include "cluster/cluster.hpp"
#include "core/random.hpp"
#include "data/shard.hpp"

namespace lgm {

/// Some of the rows, chosen by their global numbers alone. Each `parts` consecutive rows are dealt out, one to each
/// part, from a random start. So a part is spread evenly even over a sorted file, and its rows can be found by number.
class Split {
 public:
  /// Every row.
  Split() = default;
  Split(Random random, Index parts, Index part) : random_(random), parts_(parts), part_(part) {}
  /// The rows with these ascending numbers. Such a split has no `others`.
  explicit Split(std::vector<Index> rows) : listed_(std::make_shared<const std::vector<Index>>(std::move(rows))) {}
  /// The tenth on which `train --certifiable` chooses everything except q: the standardisation and theta.
  static Split for_prior(std::uint64_t seed) { return {Random(seed, Purpose::prior_rows), 10, 0}; }

  [[nodiscard]] Split others() const;
  /// The same deal of the copies that this column counts. It keeps every row, with the count that falls to this part.
  [[nodiscard]] Split of_copies(Index counts) const;
  [[nodiscard]] bool has_all() const { return parts_ == 1 && !is_complement_ && !listed_; }
  [[nodiscard]] bool has(Index row) const;
  /// How many of the rows before this one it has.
  [[nodiscard]] Index count_before(Index row) const;

  /// Collective. Returns this part's rows as a shard of their own. `shard` must be in the files' order.
  [[nodiscard]] Shard of(Cluster& cluster, const Shard& shard) const;

 private:
  [[nodiscard]] Index in_each_deal() const { return counts_ ? parts_ : (is_complement_ ? parts_ - 1 : 1); }
  /// How many copies of a row are dealt before this part gets one.
  [[nodiscard]] Index turn_of(Index row) const;
  /// Copies at most `count` of this part's rows from `columns`, after skipping `skipped` of them. `columns` starts at
  /// the global row `first`.
  [[nodiscard]] Columns pick(const Columns& columns, Index first, Index skipped, Index count) const;

  Random random_{0, Purpose::folds};
  Index parts_ = 1;
  Index part_ = 0;
  bool is_complement_ = false;
  std::optional<Index> counts_;
  std::shared_ptr<const std::vector<Index>> listed_;
};

}  // namespace lgm
