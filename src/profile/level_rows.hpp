#pragma once

#include "model/terms/design_panel.hpp"
#include "profile/chunked_rows.hpp"

namespace lgm {

/// A row of a batch, with its part of one level.
template <class Block>
struct LevelRow {
  Index i;
  Index level;
  Block block;
  Index offset;                ///< Of its first weight in the level.
  Index weight;                ///< The same among this rank's local weights.
  const double* z;             ///< Its values for its weights of the level.
  const std::int32_t* places;  ///< Those of its other entries.

  [[nodiscard]] auto count() const { return block.in_row(); }
  /// z' times its part of some values, of which the level has one for each weight.
  [[nodiscard]] double dot(const double* values) const {
    return std::inner_product(z, z + count(), values + offset, 0.0);
  }
};

/// The batch that a pass has reached. The panel does the work on its shared weights.
struct LevelRows {
  const ChunkedRows& rows;
  DesignPanel<double> panel;
  Index level_function = rows.predictor.terms().back().function;  ///< The latent function that has the levels.
  const ChunkedRows::Batch* batch = nullptr;
  Index first_row = 0;

  /// Visits each LevelRow. `block_of` is as ChunkedRows::with_blocks_of_levels gives it.
  template <class BlockOf, class Visit>
  void each_with_level(BlockOf block_of, Visit visit) const {
    using Block = decltype(block_of(0));
    const Design& design = batch->design;
    Index level = std::ranges::upper_bound(rows.first_rows, first_row) - rows.first_rows.begin() - 1;
    for (Index i = 0; rows.effects > 0 && i < design.rows(); ++i) {
      while (rows.first_rows[level + 1] <= first_row + i) ++level;
      const Block block = block_of(level);
      const Index own = design.starts[i + 1] - block.in_row();
      const Index weight = design.weights[own] - rows.first_weight;
      visit(LevelRow<Block>{i, level, block, Block::kIsChain ? weight - rows.first_weights[level] : 0, weight,
                            design.values.data() + own, batch->places.data() + design.starts[i] - i * block.in_row()});
    }
  }

  /// Calls visit(place among the level's neighbours, function, value) for a row's shared entries.
  template <class Row, class Visit>
  void each_shared(const Row& row, Visit visit) const {
    const Design& design = batch->design;
    for (const auto& [run, function] : rows.functions.dense_runs) {
      for (Index d = run.first; d < run.first + run.size; ++d) visit(d, function, design.dense(row.i, d));
    }
    const std::int32_t* places = row.places;
    for (Index at = design.starts[row.i]; at < design.starts[row.i + 1] - row.count(); ++at)
      visit(*places++, panel.function_of(design.weights[at]), design.values[at]);
  }
};

}  // namespace lgm
