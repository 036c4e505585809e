#include "profile/whole_posterior.hpp"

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

/// Calls visit(row, column, place, prior) for the entries of this rank's levels, in the order of a SparsePattern.
template <class Visit>
void each_local_entry(const ChunkedRows& rows, const Matrix& level_prior, Visit visit) {
  const Index p = rows.effects;
  for (Index level = 0; level < rows.own_levels(); ++level) {
    const Index first = rows.shared + (rows.first_level + level) * p;
    const Index start = rows.block_start(level);
    for (Index i = 0; i < p; ++i) {
      for (Index a = 0; const Index weight : rows.neighbours_of(level))
        visit(first + i, weight, start + (p + a++) * p + i, 0.0);
      for (Index j = 0; j <= i; ++j) visit(first + i, first + j, start + i * p + j, level_prior(i, j));
    }
  }
}

}  // namespace

BlockVectors own_part(const ChunkedRows& rows, const Matrix& whole) {
  return {whole.leftCols(rows.shared),
          whole.middleCols(rows.shared + rows.first_level * rows.effects, rows.own_levels() * rows.effects)};
}

std::shared_ptr<const BlockValues> own_curvature(const Profile& profile, const SparseQ& q) {
  const ChunkedRows& rows = profile.rows;
  const SparsePattern& pattern = profile.precision.slots().pattern();
  BlockValues curvature{Vector::Zero(pattern.size()), Vector::Zero(rows.block_start(rows.own_levels()))};
  const auto stored = [&](Index row, Index column) {
    const Index at = q.pattern.place(row, column);
    return q.pattern.columns[at] == column ? q.curvature[at] : 0;
  };
  pattern.each([&](Index row, Index column, Index at) { curvature.shared[at] = stored(row, column); });
  each_local_entry(
      rows, Matrix::Zero(rows.effects, rows.effects),
      [&](Index row, Index column, Index at, double /*prior*/) { curvature.local[at] = stored(row, column); });
  return std::make_shared<BlockValues>(std::move(curvature));
}

Matrix gather_vectors(const ChunkedRows& rows, const BlockVectors& vectors) {
  std::vector<double> all(vectors.shared.data(), vectors.shared.data() + vectors.shared.size());
  append_from_ranks(rows.cluster, entries(vectors.local), all);
  return as_vector(all).reshaped(vectors.count(), Eigen::AutoSize);
}

SparseQ gather_precision(const Profile& profile, const ProfilePoint& point) {
  const ChunkedRows& rows = profile.rows;
  Cluster& cluster = rows.cluster;
  const SparsePrior::Scales scales = profile.prior.scales(profile.latent_part(point.theta));
  // The root's part starts with the shared rows. The zeros that eliminating the levels would fill in are left out.
  std::vector<Index> lengths{0};
  std::vector<Index> columns;
  std::vector<double> precision;
  std::vector<double> curvature;
  const auto add = [&](Index row, Index column, double of_data, double of_prior) {
    if (of_data == 0 && of_prior == 0 && row != column) return;
    columns.push_back(column);
    precision.push_back(of_data + of_prior);
    curvature.push_back(of_data);
    ++lengths.back();
    if (row == column) lengths.push_back(0);
  };
  if (cluster.is_root()) {
    const Vector prior = profile.prior.values(scales).shared;
    profile.precision.slots().pattern().each(
        [&](Index row, Index column, Index at) { add(row, column, point.curvature->shared[at], prior[at]); });
  }
  each_local_entry(rows, profile.prior.level_block(scales), [&](Index row, Index column, Index at, double prior) {
    add(row, column, point.curvature->local[at], prior);
  });
  lengths.pop_back();

  SparseQ q{.solved_starts = profile.precision.solved_starts(), .products = scales.products};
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
  const Matrix own_blocks = level_covariances({rows, profile.precision, profile.covariance});
  std::vector<double> blocks;
  append_from_ranks(rows.cluster, entries(own_blocks), blocks);

  FitMoments moments;
  const SparsePrior::Scales scales = profile.prior.scales(profile.latent_part(theta));
  if (rows.cluster.is_root()) {
    Matrix band = Matrix::Zero(FitMoments::band_width(predictor), predictor.size());
    profile.precision.slots().pattern().each([&](Index row, Index column, Index at) {
      if (row - column < band.rows()) band(row - column, row) = profile.covariance.values[at];
    });
    Vector shrinkage =
        joined(profile.prior.shrinkage(scales, profile.covariance), Vector::Zero(predictor.size() - rows.shared));
    const Index p = rows.effects;
    for (Index j = 0; j < predictor.size() - rows.shared; ++j) {
      const double* column = &blocks[j * p];
      for (Index i = std::max<Index>(j % p + 1 - band.rows(), 0); i <= j % p; ++i)
        band(j % p - i, rows.shared + j) = column[i];
      shrinkage[rows.shared + j] =
          std::inner_product(column, column + p, &profile.precision.level_prior()(0, j % p), 0.0);
    }
    moments = FitMoments::of(predictor, band, shrinkage);
  }
  return moments;
}

}  // namespace lgm
