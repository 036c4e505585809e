#include "data/shard.hpp"

#include <bit>
#include <future>
#include <numeric>

#include "core/exact_sum.hpp"
#include "core/stop.hpp"

namespace lgm {

Blocks Blocks::for_rows(Index rows) {
  constexpr Index kFewest = 16;
  constexpr Index kMost = 512;
  const auto twentieth = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(rows / 20)));
  return {rows, std::max(std::clamp(twentieth, kFewest, kMost), rows / ExactSum::kMostTerms + 1)};
}

std::vector<Index> Shard::own_blocks() const {
  std::vector<Index> all(end_block - first_block);
  std::iota(all.begin(), all.end(), first_block);
  return all;
}

void Shard::each_window(std::span<const Index> wanted, const WindowVisitor& visit) const {
  if (!is_streamed()) return visit(*this, wanted);
  const auto start_reading = [&](std::span<const Index> rest) {
    const Index most = std::min(std::ssize(rest), stream.window_rows / blocks.block_rows);
    Index count = 1;
    while (count < most && rest[count] == rest[0] + count) ++count;
    return std::async(std::launch::async, [this, first = rest[0], count] {
      Shard window{blocks, first, first + count};
      window.held = stream.fetch(window.first_row(), window.local_rows());
      return window;
    });
  };
  std::future<Shard> next;
  if (!wanted.empty()) next = start_reading(wanted);
  while (!wanted.empty()) {
    const Shard window = next.get();
    const auto its_blocks = wanted.first(window.end_block - window.first_block);
    wanted = wanted.subspan(its_blocks.size());
    if (!wanted.empty()) next = start_reading(wanted);
    visit(window, its_blocks);
  }
}

void Shard::each_block(const std::function<void(const Rows&, Index)>& visit) const {
  each_window(own_blocks(), [&](const Shard& window, std::span<const Index> its_blocks) {
    for (const Index number : its_blocks) {
      heed_stop();
      visit(window.block(number), blocks.first_row(number));
    }
  });
}

void Shard::transform(std::function<void(Columns&)> change) {
  if (!is_streamed()) return change(held);
  stream.fetch = [fetch = std::move(stream.fetch), change = std::move(change)](Index first, Index count) {
    Columns columns = fetch(first, count);
    change(columns);
    return columns;
  };
}

Shard Shard::as_stream(Index window_rows) && {
  if (is_streamed() || local_rows() < blocks.rows) return std::move(*this);
  const auto fetch = [all = std::make_shared<const Columns>(std::move(held))](Index first, Index count) {
    Columns some;
    some.append(*all, first, count);
    return some;
  };
  return {blocks, first_block, end_block, {}, {fetch, std::max(window_rows, blocks.block_rows)}};
}

}  // namespace lgm
