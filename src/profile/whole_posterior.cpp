#include "profile/whole_posterior.hpp"

#include "core/linalg.hpp"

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

/// The inverse of the information among the entries of theta that the data determine locally.
Matrix covariance_of_theta(const Matrix& information, const ParameterBounds& bounds, const Vector& drift) {
  constexpr double kLeastInformation = 1e-8;
  std::vector<Index> free;
  for (Index k = 0; k < drift.size(); ++k) {
    if (bounds.scale[k] > 0 && drift[k] == 0) free.push_back(k);
  }
  Matrix covariance = Matrix::Zero(drift.size(), drift.size());
  if (free.empty()) return covariance;
  const Spectrum spectrum = symmetric_spectrum(information(free, free));
  covariance(free, free) = spectrum.with_values(spectrum.values.cwiseMax(kLeastInformation).cwiseInverse());
  return covariance;
}

/// Where the objective is flat, a long step means nothing. An entry tends to a boundary only if it has moved that way.
/// Very near the boundary its step is mere rounding, so one that has come far and has no information left counts too.
Vector drift_of_theta(const Profile& profile, const Newton& optimizer, const Matrix& information) {
  constexpr double kLeastTravel = 0.5;
  constexpr double kLongTravel = 2;
  constexpr double kNoInformation = 1e-5;
  const Vector start = profile.predictor.start();
  Vector drift = optimizer.theta_step().drift;
  for (Index j = 0, k = drift.size() - start.size(); j < start.size(); ++j, ++k) {
    const double travel = optimizer.present().value().point.theta[k] - start[j];
    if (travel * drift[k] <= kLeastTravel) drift[k] = 0;
    if (optimizer.bounds().scale[k] > 0 && std::abs(travel) > kLongTravel && information(k, k) < kNoInformation)
      drift[k] = std::copysign(1.0, travel);
  }
  return drift;
}

/// The coefficients' covariance and degrees of freedom, by a solve for each.
void add_fixed_effects(const Profile& profile, const Vector& theta, FitMoments& moments) {
  const ChunkedRows& rows = profile.rows;
  const LinearPredictor& predictor = profile.predictor;
  const Index at_a_time = predictor.size() <= FitMoments::kMostForCovariance ? 256 : 8;
  const std::vector<Index> reported = predictor.reported();
  const Index count = std::ssize(reported);
  const SparsePrior::Scales scales = profile.prior.scales(profile.latent_part(theta));
  std::vector<SparsePrior::Scales> slopes;
  for (Index k = profile.parameters; k < theta.size(); ++k)
    slopes.push_back(profile.prior.slope(profile.latent_part(theta), k - profile.parameters));
  // Beyond that many, only the intercept needs more than its own weight's variance.
  const Index solved = count <= FitMoments::kMostForCovariance ? count : 1;
  moments.fixed_covariance.resize(count, solved == count ? count : 0);
  moments.fixed_sds.conservativeResize(count);
  moments.fixed_dof.setConstant(count, kInfinity);
  for (Index first = 0; first < solved; first += at_a_time) {
    heed_stop();
    BlockVectors contrasts = BlockVectors::zeros(rows, std::min(at_a_time, solved - first));
    for (Index k = 0; k < contrasts.count(); ++k) {
      const Index weight = reported[first + k];
      const PlacedTerm& term = *std::ranges::find_if(
          predictor.terms(), [&](const PlacedTerm& each) { return weight < each.weights.first + each.weights.size; });
      contrasts.shared.row(k).segment(term.weights.first, term.weights.size) =
          term.fixed->contrast(weight - term.weights.first);
    }
    const BlockVectors z = profile.precision.covariance_times(contrasts);
    const Matrix columns =
        predictor.coefficients(z.shared.leftCols(predictor.fixed_size()).transpose())(reported, Eigen::indexing::all);
    if (solved == count) moments.fixed_covariance.middleCols(first, z.count()) = columns;
    for (Index k = 0; k < z.count(); ++k) {
      moments.fixed_sds[first + k] = std::sqrt(columns(first + k, k));
      const SparsePrior::ByPenalty quadratics =
          profile.prior.quadratics(z, k, rows.effects > 0 ? level_squares(rows, z, k) : Matrix());
      const Vector of_slopes =
          Vector::NullaryExpr(std::ssize(slopes), [&](Index j) { return SparsePrior::weigh(slopes[j], quadratics); });
      moments.fixed_dof[first + k] =
          moments.dof(profile.model.spec(), columns(first + k, k), SparsePrior::weigh(scales, quadratics), of_slopes);
    }
  }
  if (solved == count) mirror_lower(moments.fixed_covariance);
}

}  // namespace

BlockVectors own_part(const ChunkedRows& rows, const Vector& whole) {
  return {whole.head(rows.shared).transpose(),
          whole.segment(rows.shared + rows.first_level * rows.effects, rows.own_levels() * rows.effects).transpose()};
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
    const Vector prior = profile.prior.shared_values(scales);
    profile.precision.slots().pattern().each(
        [&](Index row, Index column, Index at) { add(row, column, point.curvature->shared[at], prior[at]); });
  }
  each_local_entry(rows, profile.prior.level_block(scales), [&](Index row, Index column, Index at, double prior) {
    add(row, column, point.curvature->local[at], prior);
  });
  lengths.pop_back();

  SparseQ q{.factor_starts = profile.precision.factor_starts()};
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

FitMoments gather_moments(Profile& profile, Newton& optimizer) {
  // Until the gain is small, a long step means only that the optimum is far.
  constexpr double kMostRemaining = 0.01;
  const ProfileIterate& present = optimizer.present().value();
  const bool is_near = optimizer.theta_step().remaining < kMostRemaining;
  const std::optional<Matrix> observed = is_near ? optimizer.observed_information() : std::nullopt;
  profile.restore(present.point);
  const ChunkedRows& rows = profile.rows;
  const LinearPredictor& predictor = profile.predictor;
  const Vector& theta = present.point.theta;
  const Matrix own_blocks = level_covariances({rows, profile.precision, profile.covariance});
  std::vector<double> blocks;
  append_from_ranks(rows.cluster, entries(own_blocks), blocks);

  FitMoments moments;
  if (rows.cluster.is_root()) {
    const SparsePrior::Scales scales = profile.prior.scales(profile.latent_part(theta));
    Matrix band = Matrix::Zero(FitMoments::band_width(predictor), predictor.size());
    profile.precision.slots().pattern().each([&](Index row, Index column, Index at) {
      if (row - column < band.rows()) band(row - column, row) = profile.covariance.values[at];
    });
    Vector shrinkage = joined(profile.prior.shrinkage(scales, profile.covariance.values),
                              Vector::Zero(predictor.size() - rows.shared));
    const Index p = rows.effects;
    for (Index j = 0; j < predictor.size() - rows.shared; ++j) {
      const double* column = &blocks[j * p];
      for (Index i = 0; i <= j % p; ++i) band(j % p - i, rows.shared + j) = column[i];
      shrinkage[rows.shared + j] =
          std::inner_product(column, column + p, &profile.precision.level_prior()(0, j % p), 0.0);
    }
    moments = FitMoments::of(predictor, band, shrinkage);
    moments.theta_drift = drift_of_theta(profile, optimizer, present.information) * (is_near ? 1 : 0);
    moments.theta_covariance =
        covariance_of_theta(observed.value_or(present.information), optimizer.bounds(), moments.theta_drift);
  }
  // The mean moves by -V A' dg/dphi for each unit of a coupled parameter.
  if (const Index coupled = present.slopes.count() - 1; coupled > 0)
    moments.response = -gather_vectors(rows, profile.precision.covariance_times(present.slopes)).bottomRows(coupled);
  add_fixed_effects(profile, theta, moments);
  return moments;
}

}  // namespace lgm
