#include "profile/block_precision.hpp"

#include "core/error.hpp"

namespace lgm {
namespace {

/// Where a factorized q would cut the weights: at the local factor, and at the large ones just before it. There are no
/// cuts without two of those.
std::vector<Index> starts_of_large_factors(const ChunkedRows& rows, bool takes_any_size) {
  constexpr Index kFewestWeights = 1000;
  const std::vector<PlacedTerm>& terms = rows.predictor.terms();
  std::vector<Index> starts{rows.shared};
  for (Index k = std::ssize(terms) - 2; rows.effects > 0 && k > 0 && terms[k].prior.copies > 1; --k) {
    if (terms[k].weights.size < kFewestWeights && !(takes_any_size && starts.size() == 1)) break;
    starts.insert(starts.begin(), terms[k].weights.first);
  }
  return starts.size() > 1 ? starts : std::vector<Index>();
}

/// Inverts a small positive definite matrix in place by Gauss and Jordan's sweeps. Returns its determinant's log.
template <class Size>
double sweep(double* matrix, Size p) {
  double log_determinant = 0;
  for (Index k = 0; k < p; ++k) {
    const double pivot = matrix[k * p + k];
    log_determinant += std::log(pivot);  // A pivot that is not positive makes the total not finite.
    matrix[k * p + k] = 1;
    for (Index j = 0; j < p; ++j) matrix[k * p + j] /= pivot;
    for (Index i = 0; i < p; ++i) {
      if (i == k) continue;
      const double factor = std::exchange(matrix[i * p + k], 0);
      for (Index j = 0; j < p; ++j) matrix[i * p + j] -= factor * matrix[k * p + j];
    }
  }
  return log_determinant;
}

}  // namespace

BlockPrecision::BlockPrecision(const ChunkedRows& rows, PosteriorForm posterior,
                               std::optional<std::vector<Index>> factor_starts)
    : rows_(rows), level_factors_(rows.block_start(rows.own_levels())) {
  // These are the size and the cost of a dense block of about 6,500 weights, whose iteration takes several seconds.
  constexpr double kMostJoinedPairs = 2e7;
  constexpr double kMostFlops = 1e11;
  const std::vector<Index> large = starts_of_large_factors(rows, posterior == PosteriorForm::factorized);
  if (!factor_starts && posterior == PosteriorForm::factorized) factor_starts = large;
  const bool may_choose = !factor_starts && posterior == PosteriorForm::automatic && !large.empty();
  if (may_choose && std::min(count_joined_pairs(rows, large[0], rows.shared),
                             square(static_cast<double>(rows.shared - large[0])) / 2) > kMostJoinedPairs)
    factor_starts = large;
  if (!factor_starts || factor_starts->empty()) {
    const double pairs =
        std::min(count_joined_pairs(rows, 0, rows.shared), square(static_cast<double>(rows.shared)) / 2);
    rows.cluster.memory_of_rank().require(std::min(pairs, 1e9) * 40, "an exact sparse posterior",
                                          "Use --posterior factorized.");
  }
  if (analyze(factor_starts.value_or(std::vector<Index>())) > kMostFlops && may_choose && !factor_starts)
    analyze(large);
  rows.cluster.together([&] {
    double values = 0;
    for (const PrincipalBlock& block : blocks_) values += static_cast<double>(block.cholesky().factor().value_count());
    memory_budget().require(3 * sizeof(double) * values, "the factor of the sparse posterior",
                            "Use a coarser lattice, fewer crossed terms, or --posterior factorized.");
  });
}

double BlockPrecision::analyze(std::vector<Index> factor_starts) {
  factor_starts_ = std::move(factor_starts);
  slots_ = std::make_unique<SharedSlots>(rows_, coupled());
  return rows_.cluster.from_root([&] {
    const Ledger::Entry entry(rows_.cluster.ledger(), Activity::step);
    blocks_.clear();
    blocks_.emplace_back(slots_->pattern(), coupled(), Part(), 1);
    for (std::size_t k = 0; k + 1 < factor_starts_.size(); ++k)
      blocks_.emplace_back(slots_->pattern(), coupled(),
                           Part{factor_starts_[k], factor_starts_[k + 1] - factor_starts_[k]}, 1);
    if (!factor_starts_.empty())
      blocks_.emplace_back(slots_->pattern(), coupled(), Part(), 1 - static_cast<double>(factor_starts_.size()));
    double flops = 0;
    for (const PrincipalBlock& block : blocks_) flops += block.cholesky().flops();
    return flops;
  });
}

std::optional<double> BlockPrecision::factorize(const Vector& shared_prior, Matrix level_prior,
                                                std::shared_ptr<const BlockValues> curvature) {
  shared_ = shared_prior + curvature->shared;
  level_prior_ = std::move(level_prior);
  curvature_ = std::move(curvature);
  const auto eliminate = [&](Index first, Index end, Span sums, auto p) {
    for (Index level = first; level < end; ++level) {
      const double* own = curvature_->local.data() + rows_.block_start(level);
      double* inverse = level_factors_.data() + rows_.block_start(level);
      for (Index i = 0; i < p; ++i) {
        for (Index j = 0; j <= i; ++j) inverse[j * p + i] = inverse[i * p + j] = own[i * p + j] + level_prior_(i, j);
      }
      sums.back() += sweep(inverse, p);
      const double* w = own + p * p;
      double* u = inverse + p * p;
      const auto neighbours = rows_.neighbours_of(level, coupled());
      for (Index a = 0; a < std::ssize(neighbours); ++a) {
        for (Index i = 0; i < p; ++i)
          u[a * p + i] = std::inner_product(inverse + i * p, inverse + (i + 1) * p, w + a * p, 0.0);
        slots_->each_before(neighbours, a, [&](Index b, Index slot) {
          sums[slot] += std::inner_product(u + b * p, u + (b + 1) * p, w + a * p, 0.0);
        });
      }
    }
  };
  Vector totals;
  if (rows_.effects > 0) {
    totals = rows_.over_chunks(slots_->count() + 1, [&](Index first, Index end, Span sums) {
      with_effects(rows_.effects, [&](auto p) { eliminate(first, end, sums, p); });
    });
  }
  const double log_determinant = rows_.cluster.from_root([&] {
    double sum = rows_.effects > 0 ? totals[slots_->count()] : 0;
    for (PrincipalBlock& block : blocks_) {
      const bool is_schur = rows_.effects > 0 && &block == blocks_.data();
      if (!std::isfinite(sum) ||
          !block.factorize(is_schur ? Vector(shared_ - slots_->to_pattern(entries(totals))) : shared_))
        return kNaN;
      sum += block.log_determinant();
    }
    return sum;
  });
  return std::isfinite(log_determinant) ? std::optional(log_determinant) : std::nullopt;
}

/// The shared part solves the Schur complement for b - U'b_level, and then x_level = D^-1 b_level - U x.
BlockVectors BlockPrecision::covariance_times(const BlockVectors& vectors) const {
  const Index count = vectors.count();
  const Index p = rows_.effects;
  Matrix reduced = vectors.shared;
  if (p > 0) {
    const Vector totals = rows_.over_chunks(count * coupled(), [&](Index first, Index end, Span sums) {
      for (Index level = first; level < end; ++level) {
        const double* u = level_factor(level) + p * p;
        for (const Index weight : rows_.neighbours_of(level, coupled())) {
          for (Index i = 0; i < p; ++i, ++u) {
            for (Index k = 0; k < count; ++k) sums[weight * count + k] += *u * vectors.local(k, level * p + i);
          }
        }
      }
    });
    reduced.leftCols(coupled()) -= totals.reshaped(count, coupled());
  }
  // The first columns are the whole solution, and the last those of the Schur complement alone.
  const Matrix both = rows_.cluster.from_root([&] {
    Matrix solution = Matrix::Zero(count, rows_.shared);
    blocks_[0].add_solution(reduced, solution);
    if (blocks_.size() == 1) return solution;
    Matrix stacked(count, rows_.shared + coupled());
    stacked.rightCols(coupled()) = solution.leftCols(coupled());
    for (const PrincipalBlock& block : std::span(blocks_).subspan(1)) block.add_solution(vectors.shared, solution);
    stacked.leftCols(rows_.shared) = solution;
    return stacked;
  });
  BlockVectors out{both.leftCols(rows_.shared), Matrix(count, vectors.local.cols())};
  if (p == 0) return out;
  const double* solved = both.data() + count * (both.cols() - coupled());
  rows_.over_chunks(0, [&](Index first, Index end, Span /*sums*/) {
    for (Index level = first; level < end; ++level) {
      const double* inverse = level_factor(level);
      const auto neighbours = rows_.neighbours_of(level, coupled());
      for (Index i = 0; i < p; ++i) {
        for (Index k = 0; k < count; ++k) {
          double sum = 0;
          for (Index j = 0; j < p; ++j) sum += inverse[i * p + j] * vectors.local(k, level * p + j);
          for (Index a = 0; a < std::ssize(neighbours); ++a)
            sum -= inverse[(p + a) * p + i] * solved[neighbours[a] * count + k];
          out.local(k, level * p + i) = sum;
        }
      }
    }
  });
  return out;
}

BlockVectors BlockPrecision::multiply(const BlockVectors& vectors) const {
  const Index count = vectors.count();
  const Index p = rows_.effects;
  BlockVectors out{slots_->pattern().multiply(shared_, vectors.shared), Matrix::Zero(count, vectors.local.cols())};
  const Vector totals = rows_.over_chunks(count * rows_.shared, [&](Index first, Index end, Span sums) {
    for (Index level = first; level < end; ++level) {
      const double* own = curvature_->local.data() + rows_.block_start(level);
      for (Index i = 0; i < p; ++i) {
        const double* x = &vectors.local(0, level * p + i);
        double* y = &out.local(0, level * p + i);
        for (Index j = 0; j < p; ++j) {
          const double value = own[std::max(i, j) * p + std::min(i, j)] + level_prior_(i, j);
          for (Index k = 0; k < count; ++k) y[k] += value * vectors.local(k, level * p + j);
        }
        for (Index a = 0; const Index weight : rows_.neighbours_of(level)) {
          const double value = own[(p + a++) * p + i];
          for (Index k = 0; k < count; ++k) {
            y[k] += value * vectors.shared(k, weight);
            sums[weight * count + k] += value * x[k];
          }
        }
      }
    }
  });
  out.shared += totals.reshaped(count, rows_.shared);
  return out;
}

/// The factorized covariance is the preconditioner.
BlockVectors BlockPrecision::solve(const BlockVectors& vectors, double tolerance) const {
  constexpr int kMostIterations = 1000;
  BlockVectors direction = covariance_times(vectors);
  if (factor_starts_.empty()) return direction;
  BlockVectors solution = BlockVectors::zeros(rows_, vectors.count());
  BlockVectors residual = vectors;
  const auto add_multiples = [](BlockVectors& to, const Vector& multiples, const BlockVectors& more) {
    to.shared += multiples.asDiagonal() * more.shared;
    to.local += multiples.asDiagonal() * more.local;
  };
  const auto ratio = [](const Vector& above, const Vector& below) -> Vector {
    return (below.array() > 0).select(above.cwiseQuotient(below), 0);
  };
  Vector size = paired_products(rows_, residual, direction);
  const Eigen::ArrayXd enough = square(tolerance) * size;
  for (int iteration = 0; iteration < kMostIterations && (size.array() > enough).any(); ++iteration) {
    const BlockVectors image = multiply(direction);
    const Vector steps = ratio(size, paired_products(rows_, direction, image));
    add_multiples(solution, steps, direction);
    add_multiples(residual, -steps, image);
    BlockVectors next = covariance_times(residual);
    const Vector before = std::exchange(size, paired_products(rows_, residual, next));
    add_multiples(next, ratio(size, before), direction);
    direction = std::move(next);
  }
  return solution;
}

SharedCovariance BlockPrecision::shared_covariance() {
  const Matrix both = rows_.cluster.from_root([&] {
    Vector values = Vector::Zero(slots_->pattern().size());
    Matrix stacked(values.size(), factor_starts_.empty() ? 1 : 2);
    for (const PrincipalBlock& block : blocks_) {
      block.add_inverse(values);
      if (&block == blocks_.data() && stacked.cols() == 2) stacked.col(1) = values;
    }
    stacked.col(0) = values;
    return stacked;
  });
  SharedCovariance found{both.col(0)};
  found.by_slot = slots_->to_slots(found.values);
  if (both.cols() == 2) found.of_coupled = slots_->to_slots(both.col(1));
  return found;
}

}  // namespace lgm
