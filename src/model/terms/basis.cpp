#include "model/terms/basis.hpp"

#include "core/simd.hpp"

namespace lgm {

Design RowEntries::design() const {
  Design out = Design::of(Matrix(values.rows(), 0));
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index slot = 0; slot < values.cols(); ++slot) {
      if (values(i, slot) == 0) continue;
      out.weights.push_back(weights(i, slot));
      out.values.push_back(values(i, slot));
    }
    out.starts[i + 1] = static_cast<std::int32_t>(out.weights.size());
  }
  return out;
}

RowEntries Basis::operator()(const Rows& rows, const BasisState& state) const {
  const Index slots = width_for(rows);
  RowEntries out{{rows.count(), slots}, {rows.count(), slots}, Vector::Zero(rows.count())};
  for (std::int32_t j = 0; is_dense && j < width; ++j) out.weights.col(j).setConstant(j);
  fill(rows, state, {out.weights, out.values, out.unseen});
  return out;
}

Basis constant_basis() {
  return {1, 1, true, [](const Rows& /*rows*/, const BasisState& /*state*/, EntriesRef out) { out.values.setOnes(); }};
}

Basis number_basis(const Schema& schema, Index column, double centre, double scale) {
  // A shard may hold the column standardised already.
  const Column& held = schema.columns[column];
  const double shift = (centre - held.centre) / held.scale;
  const double factor = held.scale / scale;
  return {1, 1, true, [=](const Rows& rows, const BasisState& /*state*/, EntriesRef out) {
            simd::each(rows.count(), [shift, factor, x = rows.column(column), to = out.values.data()](Index i) {
              to[i] = (x[i] - shift) * factor;
            });
          }};
}

Basis factor_basis(const Schema& schema, Index column, Index reference) {
  const auto levels = static_cast<std::int32_t>(schema.columns[column].levels.size());
  const auto skipped = static_cast<std::int32_t>(reference < 0 ? levels : reference);
  return {levels - (reference < 0 ? 0 : 1), 1, false,
          [=](const Rows& rows, const BasisState& /*state*/, EntriesRef out) {
            simd::each(rows.count(), [levels, skipped, codes = rows.column(column), weights = out.weights.data(),
                                      values = out.values.data()](Index i) {
              const auto level = static_cast<std::int32_t>(std::min<double>(codes[i], levels));
              const bool has_weight = level != levels && level != skipped;
              weights[i] = has_weight ? level - (level > skipped ? 1 : 0) : 0;
              values[i] = has_weight ? 1 : 0;
            });
          }};
}

/// Each factor of a row is a'w + e, where e is unseen. Their product leaves e (b'w + e') + a'w e' without a weight.
Basis product(const Basis& slow, const Basis& fast, const Prior& of_slow, const Prior& of_fast) {
  const bool is_dense = slow.is_dense && fast.is_dense;
  return {slow.size * fast.size, slow.width * fast.width, is_dense,
          [=, split = of_slow.start.size()](const Rows& rows, const BasisState& state, EntriesRef out) {
            const auto [first, second] = state.split(split);
            const RowEntries a = slow(rows, first);
            const RowEntries b = fast(rows, second);
            for (Index slot = 0; slot < out.values.cols(); ++slot) {
              const Index j = slot / b.values.cols();
              const Index k = slot % b.values.cols();
              out.values.col(slot) = a.values.col(j).cwiseProduct(b.values.col(k));
              if (!is_dense)
                out.weights.col(slot) = static_cast<std::int32_t>(fast.size) * a.weights.col(j) + b.weights.col(k);
            }
            if (!a.unseen.isZero(0)) out.unseen += a.unseen.cwiseProduct(of_fast.variances(second.theta, b) + b.unseen);
            if (!b.unseen.isZero(0)) out.unseen += b.unseen.cwiseProduct(of_slow.variances(first.theta, a));
          },
          [=](const Rows& rows) { return slow.width_for(rows) * fast.width_for(rows); }};
}

}  // namespace lgm
