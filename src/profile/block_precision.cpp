#include "profile/block_precision.hpp"

#include <boost/pending/disjoint_sets.hpp>
#include <numeric>

#include "core/error.hpp"
#include "profile/sparse_prior.hpp"

namespace lgm {
namespace {

/// The first weights of the large groupings just before the local one.
std::vector<Index> starts_of_large_groupings(const ChunkedRows& rows, bool takes_any_size) {
  constexpr Index kFewestWeights = 200;
  const std::vector<PlacedTerm>& terms = rows.predictor.terms();
  std::vector<Index> starts;
  if (rows.predictor.has_implicit_prior()) return starts;
  for (Index k = std::ssize(terms) - 2; rows.effects > 0 && k > 0 && terms[k].is_grouping(); --k) {
    if (terms[k].weights.size < kFewestWeights && !(takes_any_size && starts.empty())) break;
    starts.insert(starts.begin(), terms[k].weights.first);
  }
  return starts;
}

/// A guess at the flops of a factor, without the cost of an ordering. Among the weights from `first` on, those with
/// under three neighbours cause no fill, and about half of the others in a connected set end in one dense block.
double guess_flops(const SparsePattern& pattern, Index first) {
  boost::disjoint_sets_with_storage<> sets(pattern.order());
  std::vector<Index> degrees(pattern.order());
  pattern.each([&](Index row, Index column, Index /*at*/) {
    if (column < first || column == row) return;
    sets.union_set(row, column);
    ++degrees[row];
    ++degrees[column];
  });
  Eigen::ArrayXd cores = Eigen::ArrayXd::Zero(pattern.order());
  for (Index row = first; row < pattern.order(); ++row)
    cores[static_cast<Index>(sets.find_set(row))] += degrees[row] > 2 ? 0.5 : 0;
  return cores.cube().sum() / 3;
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

BlockPrecision::BlockPrecision(const ChunkedRows& rows, PosteriorForm posterior)
    : rows_(rows), level_factors_(rows.block_start(rows.own_levels())) {
  choose(posterior);
  if (!solved_starts_.empty()) return;
  const double pairs = std::min(count_joined_pairs(rows), square(static_cast<double>(rows.shared)) / 2);
  rows.cluster.memory_of_rank().require(std::min(pairs, 1e9) * 40, "an exact sparse posterior",
                                        "Use --posterior solves.");
  if (!slots_) slots_ = std::make_unique<SharedSlots>(rows, true);
  const Vector start = rows.predictor.start();
  const Ledger::Entry entry(rows.cluster.ledger(), Activity::step);
  cholesky_.emplace(slots_->pattern(), kronecker_blocks(rows.predictor, entries(start)), &rows.cluster,
                    rows.predictor.points(rows.shared));
  rows.cluster.memory_of_rank().require(3.0 * sizeof(double) * static_cast<double>(cholesky_->factor().value_count()),
                                        "the factor of the sparse posterior",
                                        "Give a field a larger spacing, cross fewer terms, or use more machines.");
  flops_ = cholesky_->factor().flops();
}

void BlockPrecision::choose(PosteriorForm posterior) {
  // A factor of this cost takes a tenth of a second, and is exact.
  constexpr double kCheapFlops = 3e9;
  // An entry takes some 40 products, each as slow as this many flops of a dense factor.
  constexpr double kFlopsForEachEntry = 40 * 20;
  constexpr double kOtherVectors = 15;
  const bool must_solve = posterior == PosteriorForm::solves;
  const std::vector<Index> large = starts_of_large_groupings(rows_, must_solve);
  if (large.empty() || (!must_solve && posterior != PosteriorForm::automatic)) return;
  const double dense_flops = std::pow(static_cast<double>(rows_.shared - large[0]), 3) / 3;
  if (!must_solve && dense_flops < kCheapFlops) return;

  Index neighbours = rows_.block_start(rows_.own_levels());
  rows_.cluster.sum(std::span(&neighbours, 1));
  const double joined = count_joined_pairs(rows_);
  const bool is_schur_sparse = joined < 4 * static_cast<double>(neighbours);
  if (is_schur_sparse) slots_ = std::make_unique<SharedSlots>(rows_, true);
  const double factor_flops = is_schur_sparse ? guess_flops(slots_->pattern(), large[0]) : dense_flops;
  flops_ = kFlopsForEachEntry * (kOtherVectors + 2 * static_cast<double>(large[0])) *
           static_cast<double>(is_schur_sparse ? slots_->pattern().size() : neighbours);
  if (!must_solve && factor_flops < std::max(kCheapFlops, flops_)) return;
  solved_starts_ = large;
  forms_schur_ = is_schur_sparse;
  if (!forms_schur_) slots_ = std::make_unique<SharedSlots>(rows_, false);
}

Vector BlockPrecision::eliminate_levels() {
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
      const auto neighbours = rows_.neighbours_of(level);
      for (Index a = 0; a < std::ssize(neighbours); ++a) {
        for (Index i = 0; i < p; ++i)
          u[a * p + i] = std::inner_product(inverse + i * p, inverse + (i + 1) * p, w + a * p, 0.0);
        const auto add = [&](Index b, Index slot) {
          sums[slot] += std::inner_product(u + b * p, u + (b + 1) * p, w + a * p, 0.0);
        };
        forms_schur_ ? slots_->each_before(neighbours, a, add) : add(a, neighbours[a]);
      }
    }
  };
  return rows_.over_chunks((forms_schur_ ? slots_->count() : rows_.shared) + 1, [&](Index first, Index end, Span sums) {
    with_effects(rows_.effects, [&](auto p) { eliminate(first, end, sums, p); });
  });
}

std::optional<double> BlockPrecision::factorize(PriorValues prior, std::shared_ptr<const BlockValues> curvature) {
  shared_ = prior.shared + curvature->shared;
  products_ = std::move(prior.products);
  level_prior_ = std::move(prior.level);
  curvature_ = std::move(curvature);
  const Vector totals = rows_.effects > 0 ? eliminate_levels() : Vector::Zero(1);
  const double of_levels = totals[totals.size() - 1];
  if (!std::isfinite(of_levels)) return std::nullopt;
  const auto schur = [&] { return Vector(shared_ - slots_->to_pattern(entries(totals))); };
  if (!solved_starts_.empty()) {
    // Theta's error from K probes is at most 1 / sqrt(K) of its standard error, and usually far less.
    const Index probes = rows_.shared < 30'000 ? 16 : 8;
    if (forms_schur_) schur_ = schur();
    const SparsePattern& pattern = slots_->pattern();
    probed_ = ProbedInverse::of(
        [this](const Matrix& vectors) { return schur_times(vectors); },
        forms_schur_ ? pattern.diagonal(schur_) : Vector(pattern.diagonal(shared_) - totals.head(rows_.shared)),
        solved_starts_, probes);
  }
  double of_shared = kNaN;
  if (!cholesky_) {
    of_shared = rows_.cluster.from_root([&] { return probed_ ? probed_->log_determinant : kNaN; });
  } else if (rows_.effects > 0 ? cholesky_->factorize(schur(), products_) : cholesky_->factorize(shared_, products_)) {
    of_shared = cholesky_->factor().log_determinant();
  }
  return std::isfinite(of_shared) ? std::optional(of_levels + of_shared) : std::nullopt;
}

Matrix BlockPrecision::schur_times(const Matrix& vectors) const {
  if (forms_schur_) return slots_->pattern().multiply(schur_, vectors);
  const Index p = rows_.effects;
  const Vector totals = rows_.over_chunks(vectors.size(), [&](Index first, Index end, Span sums) {
    with_width(vectors.rows(), [&](auto width) {
      using Values = Eigen::Array<double, kWidthOf<decltype(width)>, 1>;
      Values shift(width);
      for (Index level = first; level < end; ++level) {
        const double* w = curvature_->local.data() + rows_.block_start(level) + p * p;
        const double* u = level_factor(level) + p * p;
        for (Index i = 0; i < p; ++i) {
          shift.setZero();
          for (Index a = 0; const Index weight : rows_.neighbours_of(level))
            shift += u[a++ * p + i] * Eigen::Map<const Values>(vectors.data() + weight * width, width);
          for (Index a = 0; const Index weight : rows_.neighbours_of(level))
            Eigen::Map<Values>(sums.data() + weight * width, width) += w[a++ * p + i] * shift;
        }
      }
    });
  });
  return slots_->pattern().multiply(shared_, vectors) - totals.reshaped(vectors.rows(), vectors.cols());
}

/// The shared part solves the Schur complement for b - U'b_level, and then x_level = D^-1 b_level - U x.
BlockVectors BlockPrecision::solve(const BlockVectors& vectors, double tolerance) const {
  const Index count = vectors.count();
  const Index p = rows_.effects;
  Matrix reduced = vectors.shared;
  if (p > 0) {
    const Vector totals = rows_.over_chunks(reduced.size(), [&](Index first, Index end, Span sums) {
      for (Index level = first; level < end; ++level) {
        const double* u = level_factor(level) + p * p;
        for (const Index weight : rows_.neighbours_of(level)) {
          for (Index i = 0; i < p; ++i, ++u) {
            for (Index k = 0; k < count; ++k) sums[weight * count + k] += *u * vectors.local(k, level * p + i);
          }
        }
      }
    });
    reduced -= totals.reshaped(count, rows_.shared);
  }
  BlockVectors out{probed_ ? probed_->solve(reduced, tolerance) : cholesky_.value().solve(reduced),
                   Matrix(count, vectors.local.cols())};
  if (p == 0) return out;
  rows_.over_chunks(0, [&](Index first, Index end, Span /*sums*/) {
    for (Index level = first; level < end; ++level) {
      const double* inverse = level_factor(level);
      const auto neighbours = rows_.neighbours_of(level);
      for (Index i = 0; i < p; ++i) {
        for (Index k = 0; k < count; ++k) {
          double sum = 0;
          for (Index j = 0; j < p; ++j) sum += inverse[i * p + j] * vectors.local(k, level * p + j);
          for (Index a = 0; a < std::ssize(neighbours); ++a)
            sum -= inverse[(p + a) * p + i] * out.shared(k, neighbours[a]);
          out.local(k, level * p + i) = sum;
        }
      }
    }
  });
  return out;
}

Vector BlockPrecision::shared_diagonal() const {
  Vector diagonal = slots_->pattern().diagonal(shared_);
  for (const KroneckerBlock& block : products_) diagonal.segment(block.first, block.size()) += block.diagonal();
  return diagonal;
}

SharedCovariance BlockPrecision::shared_covariance() {
  SharedCovariance found{cholesky_ ? cholesky_->selected_inverse(products_) : SelectedInverse()};
  if (probed_) {
    const ProbedInverse& v = *probed_;
    found.values = rows_.cluster.from_root([&] {
      Vector values(slots_->pattern().size());
      slots_->pattern().each([&](Index row, Index column, Index at) {
        values[at] = (v.left.col(row).dot(v.right.col(column)) + v.left.col(column).dot(v.right.col(row))) / 2;
      });
      return values;
    });
  }
  found.by_slot = slots_->to_slots(found.values);
  return found;
}

}  // namespace lgm
