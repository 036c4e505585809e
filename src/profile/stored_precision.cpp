#include "profile/stored_precision.hpp"

#include <numeric>

#include "cluster/parcels.hpp"

namespace lgm {
namespace {

/// Calls visit(row, column, place) for the entries of the shared pattern in some rows.
template <class Visit>
void each_shared_entry(const Profile& profile, Part of_rows, Visit visit) {
  const SparsePattern& pattern = profile.precision.slots().pattern();
  for (Index row = of_rows.first; row < std::min(of_rows.end(), pattern.order()); ++row) {
    for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) visit(row, pattern.columns[at], at);
  }
}

/// The same for this rank's levels, with visit(row, column, place, place in PriorValues::level or -1). Of the shared
/// columns, it takes those below `end_column`.
template <class Visit>
void each_local_entry(const ChunkedRows& rows, Part of_rows, Index end_column, Visit visit) {
  const auto visit_level = [&](Index level, auto block, Span /*sums*/) {
    const Index first = rows.first_weight + rows.first_weights[level];
    const Index start = rows.block_start(level);
    const Index end = std::min<Index>(block.size, of_rows.end() - first);
    for (Index i = std::max<Index>(of_rows.first - first, 0); i < end; ++i) {
      for (Index a = 0; const Index weight : rows.neighbours_of(level)) {
        if (weight >= end_column) break;
        visit(first + i, weight, start + (block.band() + a++) * block.size + i, Index{-1});
      }
      for (Index j = block.first_column(i); j <= i; ++j)
        visit(first + i, first + j, start + block.at(i, j), rows.prior_start(level) + block.at(i, j));
    }
  };
  rows.each_chunk([&](Index first, Index end) {
    if (rows.first_weight + rows.first_weights[end] > of_rows.first &&
        rows.first_weight + rows.first_weights[first] < of_rows.end())
      rows.each_level(first, end, {}, visit_level);
  });
}

}  // namespace

template <class Visit>
void ListedPrecision::each_listed(Part of_rows, Visit visit) const {
  const Index common = factor_starts_.empty() ? profile_.rows.shared : factor_starts_[0];
  const auto offer = [&](Index row, Index column, double of_data, double of_prior) {
    if (of_data != 0 || of_prior != 0 || row == column) visit(row, column, of_data, of_prior);
  };
  each_shared_entry(profile_, of_rows, [&](Index row, Index column, Index at) {
    if (column < common || column >= *(std::ranges::upper_bound(factor_starts_, row) - 1))
      offer(row, column, curvature_->shared[at], prior_.shared[at]);
  });
  each_local_entry(profile_.rows, of_rows, common,
                   [&, scale = curvature_->local_scale, of_data = curvature_->local.data(),
                    of_prior = prior_.level.data()](Index row, Index column, Index at, Index in_prior) {
                     offer(row, column, scale * of_data[at], in_prior < 0 ? 0 : of_prior[in_prior]);
                   });
}

ListedPrecision::ListedPrecision(const Profile& profile, const ProfilePoint& point, bool factorizes)
    : profile_(profile), curvature_(point.curvature), keeps_curvature_(!factorizes && !profile.knows_curvature()) {
  const ChunkedRows& rows = profile.rows;
  Cluster& cluster = rows.cluster;
  const SparsePrior::Scales scales = profile.prior.scales(profile.latent_part(point.theta));
  prior_ = profile.prior.values(scales);
  if (!cluster.is_root()) prior_.shared = {};
  if (factorizes) (factor_starts_ = profile.precision.solved_starts()).push_back(rows.shared);
  own_rows_ =
      cluster.is_root() ? Part{0, rows.shared + rows.own_weights()} : Part{rows.first_weight, rows.own_weights()};

  starts_.resize(own_rows_.size + 1);
  each_listed(own_rows_, [&](Index row, Index /*column*/, double /*of_data*/, double /*of_prior*/) {
    ++starts_[row - own_rows_.first + 1];
  });
  std::vector<Index> counts(cluster.size());
  counts[cluster.rank()] = std::reduce(starts_.begin(), starts_.end());
  cluster.sum(counts);
  size_ = std::reduce(counts.begin(), counts.end());
  starts_[0] = std::reduce(counts.begin(), counts.begin() + cluster.rank());
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());

  Array all{Matrix(cluster.is_root() ? profile.predictor.size() + 1 : own_rows_.size + 1, 1), {"start"}, true};
  std::ranges::copy(starts_, all.values.data());
  const Span ends = entries(all.values).subspan(1);
  gather_to_root(cluster, ends.first(own_rows_.size), ends);
  outline_ = SparseQ{.solved_starts = profile.precision.solved_starts(),
                     .factor_starts = factor_starts_,
                     .products = scales.products}
                 .save();
  if (cluster.is_root()) outline_.set("starts", std::move(all));
}

std::vector<double> ListedPrecision::gather(Index array, Part wanted) const {
  Cluster& cluster = profile_.rows.cluster;
  const Index first = std::clamp(wanted.first, starts_.front(), starts_.back());
  const Part own{first, std::clamp(wanted.end(), first, starts_.back()) - first};
  std::vector<double> values(cluster.is_root() ? wanted.size : own.size);
  if (own) {
    const Index first_row = std::ranges::upper_bound(starts_, own.first) - starts_.begin() - 1;
    const Index end_row = std::ranges::lower_bound(starts_, own.end()) - starts_.begin();
    each_listed({own_rows_.first + first_row, end_row - first_row},
                [&, at = starts_[first_row]](Index /*row*/, Index column, double of_data, double of_prior) mutable {
                  if (own.has(at))
                    values[at - own.first] =
                        array == 0 ? static_cast<double>(column) : (array == 1 ? of_data + of_prior : of_data);
                  ++at;
                });
  }
  gather_to_root(cluster, ConstSpan(values).first(own.size), values);
  return values;
}

Record ListedPrecision::save(const std::function<std::vector<double>(Index, Part)>& fetch) const {
  Record record = outline_;
  for (Index array = 0; array < (keeps_curvature_ ? 3 : 2); ++array)
    SparseQ::set_entries(record, SparseQ::kEntryArrays.at(array),
                         {{size_}, {}, [fetch, array](Index first, Index count) {
                            return fetch(array, {first, count});
                          }});
  return record;
}

std::shared_ptr<const BlockValues> own_curvature(const Profile& profile, const Record& stored) {
  const ChunkedRows& rows = profile.rows;
  BlockValues curvature{Vector::Zero(profile.precision.slots().pattern().size()), rows.level_values()};
  const ConstSpan starts = entries(stored.matrix("starts"));
  for (Part some; some.end() + 1 < std::ssize(starts);) {
    some.first = some.end();
    const double most = starts[some.first] + static_cast<double>(Slabs::rows_at_a_time(1));
    some.size = std::max<Index>(std::ranges::upper_bound(starts, most) - starts.begin() - 1 - some.first, 1);
    const auto place_of = [&](Index row) { return static_cast<Index>(starts[row] - starts[some.first]); };
    const auto fetched = [&](const char* name) {
      const Index count = place_of(some.end());
      std::vector<double> values = rows.cluster.is_root()
                                       ? stored.slabs(name).fetch(static_cast<Index>(starts[some.first]), count)
                                       : std::vector<double>(count);
      rows.cluster.broadcast_in_place(values);
      return values;
    };
    const std::vector<double> columns = fetched("columns");
    const std::vector<double> values = fetched("curvature");
    const auto entry = [&](Index row, Index column) {
      const auto end = columns.begin() + place_of(row + 1);
      const auto found = std::lower_bound(columns.begin() + place_of(row), end, static_cast<double>(column));
      return found != end && static_cast<Index>(*found) == column ? values[found - columns.begin()] : 0;
    };
    each_shared_entry(profile, some,
                      [&](Index row, Index column, Index at) { curvature.shared[at] = entry(row, column); });
    each_local_entry(rows, some, rows.shared, [&](Index row, Index column, Index at, Index /*in_prior*/) {
      curvature.local.data()[at] = entry(row, column);
    });
  }
  return std::make_shared<BlockValues>(std::move(curvature));
}

}  // namespace lgm
