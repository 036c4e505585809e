#include "profile/penalty_share.hpp"

#include <numeric>

namespace lgm {
namespace {

/// The entries in some rows of one block, by their rows. Those of one row keep their order.
std::vector<PenaltyEntry> block_entries_by_row(const Prior& prior, Part rows) {
  std::vector<PenaltyEntry> all;
  std::vector<Index> next;
  prior.each_penalty_in(rows, [&](std::span<const PenaltyEntry> some) {
    if (some.empty()) return;
    heed_stop();
    const auto [lowest, highest] = std::ranges::minmax(some, {}, &PenaltyEntry::row);
    const Index count = highest.row - lowest.row + 1;
    // The first rows tell about how many entries there will be.
    if (all.empty()) reserve_in_huge_pages(all, std::ssize(some) * (rows.size + (rows.size - count) / 4) / count);
    next.assign(count + 1, 0);
    next[0] = std::ssize(all);
    for (const PenaltyEntry& each : some) ++next[each.row - lowest.row + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    all.resize(next.back());
    for (const PenaltyEntry& each : some) all[next[each.row - lowest.row]++] = each;
  });
  return all;
}

/// The same for some weights of all the copies.
std::vector<PenaltyEntry> entries_by_row(const Prior& prior, Part weights) {
  if (!weights) return {};
  if (prior.copies == 1) return block_entries_by_row(prior, weights);
  const std::vector<PenaltyEntry> of_block = block_entries_by_row(prior, {0, prior.block});
  std::vector<PenaltyEntry> all;
  for (Index start = weights.first - weights.first % prior.block; start < weights.end(); start += prior.block) {
    for (const PenaltyEntry& each : of_block) {
      if (weights.has(start + each.row))
        all.push_back(PenaltyEntry::at(start + each.row, start + each.column, each.penalty, each.value));
    }
  }
  return all;
}

Index first_entry_of(const std::vector<PenaltyEntry>& by_row, Index row) {
  return std::ranges::lower_bound(by_row, row, {}, &PenaltyEntry::row) - by_row.begin();
}

PenaltyShare share_of_chains(const ChunkedRows& rows, const Prior& prior) {
  const Index first = rows.first_weight - rows.shared;
  PenaltyShare share{entries_by_row(prior, {first, rows.own_weights()})};
  for (PenaltyEntry& each : share.entries)
    each = PenaltyEntry::at(each.row - first, each.column - first, each.penalty, each.value);
  for (const Index weight : rows.first_weights) share.starts.push_back(first_entry_of(share.entries, weight));
  return share;
}

/// Collective. Nothing if the prior is better kept whole.
std::optional<PenaltyShare> divided_share(Cluster& cluster, const PlacedTerm& term) {
  constexpr Index kFewestWeights = 8192;
  const Index size = term.weights.size;
  // Without `pull_products`, every rank needs the whole for a factor of Q.
  if (size < kFewestWeights || term.fixed || term.is_grouping() || term.prior.is_full || !term.prior.pull_products)
    return std::nullopt;
  const auto first_part = [&](int rank) { return PenaltyShare::kParts * rank / cluster.size(); };
  const auto first_weight = [&](Index part) { return size * part / PenaltyShare::kParts; };
  const Part parts{first_part(cluster.rank()), first_part(cluster.rank() + 1) - first_part(cluster.rank())};
  const Part weights{first_weight(parts.first), first_weight(parts.end()) - first_weight(parts.first)};
  PenaltyShare share{entries_by_row(term.prior, weights), {}, true, parts, weights};
  for (Index part = parts.first; part <= parts.end(); ++part)
    share.starts.push_back(first_entry_of(share.entries, first_weight(part)));

  std::vector<Index> rank_starts(cluster.size());
  for (int rank = 0; rank < cluster.size(); ++rank) rank_starts[rank] = first_weight(first_part(rank));
  const auto owner = [&](const PenaltyEntry& each) {
    return std::ranges::upper_bound(rank_starts, each.column) - rank_starts.begin() - 1;
  };
  double last_penalty = 0;
  std::vector<PenaltyEntry> sent;
  std::vector<Index> counts(cluster.size());
  for (const PenaltyEntry& each : share.entries) {
    last_penalty = std::max<double>(last_penalty, each.penalty);
    if (!weights.has(each.column)) ++counts[owner(sent.emplace_back(each))];
  }
  // Each part has a sum for each penalty.
  cluster.maximum({&last_penalty, 1});
  if (static_cast<Index>(last_penalty) * PenaltyShare::kParts > size) return std::nullopt;
  std::ranges::stable_sort(sent, {}, owner);
  const std::vector<PenaltyEntry> received = cluster.exchange(cluster.plan_exchange(std::move(counts)), sent);
  share.entries.insert(share.entries.end(), received.begin(), received.end());
  return share;
}

}  // namespace

std::vector<PenaltyShare> PenaltyShare::of_terms(const ChunkedRows& rows) {
  const Ledger::Entry entry(rows.cluster.ledger(), Activity::compute);
  std::vector<PenaltyShare> all;
  for (const PlacedTerm& term : rows.predictor.terms()) {
    if (term.prior.is_implicit()) {
      all.emplace_back();
    } else if (rows.is_chain && &term == &rows.predictor.terms().back()) {
      all.push_back(share_of_chains(rows, term.prior));
    } else if (std::optional<PenaltyShare> divided = divided_share(rows.cluster, term)) {
      all.push_back(std::move(*divided));
    } else {
      all.push_back({term.prior.penalties()});
    }
  }
  return all;
}

}  // namespace lgm
