#include "sparse/whole_posterior.hpp"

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
Vector drift_of_theta(const SparseObjective& objective, const SparseNewton& optimizer, const Matrix& information) {
  constexpr double kLeastTravel = 0.5;
  constexpr double kLongTravel = 2;
  constexpr double kNoInformation = 1e-5;
  const Vector start = objective.predictor.start();
  Vector drift = optimizer.theta_step().drift;
  for (Index j = 0, k = drift.size() - start.size(); j < start.size(); ++j, ++k) {
    const double travel = optimizer.point().theta[k] - start[j];
    if (travel * drift[k] <= kLeastTravel) drift[k] = 0;
    if (optimizer.bounds().scale[k] > 0 && std::abs(travel) > kLongTravel && information(k, k) < kNoInformation)
      drift[k] = std::copysign(1.0, travel);
  }
  return drift;
}

/// For a coefficient c'w with the variance u, let z = Vc. Then du/dtheta = -z' dP/dtheta z, and Satterthwaite's degrees
/// of freedom are 2 u^2 over the variance of u.
void add_fixed_effects(const SparseObjective& objective, const Vector& theta, const BlockVectors* slopes_of_mean,
                       FitMoments& moments) {
  constexpr Index kAtATime = 8;
  constexpr Index kMostForCovariance = 3000;
  constexpr double kMostDof = 1e9;
  const ChunkedRows& rows = objective.rows;
  const FixedTerm& fixed = objective.predictor.fixed();
  const Index count = fixed.reported();
  const LikelihoodKind& kind = likelihood_of(objective.model.spec());
  const bool has_noise = kind.has("noise_variance") && !kind.is_coupled;
  const SparsePrior::Scales scales = objective.prior.scales(objective.latent_part(theta));
  std::vector<SparsePrior::Scales> slopes;
  for (Index k = objective.parameters; k < theta.size(); ++k)
    slopes.push_back(objective.prior.slope(objective.latent_part(theta), k - objective.parameters));
  moments.fixed_covariance.resize(count, count <= kMostForCovariance ? count : 0);
  moments.fixed_dof.setConstant(count, kInfinity);
  moments.fixed_sds.resize(count);
  // Beyond that many, only the intercept needs more than its own weight's variance.
  for (Index j = 0; j < std::min(count, moments.variances.size()); ++j)
    moments.fixed_sds[j] = std::sqrt(moments.variances[j]) / fixed.scale_of(j);
  const Index solved = count <= kMostForCovariance ? count : 1;
  if (kind.is_coupled && solved == count) moments.fixed_response = Matrix::Zero(count, objective.parameters);
  for (Index first = 0; first < solved; first += kAtATime) {
    heed_stop();
    BlockVectors contrasts = BlockVectors::zeros(rows, std::min(kAtATime, solved - first));
    for (Index k = 0; k < contrasts.count(); ++k)
      contrasts.shared.row(k).head(fixed.size()) = fixed.contrast(first + k);
    const BlockVectors z = objective.precision.covariance_times(contrasts);
    const Matrix columns = fixed.coefficients(z.shared.leftCols(fixed.size()).transpose()).topRows(count);
    if (solved == count) moments.fixed_covariance.middleCols(first, z.count()) = columns;
    if (moments.fixed_response && slopes_of_mean != nullptr)
      moments.fixed_response->middleRows(first, z.count()) =
          -inner_products(rows, z, *slopes_of_mean).rightCols(objective.parameters);
    for (Index k = 0; k < z.count(); ++k) {
      const double variance = columns(first + k, k);
      moments.fixed_sds[first + k] = std::sqrt(variance);
      const SparsePrior::ByPenalty quadratics = objective.prior.quadratics(z, k, level_squares(rows, z, k));
      if (moments.theta_covariance.size() == 0) continue;
      Vector change = Vector::Zero(theta.size());
      if (has_noise) change[0] = variance - SparsePrior::weigh(scales, quadratics);
      for (Index j = 0; j < std::ssize(slopes); ++j)
        change[objective.parameters + j] = -SparsePrior::weigh(slopes[j], quadratics);
      const double spread = change.dot(moments.theta_covariance * change);
      if (spread * kMostDof > square(variance))
        moments.fixed_dof[first + k] = std::max(1.0, 2 * square(variance) / spread);
    }
  }
  if (solved == count) mirror_lower(moments.fixed_covariance);
}

}  // namespace

SparsePoint own_part(const SparseObjective& objective, const Point& point, const SparseQ* q) {
  const ChunkedRows& rows = objective.rows;
  const SparsePattern& pattern = objective.precision.slots().pattern();
  BlockValues curvature{Vector::Zero(pattern.size()), Vector::Zero(rows.block_start(rows.own_levels()))};
  if (q != nullptr) {
    const auto stored = [&](Index row, Index column) {
      const Index at = q->pattern.place(row, column);
      return q->pattern.columns[at] == column ? q->curvature[at] : 0;
    };
    pattern.each([&](Index row, Index column, Index at) { curvature.shared[at] = stored(row, column); });
    each_local_entry(
        rows, Matrix::Zero(rows.effects, rows.effects),
        [&](Index row, Index column, Index at, double /*prior*/) { curvature.local[at] = stored(row, column); });
  }
  return {
      point.theta,
      {point.mean.head(rows.shared).transpose(),
       point.mean.segment(rows.shared + rows.first_level * rows.effects, rows.own_levels() * rows.effects).transpose()},
      std::make_shared<BlockValues>(std::move(curvature))};
}

Vector gather_mean(const SparseObjective& objective, const SparsePoint& point) {
  std::vector<double> all(point.mean.shared.data(), point.mean.shared.data() + point.mean.shared.size());
  append_from_ranks(objective.rows.cluster, entries(point.mean.local), all);
  return as_vector(all);
}

SparseQ gather_precision(const SparseObjective& objective, const SparsePoint& point) {
  const ChunkedRows& rows = objective.rows;
  Cluster& cluster = rows.cluster;
  const SparsePrior::Scales scales = objective.prior.scales(objective.latent_part(point.theta));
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
    const Vector prior = objective.prior.shared_values(scales);
    objective.precision.slots().pattern().each(
        [&](Index row, Index column, Index at) { add(row, column, point.curvature->shared[at], prior[at]); });
  }
  each_local_entry(rows, objective.prior.level_block(scales), [&](Index row, Index column, Index at, double prior) {
    add(row, column, point.curvature->local[at], prior);
  });
  lengths.pop_back();

  SparseQ q{.factor_starts = objective.precision.factor_starts()};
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

FitMoments gather_moments(SparseObjective& objective, SparseNewton& optimizer) {
  // Until the gain is small, a long step means only that the optimum is far.
  constexpr double kMostRemaining = 0.01;
  const bool is_near = optimizer.present() && optimizer.theta_step().remaining < kMostRemaining;
  const std::optional<Matrix> observed = is_near ? optimizer.observed_information() : std::nullopt;
  optimizer.restore_factor();
  const ChunkedRows& rows = objective.rows;
  const AdditivePredictor& predictor = objective.predictor;
  const Vector& theta = optimizer.point().theta;
  const Matrix own_blocks = level_covariances({rows, objective.precision, objective.covariance});
  std::vector<double> blocks;
  append_from_ranks(rows.cluster, entries(own_blocks), blocks);

  FitMoments moments;
  if (rows.cluster.is_root()) {
    const SparsePrior::Scales scales = objective.prior.scales(objective.latent_part(theta));
    Matrix band = Matrix::Zero(FitMoments::band_width(predictor), predictor.size());
    objective.precision.slots().pattern().each([&](Index row, Index column, Index at) {
      if (row - column < band.rows()) band(row - column, row) = objective.covariance.values[at];
    });
    Vector shrinkage = joined(objective.prior.shrinkage(scales, objective.covariance.values),
                              Vector::Zero(predictor.size() - rows.shared));
    const Index p = rows.effects;
    for (Index j = 0; j < predictor.size() - rows.shared; ++j) {
      const double* column = &blocks[j * p];
      for (Index i = 0; i <= j % p; ++i) band(j % p - i, rows.shared + j) = column[i];
      shrinkage[rows.shared + j] =
          std::inner_product(column, column + p, &objective.precision.level_prior()(0, j % p), 0.0);
    }
    moments = FitMoments::of(predictor, band, shrinkage);
    if (const std::optional<SparseIterate>& present = optimizer.present()) {
      moments.theta_drift = drift_of_theta(objective, optimizer, present->information) * (is_near ? 1 : 0);
      moments.theta_covariance =
          covariance_of_theta(observed.value_or(present->information), optimizer.bounds(), moments.theta_drift);
    }
  }
  const std::optional<SparseIterate>& latest = optimizer.present();
  add_fixed_effects(objective, theta, latest ? &latest->slopes : nullptr, moments);
  return moments;
}

}  // namespace lgm
