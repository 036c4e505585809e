#include "train/data/row_sets.hpp"
#include "core/random.hpp"

namespace lgm {

bool has_validation(const Blocks& blocks) { return blocks.count() >= 20; }

Selection select_blocks(const Blocks& blocks, RowSet set, Batch batch, std::uint64_t seed) {
  const Index stride = std::max<Index>(10, blocks.count() / 40);
  const Index held_out = blocks.count() / stride;
  // Validation is the first block of each whole stride, so never the last, short block.
  Index count = blocks.count();
  Selection selection{.rows_in_set = blocks.rows};
  if (set == RowSet::validation) {
    count = held_out;
    selection.rows_in_set = held_out * blocks.block_rows;
  } else if (set == RowSet::fitting) {
    count -= held_out;
    selection.rows_in_set -= held_out * blocks.block_rows;
  }
  const auto block_at = [&](Index k) {
    if (set == RowSet::validation) return k * stride;
    return set == RowSet::fitting ? k + std::min(k / (stride - 1) + 1, held_out) : k;
  };

  const Index taken =
      batch.rows == 0 ? count : std::min(count, (batch.rows + blocks.block_rows - 1) / blocks.block_rows);
  const Random random(seed, Purpose::batches);
  for (Index stretch = 0; stretch < taken; ++stretch) {
    const Index first = count * stretch / taken;
    const Index length = count * (stretch + 1) / taken - first;
    const Index pick =
        length == 1 ? 0 : random.permuted(batch.number % length, length, batch.number / length * taken + stretch);
    selection.blocks.push_back(block_at(first + pick));
    selection.rows += blocks.rows_in(selection.blocks.back());
  }
  return selection;
}

}  // namespace lgm
