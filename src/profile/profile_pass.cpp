#include "profile/profile_pass.hpp"

#include "model/terms/inducing_basis.hpp"
#include "profile/free_level_rows.hpp"
#include "profile/jeffreys_rows.hpp"
#include "profile/level_covariance.hpp"

namespace lgm {
namespace {

/// Takes a panel's curvature into the slots of a chunk's sums.
struct ChunkCurvature {
  void add_dense(const Matrix& lower) const {
    for (Index j = 0; j < lower.cols(); ++j)
      Eigen::Map<Vector>(values + triangle_index(lower.cols(), j, j), lower.rows() - j) +=
          lower.col(j).tail(lower.rows() - j);
  }
  [[nodiscard]] double* with_dense(Index weight) const { return values + slots.row_start(weight); }
  [[nodiscard]] double& pair(Index slot) const { return values[slot]; }

  const PairSlots& slots;
  double* values;
};

/// DesignPanel does the work on the shared weights, and this adds that on each row's own level.
class ProfileSummation {
 public:
  ProfileSummation(const PassInput& input, const Model& model, const Problem& problem, const Vector& theta,
                   const BlockVectors& mean, PassKind kind)
      : input_(input),
        rows_(input.rows),
        mean_(mean),
        kind_(kind),
        eta_(problem.eta),
        loss_(problem.loss),
        theta_(model.latent_point({.theta = theta}).theta),
        observation_(model.observation({.theta = theta})),
        is_several_(observation_.has_several_functions()) {
    const Index parameters = model.observation_size();
    const ParameterBounds bounds = model.bounds(theta, Objective::elbo);
    for (Index k = 0; k < parameters; ++k) {
      if (bounds.scale[k] > 0 && kind != PassKind::start)
        shifted_.emplace_back(k, model.observation({.theta = theta + kShift * Vector::Unit(theta.size(), k)}));
    }
    if (input.refinements.has_free_levels)
      free_.emplace(FreeLevelModel{observation_, loss_, shifted_, kShift, parameters,
                                   rows_.predictor.terms().back().function, rows_.functions.count,
                                   input.precision.level_prior(), input.level_slopes});
    const Index pulls = parameters + std::ssize(input.level_slopes);
    const Index vectors = 1 + pulls + (input.refinements.has_jeffreys_prior ? 1 : 0);
    scalars_ = layout_.add(true, 2);
    d_parameters_ = layout_.add(true, parameters);
    parameter_curvature_ = layout_.add(true, pulls * pulls);
    idle_gradient_ = layout_.add(true, pulls);
    level_covariance_ = layout_.add(true, rows_.effects * rows_.effects);
    own_moments_ = layout_.add(true, rows_.effects * rows_.effects);
    slopes_ = layout_.add(true, vectors * rows_.shared);
    curvature_ = layout_.add(kind != PassKind::gaussian, input.precision.slots().count());
    for (const PlacedTerm& term : rows_.predictor.terms()) {
      if (term.gp && kind != PassKind::start)
        gps_.emplace_back(&term, layout_.add(true, triangle_size(term.weights.size)));
    }
    through_rows_ = layout_.add(!gps_.empty(), theta_.size());
    watched_ = layout_.add(true, input.watcher.size);
    if (has_variances() || !gps_.empty())
      covariance_ =
          PanelCovariance<double>::of_slots(input.covariance.by_slot, input.precision.slots(), rows_.functions);
    out_.slopes = BlockVectors::zeros(rows_, vectors);
    if (kind != PassKind::gaussian) out_.curvature.local = rows_.level_values();
    if (rows_.is_chain && has_variances()) out_.level_covariance.resize(rows_.band, rows_.own_weights());
  }

  ProfileSums run() && {
    Vector all = rows_.over_chunks(layout_.size(), [&](Index first, Index end, Span sums) {
      rows_.with_blocks_of_levels([&](auto block_of) { add_chunk(first, end, sums, block_of); });
    });
    out_.rows = all[scalars_.first + 1];
    const Span totals = entries(all);
    if (!rows_.is_chain)
      out_.level_covariance = as_vector(level_covariance_.of(totals)).reshaped(rows_.effects, rows_.effects);
    all *= eta_;
    out_.slopes.local *= eta_;
    out_.curvature.local_scale = eta_;
    const Index pulls = idle_gradient_.size;
    out_.own_moments = as_vector(own_moments_.of(totals)).reshaped(rows_.effects, rows_.effects);
    out_.idle_gradient = as_vector(idle_gradient_.of(totals));
    out_.loss = totals[scalars_.first];
    out_.d_parameters = as_vector(d_parameters_.of(totals));
    out_.parameter_curvature = as_vector(parameter_curvature_.of(totals)).reshaped(pulls, pulls);
    out_.slopes.shared = as_vector(slopes_.of(totals)).reshaped(out_.slopes.count(), rows_.shared);
    if (input_.refinements.has_jeffreys_prior)
      out_.tilt = {out_.slopes.shared.bottomRows(1), out_.slopes.local.bottomRows(1)};
    out_.through_rows = as_vector(through_rows_.of(totals));
    out_.watched = as_vector(watched_.of(totals));
    for (const auto& [term, squares] : gps_)
      out_.conditional_squares.push_back(unpack_triangle(squares.of(totals), term->weights.size));
    if (!curvature_) return std::move(out_);
    input_.precision.slots().sort_dense(curvature_.of(totals), rows_.dense);
    out_.curvature.shared = input_.precision.slots().to_pattern(curvature_.of(totals));
    return std::move(out_);
  }

 private:
  static constexpr double kShift = 1e-5;

  struct Workspace : LevelRows {
    Index level = 0;  ///< That of `covariance`.
    LevelCovariance covariance;
    Marginals marginals = {};
    RowSlopes losses = {};
    RowSlopes at_mean = {};
    RowSlopes shifted = {};
    BatchLevels levels = {};
    std::optional<FreeLevels> free = {};
  };

  [[nodiscard]] bool has_variances() const { return kind_ == PassKind::whole || kind_ == PassKind::response; }

  [[nodiscard]] ConstMatrixRef slopes_of(const RowSlopes& losses) const {
    return is_several_ ? ConstMatrixRef(losses.several.slopes) : ConstMatrixRef(losses.slope);
  }
  [[nodiscard]] ConstMatrixRef lambdas_of(const RowSlopes& losses) const {
    return is_several_ ? ConstMatrixRef(losses.several.lambdas) : ConstMatrixRef(losses.lambda);
  }

  /// Moves the workspace's covariance on to a level, and keeps the own blocks of all that it passes.
  template <class BlockOf>
  void reach_level(Index level, Workspace& work, Span sums, BlockOf block_of) {
    while (rows_.effects > 0 && has_variances() && work.level < level) {
      ++work.level;
      work.covariance.compute(work.level, block_of(work.level));
      const std::vector<double>& own = work.covariance.own;
      if (rows_.is_chain) {
        std::ranges::copy(own, &out_.level_covariance(0, rows_.first_weights[work.level]));
      } else {
        std::ranges::transform(own, level_covariance_.of(sums), level_covariance_.of(sums).begin(), std::plus());
      }
    }
  }

  template <class BlockOf>
  void add_chunk(Index first, Index end, Span sums, BlockOf block_of) {
    Workspace work{{rows_, {rows_.functions, input_.precision.slots(), rows_.effects}},
                   first - 1,
                   {rows_, input_.precision, input_.covariance}};
    if (free_) work.free.emplace(*free_);
    rows_.each_batch(
        first, end, entries(theta_), [&](const Rows& rows, const ChunkedRows::Batch& batch, Index first_row) {
          work.batch = &batch;
          work.first_row = first_row;
          work.panel.begin(batch.design, batch.known.data());
          forward(work, sums, block_of);
          if (free_) describe_levels(work, block_of, input_.precision, mean_, work.levels);
          if (input_.refinements.has_jeffreys_prior)
            find_losses(rows, narrowed_marginals(work.marginals, is_several_, input_.of_fixed, work, block_of), work,
                        work.shifted);
          find_losses(rows, work.marginals, work, work.losses);
          if (input_.refinements.has_jeffreys_prior)
            add_slopes(out_.slopes.count() - 1, (slopes_of(work.shifted) - slopes_of(work.losses)) / kNarrowing, work,
                       sums, block_of);
          if (watched_) input_.watcher.add(rows, batch.design, scores_of(rows, work), watched_.of(sums));
          sums[scalars_.first] += work.losses.loss;
          sums[scalars_.first + 1] += observation_.total_weight(rows);
          add_slopes(0, slopes_of(work.losses), work, sums, block_of);
          for (Index k = 0; k < d_parameters_.size; ++k) sums[d_parameters_.first + k] += work.losses.d_parameters[k];
          free_ ? add_free_levels(rows, work, sums, block_of) : add_parameters(rows, work, sums, block_of);
          if (curvature_) add_curvature(work, sums, block_of);
          if (kind_ == PassKind::response && input_.precision.forms_schur())
            add_response(work, block_of, input_.precision, work.free.value(), work.levels, lambdas_of(work.losses),
                         curvature_.of(sums), out_.curvature.local);
          for (const auto& [term, squares] : gps_)
            add_kernel_gradient(rows, *term, squares.of(sums), work, sums, block_of);
        });
    reach_level(end - 1, work, sums, block_of);
  }

  template <class BlockOf>
  void forward(Workspace& work, Span sums, BlockOf block_of) {
    const Design& design = work.batch->design;
    reset(work.marginals, is_several_, design.rows(), rows_.functions.count);
    MatrixRef means = means_of(work.marginals, is_several_);
    MatrixRef covariances = covariances_of(work.marginals, is_several_);
    work.panel.add_products(design, mean_.shared.data(), means);
    if (has_variances()) work.panel.add_covariances(covariance_, covariances);
    const Index own = work.panel.place(work.level_function, work.level_function);
    work.each_with_level(block_of, [&](const auto& row) {
      means(row.i, work.level_function) += row.dot(mean_.local.data() + row.weight - row.offset);
      if (!has_variances()) return;
      reach_level(row.level, work, sums, block_of);
      double variance = 0;
      work.each_shared(row, [&](Index place, Index k, double value) {
        const double cross = value * row.dot(&work.covariance.cross[place * row.block.size]);
        k == work.level_function ? variance += 2 * cross
                                 : covariances(row.i, work.panel.place(k, work.level_function)) += cross;
      });
      for (Index j = 0; j < row.count(); ++j) {
        const double* of_weight = &work.covariance.own[row.block.at(row.offset + j, row.offset)];
        variance += row.z[j] * std::inner_product(row.z, row.z + row.count(), of_weight, 0.0);
      }
      covariances(row.i, own) += variance;
    });
    for (Index k = 0; k < rows_.functions.count; ++k) add_unweighted(work.marginals, is_several_, k, design, k);
  }

  void find_losses(const Rows& rows, const Marginals& latent, Workspace& work, RowSlopes& out) const {
    if (work.free) return work.free->average(rows, work.levels, latent, out);
    observation_.losses(rows, latent, loss_, bool(d_parameters_), out);
  }

  /// As ScoreWatcher takes them.
  [[nodiscard]] Matrix scores_of(const Rows& rows, Workspace& work) const {
    Matrix all(rows.count(), rows_.functions.count + d_parameters_.size);
    all.leftCols(rows_.functions.count) = slopes_of(work.losses).topRows(rows.count());
    if (!d_parameters_) return all;
    RowSlopes each{.is_for_nodes = true};
    if (!work.free) observation_.losses(rows, work.marginals, loss_, true, each);
    all.rightCols(d_parameters_.size) = (work.free ? work.free->losses_by_row(rows) : each.by_row)
                                            .bottomRows(d_parameters_.size)
                                            .leftCols(rows.count())
                                            .transpose();
    return all;
  }

  template <class BlockOf>
  void add_free_levels(const Rows& rows, Workspace& work, Span sums, BlockOf block_of) {
    FreeLevels& free = work.free.value();
    free.differentiate(rows, kind_ == PassKind::response);
    for (Index k = 0; const Matrix& pull : free.pulls) add_slopes(++k, pull, work, sums, block_of);
    for (const auto& [part, values] : {std::pair(level_covariance_, entries(free.moment_change)),
                                       {own_moments_, entries(free.own_moments)},
                                       {parameter_curvature_, entries(free.information)},
                                       {idle_gradient_, entries(free.idle_gradient)}})
      std::ranges::transform(part.of(sums), values, part.of(sums).begin(), std::plus());
    if (kind_ == PassKind::response && !input_.precision.forms_schur() && rows_.effects == 1 && !is_several_)
      use_own_couplings(free, work.levels, work.losses.lambda);
  }

  /// Adds A' times the rows' slopes to one of the vectors.
  template <class BlockOf>
  void add_slopes(Index vector, const ConstMatrixRef& slopes, Workspace& work, Span sums, BlockOf block_of) {
    work.panel.add_transposed(work.batch->design, slopes,
                              [shared = sums.data() + slopes_.first + vector, count = out_.slopes.count()](
                                  Index weight) -> double& { return shared[weight * count]; });
    work.each_with_level(block_of, [&](const auto& row) {
      for (Index j = 0; j < row.count(); ++j)
        out_.slopes.local(vector, row.weight + j) += slopes(row.i, work.level_function) * row.z[j];
    });
  }

  /// The second derivatives that involve phi only steer the step, so forward differences are enough.
  template <class BlockOf>
  void add_parameters(const Rows& rows, Workspace& work, Span sums, BlockOf block_of) {
    const Index parameters = d_parameters_.size;
    if (shifted_.empty()) return;
    if (kind_ == PassKind::whole) {
      covariances_of(work.marginals, is_several_).setZero();
      observation_.losses(rows, work.marginals, loss_, true, work.at_mean);
    }
    const RowSlopes& at_mean = kind_ == PassKind::whole ? work.at_mean : work.losses;
    for (const auto& [k, shifted] : shifted_) {
      shifted.losses(rows, work.marginals, loss_, true, work.shifted);
      add_slopes(1 + k, (slopes_of(work.shifted) - slopes_of(at_mean)) / kShift, work, sums, block_of);
      for (Index j = 0; j < parameters; ++j)
        sums[parameter_curvature_.first + k * parameters + j] +=
            (work.shifted.d_parameters[j] - at_mean.d_parameters[j]) / kShift;
    }
  }

  template <class BlockOf>
  void add_curvature(Workspace& work, Span sums, BlockOf block_of) {
    if (kind_ == PassKind::start && !is_several_) work.losses.lambda = work.losses.lambda.cwiseAbs();
    // Only a softmax's curvature is sure to be positive semidefinite.
    for (Index k = 0; kind_ == PassKind::start && !observation_.functions().empty() && k < rows_.functions.count; ++k) {
      Matrix& all = work.losses.several.lambdas;
      for (Index l = 0; l < k; ++l) all.col(work.panel.place(k, l)).setZero();
      all.col(work.panel.place(k, k)) = all.col(work.panel.place(k, k)).cwiseAbs();
    }
    const ConstMatrixRef lambdas = lambdas_of(work.losses);
    ChunkCurvature target{input_.precision.slots(), sums.data() + curvature_.first};
    work.panel.add_curvature(lambdas, target);
    const Index of_level = work.panel.place(work.level_function, work.level_function);
    work.each_with_level(block_of, [&](const auto& row) {
      double* own = out_.curvature.local.data() + rows_.block_start(row.level);
      const double lambda = lambdas(row.i, of_level);
      work.each_shared(row, [&](Index place, Index k, double value) {
        const double scaled =
            value * (k == work.level_function ? lambda : lambdas(row.i, work.panel.place(k, work.level_function)));
        double* with_neighbour = own + (row.block.band() + place) * row.block.size + row.offset;
        for (Index j = 0; j < row.count(); ++j) with_neighbour[j] += scaled * row.z[j];
      });
      for (Index j = 0; j < row.count(); ++j) {
        for (Index k = 0; k <= j; ++k)
          own[row.block.at(row.offset + j, row.offset + k)] += lambda * row.z[j] * row.z[k];
      }
    });
  }

  /// For the features a of a GP in function k, d loss / d a = g m + the sum over l of Lambda_kl V a_l - 2 a d loss / d
  /// s.
  template <class BlockOf>
  void add_kernel_gradient(const Rows& rows, const PlacedTerm& term, Span squares, Workspace& work, Span sums,
                           BlockOf block_of) const {
    const auto [first, size] = term.weights;
    const Index k = term.function;
    const ConstMatrixRef lambdas = lambdas_of(work.losses);
    const Vector twice_d_conditional =
        is_several_ ? Vector(lambdas.col(work.panel.place(k, k))) : 2 * work.losses.d_conditional;
    const Matrix features = work.batch->design.dense.middleCols(first, size);
    Matrix d_features =
        work.panel.weighted_spread(covariance_, lambdas, k, term.weights) - twice_d_conditional.asDiagonal() * features;
    d_features.noalias() += slopes_of(work.losses).col(k) * mean_.shared.row(0).segment(first, size);
    LevelCovariance of_level(rows_, input_.precision, input_.covariance);
    Index latest = -1;
    work.each_with_level(block_of, [&, from = first, count = size](const auto& row) {
      if (std::exchange(latest, row.level) != row.level) of_level.compute(row.level, row.block);
      for (Index d = 0; d < count; ++d)
        d_features(row.i, d) += lambdas(row.i, work.panel.place(k, work.level_function)) *
                                row.dot(&of_level.cross[(from + d) * row.block.size]);
    });
    term.gp->add_row_gradient(rows, term.theta.of(entries(theta_)), std::move(d_features), twice_d_conditional / 2,
                              term.theta.of(through_rows_.of(sums)));
    Matrix lower;
    weighted_square<double>(features, twice_d_conditional, lower);
    ChunkCurvature{input_.precision.slots(), squares.data()}.add_dense(lower);
  }

  const PassInput& input_;
  const ChunkedRows& rows_;
  const BlockVectors& mean_;
  PassKind kind_;
  double eta_;
  Loss loss_;
  const Vector theta_;  ///< The terms' part.
  Observation observation_;
  bool is_several_;
  std::vector<std::pair<Index, Observation>> shifted_;  ///< With each free parameter moved in turn.
  std::optional<FreeLevelModel> free_;
  PanelCovariance<double> covariance_;
  Layout layout_;
  Part scalars_;
  Part d_parameters_;
  Part parameter_curvature_;
  Part idle_gradient_;
  Part level_covariance_;
  Part own_moments_;
  Part slopes_;
  Part curvature_;
  Part through_rows_;
  Part watched_;
  std::vector<std::pair<const PlacedTerm*, Part>> gps_;  ///< Each with its ProfileSums::conditional_squares.
  ProfileSums out_;                                      ///< Each chunk writes only its own levels' parts.
};

}  // namespace

ProfileSums sum_rows(const PassInput& input, const Model& model, const Problem& problem, const Vector& theta,
                     const BlockVectors& mean, PassKind kind) {
  return ProfileSummation(input, model, problem, theta, mean, kind).run();
}

}  // namespace lgm
