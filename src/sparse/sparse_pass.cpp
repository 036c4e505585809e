#include "sparse/sparse_pass.hpp"

namespace lgm {
namespace {

/// One level's blocks of V: against its coupled neighbours it is -U V_shared, and its own is D^-1 + U V_shared U'.
struct LevelCovariance {
  template <class Size>
  void compute(const SparsePassInput& input, Index level, Size p) {
    const SharedCovariance& shared = input.covariance;
    const double* by_slot = (shared.of_coupled.size() > 0 ? shared.of_coupled : shared.by_slot).data();
    const auto neighbours = input.rows.neighbours_of(level, input.precision.coupled());
    const double* inverse = input.precision.level_factor(level);
    const double* u = inverse + p * p;
    cross.assign(input.rows.neighbours_of(level).size() * p, 0);
    own.assign(inverse, u);
    for (Index a = 0; a < std::ssize(neighbours); ++a) {
      // The sum for a itself is kept apart from the others, so that it can stay in registers.
      std::array<double, kMostGroupEffects> sum;
      std::fill_n(sum.begin(), static_cast<Index>(p), 0.0);
      input.precision.slots().each_before(neighbours, a, [&, out = cross.data()](Index b, Index slot) {
        for (Index i = 0; i < p; ++i) {
          sum[i] -= by_slot[slot] * u[b * p + i];
          out[b * p + i] -= by_slot[slot] * u[a * p + i];
        }
      });
      std::copy_n(sum.begin(), static_cast<Index>(p), &cross[a * p]);
    }
    for (Index a = 0; a < std::ssize(neighbours); ++a) {
      for (Index i = 0; i < p; ++i) {
        for (Index j = 0; j < p; ++j) own[i * p + j] -= cross[a * p + i] * u[a * p + j];
      }
    }
  }

  std::vector<double> cross;
  std::vector<double> own;
};

class SparseSummation {
 public:
  SparseSummation(const SparsePassInput& input, const Model& model, const Vector& theta, const BlockVectors& mean,
                  SparsePassKind kind)
      : input_(input),
        rows_(input.rows),
        mean_(mean),
        kind_(kind),
        eta_(model.spec().eta()),
        observation_(model.observation({.theta = theta})) {
    const Index parameters = theta.size() - model.latent_point({.theta = theta}).theta.size();
    for (Index k = 0; k < parameters; ++k)
      shifted_.push_back(model.observation({.theta = theta + kShift * Vector::Unit(theta.size(), k)}));
    scalars_ = layout_.add(true, 2);
    d_parameters_ = layout_.add(true, parameters);
    parameter_curvature_ = layout_.add(true, parameters * parameters);
    level_covariance_ = layout_.add(true, rows_.effects * rows_.effects);
    slopes_ = layout_.add(true, (1 + parameters) * rows_.shared);
    curvature_ = layout_.add(kind != SparsePassKind::gaussian, input.precision.slots().count());
    out_.slopes = BlockVectors::zeros(rows_, 1 + parameters);
    if (kind != SparsePassKind::gaussian) out_.curvature.local.setZero(rows_.block_start(rows_.own_levels()));
  }

  SparseSums run() && {
    const Vector all = rows_.over_chunks(layout_.size(), [&](Index first, Index end, Span sums) {
      with_effects(rows_.effects, [&](auto p) { add_chunk(first, end, sums, p); });
    });
    const ConstSpan totals = entries(all);
    const Index parameters = d_parameters_.size;
    out_.loss = eta_ * totals[scalars_.first];
    out_.rows = totals[scalars_.first + 1];
    out_.d_parameters = eta_ * as_vector(d_parameters_.of(totals));
    out_.parameter_curvature = eta_ * as_vector(parameter_curvature_.of(totals)).reshaped(parameters, parameters);
    out_.level_covariance = as_vector(level_covariance_.of(totals)).reshaped(rows_.effects, rows_.effects);
    out_.slopes.shared = as_vector(slopes_.of(totals)).reshaped(1 + parameters, rows_.shared);
    if (kind_ != SparsePassKind::gaussian)
      out_.curvature.shared = input_.precision.slots().to_pattern(curvature_.of(totals));
    return std::move(out_);
  }

 private:
  static constexpr double kShift = 1e-5;

  struct Workspace {
    LevelCovariance level;
    Marginals marginals;
    RowSlopes losses;
    RowSlopes at_mean;
    RowSlopes shifted;
    Matrix slopes;  ///< It has a column for each row.
  };

  template <class Size>
  void add_chunk(Index first, Index end, Span sums, Size p) {
    constexpr Index kRowsInCache = 512;
    Workspace work;
    while (first < end) {
      Index last = first + 1;
      while (last < end && rows_.first_rows[last + 1] - rows_.first_rows[first] <= kRowsInCache) ++last;
      const Rows batch(rows_.observed, rows_.first_rows[first], rows_.first_rows[last] - rows_.first_rows[first]);
      for (Vector* each : {&work.marginals.mean, &work.marginals.variance, &work.marginals.conditional})
        each->setZero(batch.count());
      for (Index level = first; level < last; ++level) forward(level, batch.first(), work, sums, p);
      add_losses(batch, work, sums);
      for (Index level = first; level < last; ++level) backward(level, batch.first(), work, sums, p);
      first = last;
    }
  }

  template <class Size>
  void forward(Index level, Index first_row, Workspace& work, Span sums, Size p) const {
    if (p > 0 && kind_ != SparsePassKind::start) {
      work.level.compute(input_, level, p);
      for (Index k = 0; k < p * p; ++k) sums[level_covariance_.first + k] += work.level.own[k];
    }
    for (Index row = rows_.first_rows[level]; row < rows_.first_rows[level + 1]; ++row) {
      const auto weights = rows_.weights_of(row);
      const double* values = rows_.values.data() + rows_.first_entries[row];
      const double* z = rows_.level_values.data() + row * p;
      double mean = std::inner_product(z, z + p, mean_.local.data() + level * p, 0.0);
      for (Index a = 0; a < std::ssize(weights); ++a) mean += values[a] * mean_.shared.data()[weights[a]];
      work.marginals.mean[row - first_row] = mean;
      if (kind_ != SparsePassKind::whole) continue;

      const double* by_slot = input_.covariance.by_slot.data();
      const std::int32_t* known = input_.precision.slots().known_of(row);
      double variance = 0;
      for (Index a = 0; a < std::ssize(weights); ++a) {
        double sum = 0;
        double diagonal = 0;
        input_.precision.slots().each_before(weights, a, known,
                                             [&](Index b, Index slot) { sum += diagonal = by_slot[slot] * values[b]; });
        if (p > 0)
          sum += std::inner_product(z, z + p, &work.level.cross[rows_.places[rows_.first_entries[row] + a] * p], 0.0);
        variance += values[a] * (2 * sum - diagonal);
      }
      for (Index i = 0; i < p; ++i) variance += z[i] * std::inner_product(z, z + p, &work.level.own[i * p], 0.0);
      work.marginals.variance[row - first_row] = std::max(variance, 0.0);
    }
  }

  /// The second derivatives that involve phi only steer the step, so forward differences are enough.
  void add_losses(const Rows& batch, Workspace& work, Span sums) const {
    const Index parameters = d_parameters_.size;
    observation_.losses(batch, work.marginals, {}, parameters > 0, work.losses);
    sums[scalars_.first] += work.losses.loss;
    sums[scalars_.first + 1] += observation_.total_weight(batch);
    work.slopes.resize(1 + parameters, batch.count());
    work.slopes.row(0) = eta_ * work.losses.slope;
    if (parameters == 0) return;
    if (kind_ == SparsePassKind::whole) {
      work.marginals.variance.setZero();
      observation_.losses(batch, work.marginals, {}, true, work.at_mean);
    }
    const RowSlopes& at_mean = kind_ == SparsePassKind::whole ? work.at_mean : work.losses;
    for (Index k = 0; k < parameters; ++k) {
      shifted_[k].losses(batch, work.marginals, {}, true, work.shifted);
      work.slopes.row(1 + k) = eta_ / kShift * (work.shifted.slope - at_mean.slope);
      sums[d_parameters_.first + k] += work.losses.d_parameters[k];
      for (Index j = 0; j < parameters; ++j)
        sums[parameter_curvature_.first + k * parameters + j] +=
            (work.shifted.d_parameters[j] - at_mean.d_parameters[j]) / kShift;
    }
  }

  template <class Size>
  void backward(Index level, Index first_row, const Workspace& work, Span sums, Size p) {
    const Index count = work.slopes.rows();
    double* shared_slopes = sums.data() + slopes_.first;
    double* curvature = sums.data() + curvature_.first;
    for (Index row = rows_.first_rows[level]; row < rows_.first_rows[level + 1]; ++row) {
      const auto weights = rows_.weights_of(row);
      const double* values = rows_.values.data() + rows_.first_entries[row];
      const double* z = rows_.level_values.data() + row * p;
      for (Index k = 0; k < count; ++k) {
        const double slope = work.slopes(k, row - first_row);
        for (Index a = 0; a < std::ssize(weights); ++a) shared_slopes[weights[a] * count + k] += slope * values[a];
        for (Index i = 0; i < p; ++i) out_.slopes.local(k, level * p + i) += slope * z[i];
      }
      if (kind_ == SparsePassKind::gaussian) continue;

      const double lambda =
          eta_ * (kind_ == SparsePassKind::start ? work.losses.curvature : work.losses.lambda)[row - first_row];
      const std::int32_t* known = input_.precision.slots().known_of(row);
      double* own = out_.curvature.local.data() + rows_.block_start(level);
      for (Index a = 0; a < std::ssize(weights); ++a) {
        const double scaled = lambda * values[a];
        input_.precision.slots().each_before(weights, a, known,
                                             [&](Index b, Index slot) { curvature[slot] += scaled * values[b]; });
        for (Index i = 0; i < p; ++i) own[(p + rows_.places[rows_.first_entries[row] + a]) * p + i] += scaled * z[i];
      }
      for (Index i = 0; i < p; ++i) {
        for (Index j = 0; j <= i; ++j) own[i * p + j] += lambda * z[i] * z[j];
      }
    }
  }

  const SparsePassInput& input_;
  const ChunkedRows& rows_;
  const BlockVectors& mean_;
  SparsePassKind kind_;
  double eta_;
  Observation observation_;
  std::vector<Observation> shifted_;
  Layout layout_;
  Part scalars_;
  Part d_parameters_;
  Part parameter_curvature_;
  Part level_covariance_;
  Part slopes_;
  Part curvature_;
  SparseSums out_;  ///< Each chunk writes only its own levels' parts.
};

}  // namespace

SparseSums sum_rows(const SparsePassInput& input, const Model& model, const Vector& theta, const BlockVectors& mean,
                    SparsePassKind kind) {
  return SparseSummation(input, model, theta, mean, kind).run();
}

Matrix level_covariances(const SparsePassInput& input) {
  const Index p = input.rows.effects;
  Matrix blocks(p, p * input.rows.own_levels());
  input.rows.over_chunks(0, [&](Index first, Index end, Span /*sums*/) {
    LevelCovariance found;
    for (Index level = first; p > 0 && level < end; ++level) {
      found.compute(input, level, p);
      std::ranges::copy(found.own, &blocks(0, level * p));
    }
  });
  return blocks;
}

}  // namespace lgm
