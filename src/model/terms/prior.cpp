#include "model/terms/prior.hpp"

#include "core/linalg.hpp"
#include "model/terms/basis.hpp"

namespace lgm {

Prior Prior::independent(Index size) {
  return {.block = 1,
          .copies = size,
          .penalties = [] { return std::vector{PenaltyEntry::at(0, 0, 0, 1)}; },
          .scales = [](ConstSpan /*theta*/) { return PriorScales{Vector::Ones(1)}; },
          .variances = [](ConstSpan /*theta*/, const RowEntries& rows) -> Vector {
            return rows.values.rowwise().squaredNorm();
          }};
}

void Prior::add_theta(Index count, double first_value, double lowest, double highest) {
  start = joined(start, Vector::Constant(count, first_value));
  bounds.append(count, lowest, highest, 1);
  log_units = joined(log_units, Vector::Constant(count, kNaN));
}

Matrix Prior::precision(ConstSpan theta) const { return dense_block(penalties(), scales(theta).of_penalties, block); }

Matrix Prior::quadratics(const ConstMatrixRef& vectors, Index count) const {
  Matrix out = Matrix::Zero(vectors.rows(), count);
  for (const PenaltyEntry& each : penalties()) {
    for (Index first = 0; first < block * copies; first += block)
      out.col(each.penalty) += each.multiplicity() * each.value *
                               vectors.col(first + each.row).cwiseProduct(vectors.col(first + each.column));
  }
  return out;
}

Prior kronecker(const Prior& slow, const Prior& fast) {
  // Where the slow prior's blocks have one weight, the fast one's blocks remain blocks of the product.
  const Index inner = slow.block == 1 ? 1 : fast.copies;
  const Index fast_order = inner * fast.block;
  const Index split = slow.start.size();
  Prior out{slow.block * fast_order, slow.copies * fast.copies / inner, joined(slow.start, fast.start), slow.bounds};
  out.bounds.append(fast.bounds);
  out.log_units = joined(slow.log_units, fast.log_units);
  out.penalties = [=] {
    const Index count = fast.scales(entries(fast.start)).of_penalties.size();
    std::vector<PenaltyEntry> all;
    for (const std::vector<PenaltyEntry> of_fast = fast.penalties(); const PenaltyEntry& a : slow.penalties()) {
      for (Index first = 0; first < fast_order; first += fast.block) {
        for (const PenaltyEntry& b : of_fast) {
          const auto add = [&](Index row, Index column) {
            all.push_back(PenaltyEntry::at(a.row * fast_order + first + row, a.column * fast_order + first + column,
                                           a.penalty * count + b.penalty, a.value * b.value));
          };
          add(b.row, b.column);
          if (a.row != a.column && b.row != b.column) add(b.column, b.row);
        }
      }
    }
    return all;
  };
  out.scales = [=](ConstSpan theta) {
    const PriorScales a = slow.scales(theta.first(split));
    const PriorScales b = fast.scales(theta.subspan(split));
    return PriorScales{(b.of_penalties * a.of_penalties.transpose()).reshaped(),
                       static_cast<double>(fast_order) * a.log_determinant +
                           static_cast<double>(slow.block * inner) * b.log_determinant};
  };
  out.components = [=](ConstSpan theta, double unit) {
    std::vector<Component> all = slow.components(theta.first(split), unit);
    std::ranges::move(fast.components(theta.subspan(split), all.empty() ? unit : 1), std::back_inserter(all));
    return all;
  };
  return out;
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
