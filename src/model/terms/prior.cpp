#include "model/terms/prior.hpp"

#include "core/linalg.hpp"
#include "model/terms/basis.hpp"
#include "model/terms/kronecker.hpp"
#include "posterior/sparse.hpp"

namespace lgm {

void add_square(std::vector<PenaltyEntry>& all, Index penalty, double multiple,
                const std::vector<std::pair<Index, double>>& combination) {
  for (std::size_t a = 0; a < combination.size(); ++a) {
    for (std::size_t b = 0; b <= a; ++b)
      all.push_back(PenaltyEntry::at(combination[a].first, combination[b].first, penalty,
                                     multiple * combination[a].second * combination[b].second));
  }
}

Prior Prior::independent(Index size) {
  return {.block = 1,
          .copies = size,
          .penalties = [] { return std::vector{PenaltyEntry::at(0, 0, 0, 1)}; },
          .scales = [](ConstSpan /*theta*/) { return PriorScales{Vector::Ones(1)}; },
          .own_variances = [](ConstSpan /*theta*/, const RowEntries& rows) -> Vector {
            return rows.values.rowwise().squaredNorm();
          }};
}

Prior Prior::of_parts(Index order, std::function<std::vector<PenaltyEntry>()> penalties, Vector ranks,
                      double log_determinant) {
  Prior prior{.block = order, .penalties = std::move(penalties)};
  prior.scales = [ranks = std::move(ranks), log_determinant](ConstSpan theta) {
    return PriorScales{joined((-2 * as_vector(theta)).array().exp(), Vector::Ones(1)),
                       log_determinant - 2 * ranks.dot(as_vector(theta))};
  };
  // The parts are independent, so B_j Q^-1 B_k / sd_k^2 is B_j or zero.
  prior.pull_products = [parts = prior.penalties](ConstSpan theta, const Vector& mean) -> Matrix {
    Vector sums = Vector::Zero(std::ssize(theta) + 1);
    for (const PenaltyEntry& each : parts())
      sums[each.penalty] += each.multiplicity() * each.value * mean[each.row] * mean[each.column];
    return (4 * (-2 * as_vector(theta)).array().exp() * sums.head(std::ssize(theta)).array().max(0))
        .matrix()
        .asDiagonal();
  };
  return prior;
}

void Prior::add_theta(Index count, double first_value, double lowest, double highest) {
  start = joined(start, Vector::Constant(count, first_value));
  bounds.append(count, lowest, highest, 1);
  log_units = joined(log_units, Vector::Constant(count, kNaN));
}

Prior Prior::among(Cluster& cluster) const {
  Prior shared = *this;
  if (share) share(shared, cluster);
  return shared;
}

void Prior::each_penalty_in(Part rows, const std::function<void(std::span<const PenaltyEntry>)>& visit) const {
  constexpr Index kRowsInCache = 2048;
  if (!penalties_in) {
    std::vector<PenaltyEntry> all = penalties();
    std::erase_if(all, [&](const PenaltyEntry& each) { return !rows.has(each.row); });
    return visit(all);
  }
  for (Index first = rows.first; first < rows.end(); first += kRowsInCache)
    visit(penalties_in({first, std::min(kRowsInCache, rows.end() - first)}));
}

Matrix Prior::precision(ConstSpan theta) const { return dense_block(penalties(), scales(theta).of_penalties, block); }

std::shared_ptr<const Posterior> Prior::distribution(ConstSpan theta) const {
  return *distributions->at(theta, [&] {
    const std::vector<PenaltyEntry> all = penalties();
    SparseQ q{pattern_of(all, block)};
    q.precision = values_on(q.pattern, all, scales(theta).of_penalties);
    return sparse_posterior(Vector::Zero(block), q, 0, points ? points() : Matrix());
  });
}

Vector Prior::variances(ConstSpan theta, const RowEntries& rows) const {
  if (own_variances) return own_variances(theta, rows);
  return distribution(theta)->covariances(std::array{rows.design()});
}

Matrix Prior::times(ConstSpan theta, Index entry, const Matrix& vectors) const {
  if (factors) return times_product(*factors, theta, entry, vectors);
  const Vector multiples = (entry < 0 ? scales(theta) : slope(theta, entry)).of_penalties;
  Matrix out = Matrix::Zero(vectors.rows(), block);
  if (is_full) return product(vectors, dense_block(penalties(), multiples, block));
  for (const PenaltyEntry& each : penalties()) {
    const double value = multiples[each.penalty] * each.value;
    for (Index k = 0; k < out.rows(); ++k) {
      out(k, each.row) += value * vectors(k, each.column);
      if (each.row != each.column) out(k, each.column) += value * vectors(k, each.row);
    }
  }
  return out;
}

Matrix Prior::quadratics(ConstSpan theta, const Matrix& vectors) const {
  Matrix out = Matrix::Zero(vectors.rows(), 1 + std::ssize(theta));
  if (block == 0) return out;
  const Matrix by_copy = with_factors_swapped(vectors, copies).reshaped(vectors.rows() * copies, block);
  for (Index k = 0; k < out.cols(); ++k) {
    const Vector sums = by_copy.cwiseProduct(times(theta, k - 1, by_copy)).rowwise().sum();
    out.col(k) = sums.reshaped(vectors.rows(), copies).rowwise().sum();
  }
  return out;
}

Matrix Prior::inner_products(ConstSpan theta, Index entry, const Matrix& vectors) const {
  if (block == 0) return Matrix::Zero(vectors.rows(), vectors.rows());
  const Matrix swapped = with_factors_swapped(vectors, copies);
  const Matrix multiplied = times(theta, entry, swapped.reshaped(vectors.rows() * copies, block));
  return outer_product(swapped, Matrix(multiplied.reshaped(vectors.rows(), vectors.cols())));
}

SparsePattern pattern_of(const std::vector<PenaltyEntry>& penalties, Index order) {
  std::vector<std::uint64_t> keys(penalties.size());
  std::ranges::transform(penalties, keys.begin(),
                         [](const PenaltyEntry& each) { return SparsePattern::key(each.row, each.column); });
  return SparsePattern::from_keys(order, std::move(keys));
}

Vector values_on(const SparsePattern& pattern, const std::vector<PenaltyEntry>& penalties, const Vector& scales) {
  Vector values = Vector::Zero(pattern.size());
  for (const PenaltyEntry& each : penalties)
    values[pattern.place(each.row, each.column)] += scales[each.penalty] * each.value;
  return values;
}

Matrix dense_block(const std::vector<PenaltyEntry>& penalties, const Vector& scales, Index order) {
  Matrix block = Matrix::Zero(order, order);
  for (const PenaltyEntry& each : penalties) block(each.row, each.column) += scales[each.penalty] * each.value;
  mirror_lower(block);
  return block;
}

PriorScales Prior::slope(ConstSpan theta, Index entry) const {
  return own_slope ? own_slope(theta, entry) : slope_by_difference(scales, theta, entry);
}

PriorScales slope_by_difference(const std::function<PriorScales(ConstSpan)>& scales, ConstSpan theta, Index entry) {
  constexpr double kShift = 0x1p-10;
  const auto difference = [&](double shift) {
    Vector moved = as_vector(theta);
    moved[entry] += shift;
    const PriorScales above = scales(entries(moved));
    moved[entry] = theta[entry] - shift;
    const PriorScales below = scales(entries(moved));
    return PriorScales{above.of_penalties - below.of_penalties, above.log_determinant - below.log_determinant};
  };
  const PriorScales near = difference(kShift);
  const PriorScales far = difference(2 * kShift);
  return {(8 * near.of_penalties - far.of_penalties) / (12 * kShift),
          (8 * near.log_determinant - far.log_determinant) / (12 * kShift)};
}

}  // namespace lgm
