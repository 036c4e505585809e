#include "model/additive/term.hpp"

#include "core/linalg.hpp"

namespace lgm {

WeightLabels numbered_weights(const std::string& label, Index count) {
  WeightLabels labels;
  for (Index j = 1; j <= count; ++j) labels.levels.push_back(label + "." + std::to_string(j));
  return labels;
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

PriorScales scales_slope(const Term& term, ConstSpan theta, Index entry) {
  constexpr double kShift = 0x1p-10;
  const auto difference = [&](double shift) {
    Vector moved = as_vector(theta);
    moved[entry] += shift;
    const PriorScales above = term.scales(entries(moved));
    moved[entry] = theta[entry] - shift;
    const PriorScales below = term.scales(entries(moved));
    return PriorScales{above.of_penalties - below.of_penalties, above.log_determinant - below.log_determinant};
  };
  const PriorScales near = difference(kShift);
  const PriorScales far = difference(2 * kShift);
  return {(8 * near.of_penalties - far.of_penalties) / (12 * kShift),
          (8 * near.log_determinant - far.log_determinant) / (12 * kShift)};
}

}  // namespace lgm
