#include "profile/whole_posterior.hpp"
#include "profile/level_covariance.hpp"

#include <numeric>

namespace lgm {
namespace {

/// On the root, appends every rank's values in rank order.
template <class Plain>
void append_from_ranks(Cluster& cluster, std::span<const Plain> own, std::vector<Plain>& all) {
  if (cluster.is_root()) all.insert(all.end(), own.begin(), own.end());
  const std::string bytes =
      cluster.is_root() ? "" : std::string(reinterpret_cast<const char*>(own.data()), own.size_bytes());
  cluster.stream_to_root(bytes, [&](const std::string& received) {
    const std::size_t before = all.size();
    all.resize(before + received.size() / sizeof(Plain));
    std::ranges::copy(received, reinterpret_cast<char*>(all.data() + before));
  });
}

/// Calls visit(row, column, place, prior) for the entries of this rank's levels, in the order of a SparsePattern. Of
/// the shared columns, it takes those below `end_column`. `level_prior` is as PriorValues::level.
template <class Visit>
void each_local_entry(const ChunkedRows& rows, const Matrix& level_prior, Index end_column, Visit visit) {
  const auto visit_level = [&](Index level, auto block, Span /*sums*/) {
    const Index first = rows.first_weight + rows.first_weights[level];
    const Index start = rows.block_start(level);
    const double* prior = level_prior.data() + (rows.is_chain ? rows.first_weights[level] * rows.band : 0);
    for (Index i = 0; i < block.size; ++i) {
      for (Index a = 0; const Index weight : rows.neighbours_of(level)) {
        if (weight >= end_column) break;
        visit(first + i, weight, start + (block.band() + a++) * block.size + i, 0.0);
      }
      for (Index j = block.first_column(i); j <= i; ++j)
        visit(first + i, first + j, start + block.at(i, j), prior[block.at(i, j)]);
    }
  };
  rows.each_chunk([&](Index first, Index end) { rows.each_level(first, end, {}, visit_level); });
}

}  // namespace

BlockVectors own_part(const ChunkedRows& rows, const Matrix& whole) {
  return {whole.leftCols(rows.shared), whole.middleCols(rows.first_weight, rows.own_weights())};
}

std::shared_ptr<const BlockValues> own_curvature(const Profile& profile, const SparseQ& q) {
  const ChunkedRows& rows = profile.rows;
  const SparsePattern& pattern = profile.precision.slots().pattern();
  BlockValues curvature{Vector::Zero(pattern.size()), rows.level_values()};
  const auto stored = [&](Index row, Index column) {
    const Index at = q.pattern.place(row, column);
    return q.pattern.columns[at] == column ? q.curvature[at] : 0;
  };
  pattern.each([&](Index row, Index column, Index at) { curvature.shared[at] = stored(row, column); });
  each_local_entry(
      rows, Matrix::Zero(rows.band, std::max(rows.band, rows.own_weights())), rows.shared,
      [&](Index row, Index column, Index at, double /*prior*/) { curvature.local.data()[at] = stored(row, column); });
  return std::make_shared<BlockValues>(std::move(curvature));
}

Matrix gather_vectors(const ChunkedRows& rows, const BlockVectors& vectors) {
  std::vector<double> all(vectors.shared.data(), vectors.shared.data() + vectors.shared.size());
  append_from_ranks(rows.cluster, entries(vectors.local), all);
  return as_vector(all).reshaped(vectors.count(), Eigen::AutoSize);
}

SparseQ gather_precision(const Profile& profile, const ProfilePoint& point, bool factorizes) {
  const ChunkedRows& rows = profile.rows;
  Cluster& cluster = rows.cluster;
  const SparsePrior::Scales scales = profile.prior.scales(profile.latent_part(point.theta));
  SparseQ q{.solved_starts = profile.precision.solved_starts(), .products = scales.products};
  if (factorizes) (q.factor_starts = q.solved_starts).push_back(rows.shared);
  const Index common = factorizes ? q.factor_starts[0] : rows.shared;
  const bool keeps_curvature = !factorizes && !profile.knows_curvature();

  // The root's part starts with the shared rows. The zeros that eliminating the levels would fill in are left out.
  std::vector<Index> lengths{0};
  std::vector<Index> columns;
  std::vector<double> precision;
  std::vector<double> curvature;
  const auto add = [&](Index row, Index column, double of_data, double of_prior) {
    if (of_data == 0 && of_prior == 0 && row != column) return;
    columns.push_back(column);
    precision.push_back(of_data + of_prior);
    if (keeps_curvature) curvature.push_back(of_data);
    ++lengths.back();
    if (row == column) lengths.push_back(0);
  };
  if (cluster.is_root()) {
    const Vector prior = profile.prior.values(scales).shared;
    profile.precision.slots().pattern().each([&](Index row, Index column, Index at) {
      if (column < common || column >= *(std::ranges::upper_bound(q.factor_starts, row) - 1))
        add(row, column, point.curvature->shared[at], prior[at]);
    });
  }
  each_local_entry(rows, profile.prior.level_block(scales), common,
                   [&](Index row, Index column, Index at, double prior) {
                     add(row, column, point.curvature->local_scale * point.curvature->local.data()[at], prior);
                   });
  lengths.pop_back();
  append_from_ranks<Index>(cluster, lengths, q.pattern.starts);
  std::partial_sum(q.pattern.starts.begin(), q.pattern.starts.end(), q.pattern.starts.begin());
  append_from_ranks<Index>(cluster, std::exchange(columns, {}), q.pattern.columns);
  for (const auto& [own, whole] : {std::pair(&precision, &q.precision), {&curvature, &q.curvature}}) {
    std::vector<double> all;
    append_from_ranks<double>(cluster, std::exchange(*own, {}), all);
    *whole = as_vector(all);
  }
  return q;
}

FitMoments gather_variances(const Profile& profile, const Vector& theta) {
  const ChunkedRows& rows = profile.rows;
  const LinearPredictor& predictor = profile.predictor;
  const SparsePrior::Scales scales = profile.prior.scales(profile.latent_part(theta));
  const Index width = FitMoments::band_width(predictor);
  // A column for each of this rank's weights, with its part of the band and then its entry of QV.
  const Matrix blocks = level_covariances(rows, profile.precision, profile.covariance);
  Matrix own = Matrix::Zero(width + 1, rows.own_weights());
  rows.each_level(0, rows.own_levels(), {}, [&](Index level, auto block, Span /*sums*/) {
    const Index first = rows.first_weights[level];
    each_in_block(block, [&](Index i, Index j) {
      const double v = blocks(first * rows.band + block.at(i, j));
      if (i - j < width) own(i - j, first + i) = v;
      const double product = profile.precision.level_prior(level)[block.at(i, j)] * v;
      own(width, first + i) += product;
      if (j != i) own(width, first + j) += product;
    });
  });
  std::vector<double> all((width + 1) * rows.shared);
  append_from_ranks<double>(rows.cluster, entries(own), all);
  if (!rows.cluster.is_root()) return {};
  Eigen::Map<Matrix> whole(all.data(), width + 1, predictor.size());
  profile.precision.slots().pattern().each([&](Index row, Index column, Index at) {
    if (row - column < width) whole(row - column, row) = profile.covariance.values[at];
  });
  whole.row(width).head(rows.shared) = profile.prior.shrinkage(scales, profile.covariance);
  return FitMoments::of(predictor, whole.topRows(width), whole.row(width));
}

}  // namespace lgm
