#include "profile/block_precision.hpp"

#include <bit>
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
  if (rows.predictor.has_implicit_prior() || rows.is_chain) return starts;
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

double power_of_two_above(double x) { return std::ldexp(2.0, std::ilogb(std::max(x, 1e-100))); }

}  // namespace

BlockPrecision::BlockPrecision(const ChunkedRows& rows, std::span<const PenaltyShare> penalties,
                               PosteriorForm posterior)
    : rows_(rows), level_factors_(rows.own_weights() * rows.band) {
  choose(penalties, posterior);
  if (!solved_starts_.empty()) return;
  const double pairs = std::min(count_joined_pairs(rows), square(static_cast<double>(rows.shared)) / 2);
  rows.cluster.memory_of_rank().require(std::min(pairs, 1e9) * 40, "an exact sparse posterior",
                                        "Use --posterior solves.");
  if (!slots_) slots_ = std::make_unique<SharedSlots>(rows, penalties, true);
  const Vector start = rows.predictor.start();
  const Ledger::Entry entry(rows.cluster.ledger(), Activity::step);
  cholesky_.emplace(slots_->pattern(), kronecker_blocks(rows.predictor, entries(start)), &rows.cluster,
                    rows.predictor.points(rows.shared));
  rows.cluster.memory_of_rank().require(3.0 * sizeof(double) * static_cast<double>(cholesky_->factor().value_count()),
                                        "the factor of the sparse posterior",
                                        "Give a field a larger spacing, cross fewer terms, or use more machines.");
  flops_ = cholesky_->factor().flops();
}

void BlockPrecision::choose(std::span<const PenaltyShare> penalties, PosteriorForm posterior) {
  // A factor of this cost takes a tenth of a second, and is exact.
  constexpr double kCheapFlops = 3e9;
  // An entry takes some 40 products, each as slow as this many flops of a dense factor.
  constexpr double kFlopsForEachEntry = 40 * 20;
  constexpr double kOtherVectors = 15;
  const bool must_solve = posterior == PosteriorForm::solves;
  const std::vector<Index> large = starts_of_large_groupings(rows_, must_solve);
  if (large.empty() || (!must_solve && posterior != PosteriorForm::automatic)) return;
  // Each pair that a level joins is added to S and read from its inverse, at scattered places.
  constexpr double kFlopsForEachPair = 60;
  const double joined = count_joined_pairs(rows_);
  const double dense_flops = std::pow(static_cast<double>(rows_.shared - large[0]), 3) / 3 + kFlopsForEachPair * joined;
  if (!must_solve && dense_flops < kCheapFlops) return;

  Index neighbours = rows_.block_start(rows_.own_levels());
  rows_.cluster.sum(std::span(&neighbours, 1));
  const bool is_schur_sparse = joined < 4 * static_cast<double>(neighbours);
  if (is_schur_sparse) slots_ = std::make_unique<SharedSlots>(rows_, penalties, true);
  const double factor_flops = is_schur_sparse ? guess_flops(slots_->pattern(), large[0]) : dense_flops;
  flops_ = kFlopsForEachEntry * (kOtherVectors + 2 * static_cast<double>(large[0])) *
           static_cast<double>(is_schur_sparse ? slots_->pattern().size() : neighbours);
  if (!must_solve && factor_flops < std::max(kCheapFlops, flops_)) return;
  solved_starts_ = large;
  forms_schur_ = is_schur_sparse;
  if (!forms_schur_) slots_ = std::make_unique<SharedSlots>(rows_, penalties, false);
}

Vector BlockPrecision::eliminate_levels() {
  const double scale = curvature_->local_scale;
  const auto eliminate = [&, u = std::vector<double>(), sizes = std::vector<double>()](Index level, auto block,
                                                                                       Span sums) mutable {
    const double* own = curvature_->local.data() + rows_.block_start(level);
    double* factor = level_factors_.data() + rows_.first_weights[level] * rows_.band;
    each_in_block(block, [&, prior = level_prior(level)](Index i, Index j) {
      factor[block.at(i, j)] = scale * own[block.at(i, j)] + prior[block.at(i, j)];
    });
    sums.back() += block.factorize(factor);
    find_u(level, block, u);
    const auto n = block.size;
    const double* w = unscaled_w(level, block);
    const auto neighbours = rows_.neighbours_of(level);
    if (forms_schur_) {
      for (double& each : u) each *= scale;
      for (Index a = 0; a < std::ssize(neighbours); ++a) {
        slots_->each_before(neighbours, a, [&, of = u.data()](Index b, Index slot) {
          sums[slot] += std::inner_product(of + b * n, of + (b + 1) * n, w + a * n, 0.0);
        });
      }
      return;
    }
    sizes.assign(n, 0);
    for (std::size_t at = 0; at < u.size(); at += n) {
      for (Index i = 0; i < n; ++i) sizes[i] += std::abs(u[at + i]);
    }
    for (Index at = 0; const Index weight : neighbours) {
      for (Index i = 0; i < n; ++i, ++at) {
        sums[2 * weight] += scale * w[at] * u[at];
        sums[2 * weight + 1] += std::abs(scale * w[at]) * sizes[i];
      }
    }
  };
  return rows_.over_levels((forms_schur_ ? slots_->count() : 2 * rows_.shared) + 1, eliminate);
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
    const auto every_other = [&](Index first) { return totals(Eigen::seqN(first, rows_.shared, 2)); };
    if (!forms_schur_) row_bounds_ = every_other(1).unaryExpr(&power_of_two_above);
    probed_ =
        ProbedInverse::of([this](const Matrix& vectors) { return schur_times(vectors); },
                          forms_schur_ ? pattern.diagonal(schur_) : Vector(pattern.diagonal(shared_) - every_other(0)),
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

/// A sum that starts at six times a power of two above all its partial sums rounds each term to one grid. A term whose
/// last bit is set is never a tie, so their order has no effect (Demmel and Nguyen 2013).
Matrix BlockPrecision::schur_times(const Matrix& vectors) const {
  if (forms_schur_) return slots_->pattern().multiply(schur_, vectors);
  const Index count = vectors.rows();
  const Vector largest = vectors.cwiseAbs().rowwise().maxCoeff().unaryExpr(&power_of_two_above);
  const auto add_level = [&, squared_scale = square(curvature_->local_scale),
                          pull = std::vector<double>(count * rows_.band),
                          shift = std::vector<double>(count * rows_.band)](Index level, auto block, Span sums) mutable {
    const auto untied = [](double term) { return std::bit_cast<double>(std::bit_cast<std::uint64_t>(term) | 1); };
    simd::dispatch([&] {
      const double* w = unscaled_w(level, block);
      from_neighbours(rows_.neighbours_of(level), w, block.size, vectors.data(), count, pull.data());
      block.solve(level_factor(level), squared_scale, pull.data(), shift.data(), count, 1, count);
      to_neighbours(rows_.neighbours_of(level), w, block.size, shift.data(), count, sums.data(), untied);
    });
  };
  const Vector totals = rows_.over_chunks_exactly(
      (6 * largest * row_bounds_.transpose()).reshaped(),
      [&](Index first, Index end, Span sums) { rows_.each_level(first, end, sums, add_level); });
  return slots_->pattern().multiply(shared_, vectors) - totals.reshaped(count, vectors.cols());
}

/// The shared part solves the Schur complement for b - W'D^-1 b_level, and then x_level = D^-1 (b_level - W x).
BlockVectors BlockPrecision::solve(const BlockVectors& vectors, double tolerance) const {
  const Index count = vectors.count();
  const double scale = curvature_->local_scale;
  const auto given = [&](Index level) { return vectors.local.data() + rows_.first_weights[level] * count; };
  Matrix reduced = vectors.shared;
  if (rows_.effects > 0) {
    const auto reduce = [&, own = std::vector<double>()](Index level, auto block, Span sums) mutable {
      own.resize(block.size * count);
      block.solve(level_factor(level), scale, given(level), own.data(), count, 1, count);
      to_neighbours(rows_.neighbours_of(level), unscaled_w(level, block), block.size, own.data(), count, sums.data(),
                    std::identity());
    };
    reduced -= rows_.over_levels(reduced.size(), reduce).reshaped(count, rows_.shared);
  }
  BlockVectors out{probed_ ? probed_->solve(reduced, tolerance) : cholesky_.value().solve(reduced),
                   Matrix(count, vectors.local.cols())};
  if (rows_.effects == 0) return out;
  rows_.over_levels(0, [&, own = std::vector<double>()](Index level, auto block, Span /*sums*/) mutable {
    own.resize(block.size * count);
    from_neighbours(rows_.neighbours_of(level), unscaled_w(level, block), block.size, out.shared.data(), count,
                    own.data());
    for (std::size_t at = 0; at < own.size(); ++at) own[at] = given(level)[at] - scale * own[at];
    block.solve(level_factor(level), 1, own.data(), out.local.data() + rows_.first_weights[level] * count, count, 1,
                count);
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
