// The work of a pass on some rows of A, under a dense or a sparse q and for any number of latent functions. A row with
// the entries a_k for function k has the means a_k'm and the covariances a_k'V a_l.
#pragma once

#include <numeric>
#include "core/linalg.hpp"
#include "model/terms/linear_predictor.hpp"
#include "model/terms/pair_slots.hpp"

namespace lgm {

/// V as a panel reads it. `Real` is the precision of the products that cost D^2 a row, for D dense columns.
template <class Real>
struct PanelCovariance {
  const double* by_slot = nullptr;
  Matrix dense;  ///< V among the dense columns.
  /// For each of their runs, U with d'Vd = d'Ud, which is upper triangular.
  std::vector<MatrixOf<Real>> halves;
  /// Whether `halves` has instead a factor R of V = RR'. |d'R|^2 stays accurate under collinearity.
  bool is_factor = false;

  static PanelCovariance of_slots(const Vector& values, const PairSlots& slots, const WeightFunctions& functions) {
    const auto& runs = functions.dense_runs;
    PanelCovariance out{
        values.data(),
        slots.corner(entries(values), runs.empty() ? 0 : runs.back().weights.first + runs.back().weights.size)};
    for (const auto& [run, function] : runs) {
      Matrix half =
          (2 * out.dense.block(run.first, run.first, run.size, run.size)).template triangularView<Eigen::Upper>();
      half.diagonal() /= 2;
      out.halves.push_back(half.cast<Real>());
    }
    return out;
  }
};

/// One thread's workspace. Matrices over the rows are laid out as in VectorMarginals.
template <class Real>
class DesignPanel {
 public:
  /// The panel leaves out the last `skipped` entries of each row.
  DesignPanel(const WeightFunctions& functions, const PairSlots& slots, Index skipped = 0)
      : functions_(functions), slots_(slots), skipped_(skipped), runs_(functions.dense_runs.size()) {}

  /// `known` has the result of PairSlots::search for each row. Both must outlast the calls that follow.
  void begin(const Design& design, const std::int32_t* known = nullptr) {
    design_ = &design;
    known_ = known;
    has_rows_ = false;
    for (std::size_t r = 0; !is_whole() && r < runs_.size(); ++r) runs_[r] = columns(r).template cast<Real>();
  }

  /// out += A_k w for each function k. Another design of the same shape may take the place of the present one.
  void add_products(const Design& design, const double* w, MatrixRef out) {
    for (const auto& [run, function] : functions_.dense_runs) {
      work_.resize(design.rows());
      multiply_vector(design.dense.middleCols(run.first, run.size), Op::plain, w + run.first, work_.data());
      out.col(function) += work_;
    }
    each_entry(design, [&, to = out.data(), rows = design.rows()](Index i, Index weight, Index function, double value) {
      to[function * rows + i] += value * w[weight];
    });
  }

  /// W A_k' for each function k, where W has a row for each of several vectors.
  [[nodiscard]] std::vector<Matrix> products(const Matrix& vectors) const {
    std::vector<Matrix> out(functions_.count, Matrix::Zero(vectors.rows(), design_->rows()));
    for (const auto& [run, function] : functions_.dense_runs)
      multiply(vectors.middleCols(run.first, run.size), Op::plain, design_->dense.middleCols(run.first, run.size),
               Op::transposed, out[function], 1);
    each_entry(*design_, [&](Index i, Index weight, Index function, double value) {
      out[function].col(i) += value * vectors.col(weight);
    });
    return out;
  }

  /// sum(j) += the entry j of A_k' slopes_k, over the functions k.
  template <class Sum>
  void add_transposed(const Design& design, const ConstMatrixRef& slopes, Sum sum) {
    for (const auto& [run, function] : functions_.dense_runs) {
      work_.resize(run.size);
      multiply_vector(design.dense.middleCols(run.first, run.size), Op::transposed, slopes.col(function).data(),
                      work_.data());
      for (Index j = 0; j < run.size; ++j) sum(run.first + j) += work_[j];
    }
    each_entry(design,
               [&, from = slopes.data(), rows = design.rows()](Index i, Index weight, Index function, double value) {
                 sum(weight) += value * from[function * rows + i];
               });
  }

  void add_covariances(const PanelCovariance<Real>& v, MatrixRef out) {
    const auto& runs = functions_.dense_runs;
    for (std::size_t r = 0; r < runs.size(); ++r) {
      product_.resizeLike(run(r));
      multiply_panel<Real>(run(r), v.halves[r], !v.is_factor || is_upper(v.halves[r]) ? Shape::upper : Shape::full,
                           product_);
      row_dots(product_, v.is_factor ? product_ : run(r), dots_);
      out.col(place(runs[r].function, runs[r].function)) += dots_.template cast<double>();
      for (std::size_t s = 0; s < r; ++s) {
        const Matrix spread = product(columns(r), v.dense.block(runs[r].weights.first, runs[s].weights.first,
                                                                runs[r].weights.size, runs[s].weights.size));
        out.col(place(runs[r].function, runs[s].function)) +=
            times_met(runs[r].function, runs[s].function) * spread.cwiseProduct(columns(s)).rowwise().sum();
      }
    }
    if (!has_sparse()) return;
    functions_.count > 1 ? add_several_covariances(v.by_slot, out) : add_variances(v.by_slot, out.data());
  }

  /// Adds the sum over the rows of A' Lambda A. `sums` has add_dense(lower triangle among the dense columns),
  /// with_dense(weight), which points to that weight's sums with the dense columns, and pair(slot).
  template <class Target>
  void add_curvature(const ConstMatrixRef& lambdas, Target& sums) {
    const auto& runs = functions_.dense_runs;
    lower_.resize(dense(), dense());
    for (std::size_t r = 0; r < runs.size(); ++r) {
      const auto [first, size] = runs[r].weights;
      weighted_square<Real>(run(r), lambdas.col(place(runs[r].function, runs[r].function)).template cast<Real>(),
                            runs.size() == 1 ? lower_ : product_);
      if (runs.size() > 1) lower_.block(first, first, size, size) = product_;
      for (std::size_t s = 0; s < r; ++s)
        lower_.block(first, runs[s].weights.first, size, runs[s].weights.size) =
            inner_product(columns(r), lambdas.col(place(runs[r].function, runs[s].function)).asDiagonal() * columns(s))
                .template cast<Real>();
    }
    sums.add_dense(lower_);
    if (!has_sparse()) return;
    functions_.count > 1 ? add_several_curvature(lambdas, sums) : add_one_curvature(lambdas.data(), sums);
  }

  /// The sum over the functions l of Lambda_kl V a_l, on some dense columns of function k, for each row.
  [[nodiscard]] Matrix weighted_spread(const PanelCovariance<Real>& v, const ConstMatrixRef& lambdas, Index k,
                                       Part wanted) const {
    Matrix weighted = design_->dense;
    for (const auto& [run, function] : functions_.dense_runs)
      weighted.middleCols(run.first, run.size).array().colwise() *= lambdas.col(place(k, function)).array();
    Matrix by_rows = outer_product(v.dense.middleRows(wanted.first, wanted.size), weighted);
    each_entry(*design_, [&](Index i, Index weight, Index function, double value) {
      by_rows.col(i) += lambdas(i, place(k, function)) * value *
                        Eigen::Map<const Vector>(v.by_slot + slots_.row_start(weight) + wanted.first, wanted.size);
    });
    return by_rows.transpose();
  }

  /// The column of a pair of functions, in either order.
  [[nodiscard]] Index place(Index k, Index l) const {
    return triangle_index(functions_.count, std::max(k, l), std::min(k, l));
  }
  /// How often two different weights meet in the covariance of their functions.
  static double times_met(Index k, Index l) { return k == l ? 2 : 1; }
  [[nodiscard]] Index function_of(Index weight) const {
    return functions_.count > 1 ? functions_.of_weight[weight] : 0;
  }

 private:
  static constexpr Index kPack = PairSlots::kPack;

  [[nodiscard]] Index dense() const { return design_->dense.cols(); }
  [[nodiscard]] bool has_sparse() const { return std::ssize(design_->weights) > skipped_ * design_->rows(); }
  [[nodiscard]] bool is_whole() const { return std::is_same_v<Real, double> && runs_.size() == 1; }
  [[nodiscard]] auto columns(std::size_t r) const {
    return design_->dense.middleCols(functions_.dense_runs[r].weights.first, functions_.dense_runs[r].weights.size);
  }
  [[nodiscard]] const MatrixOf<Real>& run(std::size_t r) const {
    if constexpr (std::is_same_v<Real, double>) {
      if (is_whole()) return design_->dense;
    }
    return runs_[r];
  }

  /// The transpose of the dense columns, padded with zeros to whole packs.
  const Matrix& by_rows() {
    if (std::exchange(has_rows_, true)) return by_rows_;
    if (by_rows_.cols() != design_->rows()) by_rows_.setZero((dense() + kPack - 1) / kPack * kPack, design_->rows());
    by_rows_.topRows(dense()) = design_->dense.transpose();
    return by_rows_;
  }

  /// Calls visit(row, weight, function, value).
  template <class Visit>
  void each_entry(const Design& design, Visit visit) const {
    const auto loop = [&](auto function_at) {
      for (Index i = 0; i < design.rows(); ++i) {
        for (Index at = design.starts[i], end = design.starts[i + 1] - skipped_; at < end; ++at)
          visit(i, design.weights[at], function_at(design.weights[at]), design.values[at]);
      }
    };
    if (design.weights.empty()) return;
    if (functions_.count == 1) return loop([](Index /*weight*/) { return 0; });
    loop([&](Index weight) { return functions_.of_weight[weight]; });
  }

  static void add_pack(double scale, const double* from, double* to) {
#pragma omp simd simdlen(kPack)
    for (Index d = 0; d < kPack; ++d) to[d] += scale * from[d];
  }

  void add_variances(const double* v, double* out) {
    simd::dispatch([&, v, out, width = by_rows().rows(), rows = by_rows().data()] {
      const std::int32_t* known = known_;
      for (Index i = 0; i < design_->rows(); ++i) {
        const auto weights = design_->weights_of(i, skipped_);
        const double* values = design_->values_of(i);
        double variance = 0;
        for (Index a = 0; a < std::ssize(weights); ++a) {
          double sum = 0;
          double diagonal = 0;
          slots_.each_before(weights, a, known, [&](Index b, Index slot) { sum += diagonal = v[slot] * values[b]; });
          variance += values[a] * (2 * sum - diagonal);
        }
        for (Index first = 0; first < width; first += kPack) {
          std::array<double, kPack> mixed{};
          for (Index a = 0; a < std::ssize(weights); ++a)
            add_pack(values[a], v + slots_.row_start(weights[a]) + first, mixed.data());
          const auto term = [&, row = rows + i * width + first](Index d) {
            return mixed[d] * row[d] + mixed[d + 4] * row[d + 4];
          };
          variance += 2 * ((term(0) + term(2)) + (term(1) + term(3)));
        }
        out[i] += variance;
      }
    });
  }

  template <class Target>
  void add_one_curvature(const double* lambdas, Target& sums) {
    simd::dispatch([&, lambdas, width = by_rows().rows(), rows = by_rows().data()] {
      const std::int32_t* known = known_;
      for (Index i = 0; i < design_->rows(); ++i) {
        const auto weights = design_->weights_of(i, skipped_);
        const double* values = design_->values_of(i);
        for (Index a = 0; a < std::ssize(weights); ++a) {
          const double scaled = lambdas[i] * values[a];
          double* with_dense = width > 0 ? sums.with_dense(weights[a]) : nullptr;
          for (Index first = 0; first < width; first += kPack)
            add_pack(scaled, rows + i * width + first, with_dense + first);
          slots_.each_before(weights, a, known, [&](Index b, Index slot) { sums.pair(slot) += scaled * values[b]; });
        }
      }
    });
  }

  /// Calls with_run(row, weight, value, its function, run) for each sparse entry and each run of dense columns, and
  /// with_entry(row, slot, the product of the values, their functions, whether they differ) for each pair of entries.
  template <class WithRun, class WithEntry>
  void each_pair(WithRun with_run, WithEntry with_entry) const {
    const std::int32_t* known = known_;
    for (Index i = 0; i < design_->rows(); ++i) {
      const auto weights = design_->weights_of(i, skipped_);
      const double* values = design_->values_of(i);
      for (Index a = 0; a < std::ssize(weights); ++a) {
        const Index k = functions_.of_weight[weights[a]];
        for (const WeightFunctions::Run& each : functions_.dense_runs) with_run(i, weights[a], values[a], k, each);
        slots_.each_before(weights, a, known, [&](Index b, Index slot) {
          with_entry(i, slot, values[a] * values[b], k, functions_.of_weight[weights[b]], a != b);
        });
      }
    }
  }

  void add_several_covariances(const double* v, MatrixRef& out) {
    const Matrix& rows = by_rows();
    each_pair(
        [&](Index i, Index weight, double value, Index k, const WeightFunctions::Run& with) {
          const double* own = &rows(with.weights.first, i);
          out(i, place(k, with.function)) +=
              times_met(k, with.function) * value *
              std::inner_product(own, own + with.weights.size, v + slots_.row_start(weight) + with.weights.first, 0.0);
        },
        [&](Index i, Index slot, double both, Index k, Index l, bool differ) {
          out(i, place(k, l)) += (differ ? times_met(k, l) : 1) * both * v[slot];
        });
  }

  template <class Target>
  void add_several_curvature(const ConstMatrixRef& lambdas, Target& sums) {
    const Matrix& rows = by_rows();
    each_pair(
        [&](Index i, Index weight, double value, Index k, const WeightFunctions::Run& with) {
          double* to = sums.with_dense(weight);
          const double scaled = lambdas(i, place(k, with.function)) * value;
          for (Index d = with.weights.first; d < with.weights.first + with.weights.size; ++d)
            to[d] += scaled * rows(d, i);
        },
        [&](Index i, Index slot, double both, Index k, Index l, bool /*differ*/) {
          sums.pair(slot) += lambdas(i, place(k, l)) * both;
        });
  }

  const WeightFunctions& functions_;
  const PairSlots& slots_;
  Index skipped_;
  const Design* design_ = nullptr;
  const std::int32_t* known_ = nullptr;
  std::vector<MatrixOf<Real>> runs_;  ///< Copies of the runs of dense columns, unless the design's own matrix serves.
  Matrix by_rows_;
  bool has_rows_ = false;
  MatrixOf<Real> product_;
  MatrixOf<Real> lower_;
  VectorOf<Real> dots_;
  Vector work_;
};

/// The means or the covariances of some rows, for one latent function or several.
inline MatrixRef means_of(Marginals& latent, bool is_several) {
  return is_several ? MatrixRef(latent.several.means) : MatrixRef(latent.mean);
}
inline MatrixRef covariances_of(Marginals& latent, bool is_several) {
  return is_several ? MatrixRef(latent.several.covariances) : MatrixRef(latent.variance);
}

/// Sizes those two, and sets them to zero.
inline void reset(Marginals& latent, bool is_several, Index rows, Index functions) {
  if (!is_several) latent.mean = latent.variance = latent.conditional.setZero(rows);
  if (is_several) latent.several = {Matrix::Zero(rows, functions), Matrix::Zero(rows, triangle_size(functions))};
}

/// Completes the variance of one function with what no weight carries. `design` has that in the given column.
inline void add_unweighted(Marginals& latent, bool is_several, Index function, const Design& design, Index column) {
  Eigen::Ref<Vector> variance =
      covariances_of(latent, is_several).col(is_several ? latent.several.place(function, function) : 0);
  variance = variance.cwiseMax(0);
  if (design.unseen.size() == 0) return;
  variance += design.unseen.col(column);
  (is_several ? variance : Eigen::Ref<Vector>(latent.conditional)) += design.conditional.col(column);
}

}  // namespace lgm
