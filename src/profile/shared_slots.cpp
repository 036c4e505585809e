#include "profile/shared_slots.hpp"

#include "core/error.hpp"

namespace lgm {

namespace {

/// Adds the keys of this rank's rows of a divided prior, without repeats.
void add_own_keys_of(const PlacedTerm& term, const PenaltyShare& share, std::vector<std::uint64_t>& keys) {
  const Index first = term.weights.first;
  std::vector<std::int32_t> latest_row(term.weights.size, -1);  // By the column.
  for (const PenaltyEntry& each : std::span(share.entries).first(share.starts.back())) {
    if (std::exchange(latest_row[each.column], each.row) != each.row)
      keys.push_back(SparsePattern::key(first + each.row, first + each.column));
  }
}

}  // namespace

double count_joined_pairs(const ChunkedRows& rows) {
  Index pairs = 0;
  for (Index level = 0; level < rows.own_levels(); ++level) {
    const Index count = std::ssize(rows.neighbours_of(level));
    pairs += count * (count - 1) / 2;
  }
  rows.cluster.sum(std::span(&pairs, 1));
  return static_cast<double>(pairs);
}

SharedSlots::SharedSlots(const ChunkedRows& rows, std::span<const PenaltyShare> penalties, bool joins)
    : PairSlots(rows.shared) {
  const LinearPredictor& predictor = rows.predictor;
  direct_ = rows.dense;
  // Slots are direct for as many whole terms as fit. More may be, if the levels will fill most of them anyway.
  constexpr double kDirectSlots = 1 << 20;
  constexpr double kMostDirectSlots = 2.5e7;
  constexpr Index kMostAlwaysFull = 200;
  const double least = rows.is_chain ? kDirectSlotsBesideChains * static_cast<double>(order_) : kDirectSlots;
  const double budget = std::min(std::max(joins ? count_joined_pairs(rows) / 4 : 0, least), kMostDirectSlots);
  for (const PlacedTerm& term : predictor.terms()) {
    const Index end = term.weights.first + term.weights.size;
    if (end <= order_ &&
        static_cast<double>(end) * (static_cast<double>(order_) - static_cast<double>(end) / 2) <= budget)
      direct_ = std::max(direct_, end);
  }

  std::vector<std::uint64_t> keys;
  if (order_ <= std::max(kMostAlwaysFull, rows.dense)) {
    for (Index row = 0; row < order_; ++row) {
      for (Index column = 0; column <= row; ++column) keys.push_back(SparsePattern::key(row, column));
    }
  } else {
    std::vector<std::uint64_t> mine = own_keys(rows, joins);
    for (std::size_t t = 0; t < penalties.size(); ++t) {
      if (penalties[t].is_divided) add_own_keys_of(predictor.terms()[t], penalties[t], mine);
    }
    for (const std::string& bytes :
         rows.cluster.gather_all({reinterpret_cast<const char*>(mine.data()), mine.size() * sizeof(std::uint64_t)})) {
      const auto before = std::ssize(keys);
      keys.resize(before + bytes.size() / sizeof(std::uint64_t));
      std::ranges::copy(bytes, reinterpret_cast<char*>(keys.data() + before));
    }
    heed_stop();

    const std::vector<PenaltyEntry> diagonal = Prior::independent(1).penalties();
    for (std::size_t t = 0; t < penalties.size(); ++t) {
      if (penalties[t].is_divided) continue;
      const PlacedTerm& term = predictor.terms()[t];
      const bool is_implicit = term.prior.is_implicit();
      for (Index first = term.weights.first; first < std::min(order_, term.weights.first + term.weights.size);
           first += is_implicit ? 1 : term.prior.block) {
        for (const PenaltyEntry& each : is_implicit ? diagonal : penalties[t].entries)
          keys.push_back(SparsePattern::key(first + each.row, first + each.column));
      }
    }
  }
  pattern_ = SparsePattern::from_keys(order_, std::move(keys));
  heed_stop();
  slot_of_.reserve(pattern_.size());
  pattern_.each([&](Index row, Index column, Index /*at*/) {
    slot_of_.push_back(column < direct_ ? row_start(row) + column : count() - kPack);
    if (column >= direct_) searched_.push_back(static_cast<std::int32_t>(column));
    if (column == row) first_searched_.push_back(std::ssize(searched_));
  });
  if (count() > std::numeric_limits<std::int32_t>::max())
    refuse("the posterior's precision has over 2^31 entries, which is too many.");
}

/// The keys of the pairs that this rank's rows and levels join, without repeats.
std::vector<std::uint64_t> SharedSlots::own_keys(const ChunkedRows& rows, bool joins) const {
  const Ledger::Entry entry(rows.cluster.ledger(), Activity::compute);
  std::vector<char> is_used(row_start(order_));
  std::vector<std::uint64_t> keys;
  std::size_t limit = 1 << 22;
  const auto add_pairs = [&](std::span<const std::int32_t> weights) {
    for (std::size_t a = 0; a < weights.size(); ++a) {
      char* used = is_used.data() + row_start(weights[a]);
      std::size_t b = 0;
      for (; b <= a && weights[b] < direct_; ++b) used[weights[b]] = 1;
      for (; b < a; ++b) keys.push_back(SparsePattern::key(weights[a], weights[b]));  // The prior has the diagonal.
    }
    if (keys.size() < limit) return;
    heed_stop();
    sort_distinct(keys);
    limit = std::max(limit, 2 * keys.size());
  };
  rows.each_chunk([&](Index first, Index end) {
    for (Index level = first; joins && level < end; ++level) add_pairs(rows.neighbours_of(level));
  });
  // Rows with a few direct weights and one other need no pass, since they use nearly all those slots.
  constexpr Index kFewDirect = 8;
  Index others = 0;
  for (const PlacedTerm& term : rows.predictor.terms()) {
    if (term.weights.first >= direct_ && term.weights.first < order_) others += term.fixed ? 2 : term.basis.width;
  }
  if (!joins && direct_ <= kFewDirect && others <= 1) {
    std::ranges::fill(is_used, 1);
  } else if (rows.effects == 0 || !joins) {
    rows.each_row([&](Index /*row*/, auto weights) { add_pairs(weights); });
  }
  sort_distinct(keys);
  for (Index row = 0; row < order_; ++row) {
    for (Index column = 0; column < std::min(row + 1, direct_); ++column) {
      if (column < rows.dense || is_used[row_start(row) + column] != 0) keys.push_back(SparsePattern::key(row, column));
    }
  }

  return keys;
}

Vector SharedSlots::to_pattern(ConstSpan slots) const {
  Vector values(pattern_.size());
  std::ranges::transform(slot_of_, values.begin(), [&](Index slot) { return slots[slot]; });
  return values;
}

Vector SharedSlots::to_slots(const Vector& values) const {
  Vector slots = Vector::Zero(count());
  for (Index at = 0; at < values.size(); ++at) slots[slot_of_[at]] = values[at];
  return slots;
}

}  // namespace lgm
