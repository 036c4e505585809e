#include "train/data/target_check.hpp"

#include <array>

#include "core/error.hpp"
#include "loss/likelihood.hpp"

namespace lgm {

void require_bounded_likelihood(Cluster& cluster, const Spec& spec, const Schema& schema, const Shard& shard) {
  const LikelihoodKind& kind = likelihood_of(spec);
  const bool is_share = kind.support == Support::closed_share;
  if (!kind.has_atoms() && !kind.is_truncated && !spec.data.is_censored()) return;
  const Index target = schema.find(Role::target).value();
  const std::optional<Index> event = schema.find(Role::event);
  const std::optional<Index> left = schema.find(Role::left_censored);
  const std::optional<Index> upper = schema.find(Role::upper);
  std::array<Index, 3> counts{};
  auto& [open_above, open_below, at_ends] = counts;
  cluster.together([&] {
    shard.each_block([&](const Rows& rows, Index /*first_row*/) {
      for (Index i = 0; i < rows.count(); ++i) {
        const auto is = [&](std::optional<Index> c, double value) { return c && rows.column(*c)[i] == value; };
        counts[0] += is(event, 0) || is(upper, kInfinity) ? 1 : 0;
        counts[1] += is(left, 1) || is(upper, -kInfinity) ? 1 : 0;
        counts[2] += (kind.has_atoms() && is(target, 0)) || ((is_share || kind.is_truncated) && is(target, 1)) ? 1 : 0;
      }
    });
  });
  cluster.sum(counts);
  const std::string where = fmt::format("{}: column '{}' is", spec.data.name(), schema.target().name);
  if (open_above == shard.blocks.rows)
    refuse("{} censored in every row, so the data set no upper limit to it.\nCheck that events are coded as 1.", where);
  if (open_below == shard.blocks.rows)
    refuse("{} left-censored in every row, so the data set no lower limit to it.", where);
  if (at_ends < shard.blocks.rows) return;
  if (is_share)
    refuse("{} 0 or 1 in every row, but --likelihood {} needs some share between.\nGive --likelihood logistic.", where,
           kind.name);
  if (kind.is_truncated) refuse("{} 1 in every row, but --likelihood {} needs some count above 1.", where, kind.name);
  refuse("{} 0 in every row, but --likelihood {} needs some amount above 0.", where, spec.likelihood.name);
}

}  // namespace lgm
