#include "model/terms/copies.hpp"

#include <numeric>

#include "model/terms/kronecker.hpp"

namespace lgm {

AlikeRows::AlikeRows(const Rows& rows, const std::vector<Index>& columns) : of_row(rows.count()) {
  const auto precedes = [&](Index i, Index j) {
    for (const Index c : columns) {
      if (rows.column(c)[i] != rows.column(c)[j]) return rows.column(c)[i] < rows.column(c)[j];
    }
    return false;
  };
  std::vector<Index> order(rows.count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, precedes);
  for (const Index row : order) {
    if (firsts.empty() || precedes(firsts.back(), row)) firsts.push_back(row);
    of_row[row] = std::ssize(firsts) - 1;
  }
}

JointNormal unseen_of(const Term& term, const Rows& rows, const BasisState& state) {
  constexpr Index kRowsAtATime = 512;
  const AlikeRows distinct(rows, term.columns);
  const Columns points = rows.picked(distinct.firsts);
  std::vector<Index> kept;
  std::vector<Index> places;
  std::vector<double> sds;
  for (Index first = 0; first < points.rows; first += kRowsAtATime) {
    const RowEntries found = term.basis(Rows(points, first, std::min(kRowsAtATime, points.rows - first)), state);
    for (const double variance : found.unseen) {
      if (variance > 0) kept.push_back(std::ssize(places));
      if (variance > 0) sds.push_back(std::sqrt(variance));
      places.push_back(variance > 0 ? std::ssize(kept) - 1 : -1);
    }
  }
  if (kept.empty()) return JointNormal::zero(rows.count());
  std::vector<Index> picks = distinct.of_row;
  for (Index& pick : picks) pick = places[pick];
  const Columns open = points.picked(kept);
  return (term.unseen ? term.unseen(Rows(open), state) : JointNormal::independent(as_vector(sds))).at(std::move(picks));
}

/// Few rows of a large term need fewer normals through their own covariance.
JointNormal carried_by(const Term& term, const Rows& rows, const BasisState& state) {
  constexpr Index kMostSolves = 1000;
  const auto a = std::make_shared<const Design>(term.basis(rows, state).design());
  if (a->weights.empty()) return JointNormal::zero(rows.count());
  const auto prior = term.prior.distribution(state.theta);
  const Index size = term.basis.size;
  const auto covariance = [=] {
    constexpr Index kAtATime = 16;
    Matrix out(a->rows(), a->rows());
    for (Index first = 0; first < out.cols(); first += kAtATime) {
      Matrix vectors = Matrix::Zero(std::min(kAtATime, out.cols() - first), size);
      for (Index k = 0; k < vectors.rows(); ++k) {
        for (Index at = a->starts[first + k]; at < a->starts[first + k + 1]; ++at)
          vectors(k, a->weights[at]) += a->values[at];
      }
      out.middleCols(first, vectors.rows()) = a->times(prior->solve(vectors));
    }
    return out;
  };
  if (rows.count() <= kMostSolves && 2 * rows.count() < size)
    return JointNormal::of_covariance(Matrix(rows.count(), 1),
                                      [whole = covariance()](Index i, Index j) { return whole(i, j); });
  const auto colored = [=](const Matrix& z) -> Matrix {
    return a->times(prior->deviations([&](Index first, Index count) -> Matrix { return z.middleCols(first, count); }))
        .transpose();
  };
  return {rows.count(), size, colored, covariance};
}

Term copied(const Term& one, const Grouping& grouping, const std::string& prefix, bool of_groups) {
  const Prior between = Prior::independent(grouping.size());
  Term all = one;
  Basis levels = grouping.basis([](ConstSpan /*theta*/) { return 1.0; });
  if (!of_groups)
    levels.fill = [fill = levels.fill](const Rows& rows, const BasisState& state, EntriesRef out) {
      fill(rows, {state.theta}, std::move(out));
    };
  all.basis = product(levels, one.basis, between, one.prior);
  all.prior = kronecker(between, one.prior);
  all.groups = grouping.size();
  all.has_levels = one.basis.is_dense && one.basis.size <= kMostGroupEffects;
  all.columns.insert(all.columns.end(), grouping.columns().begin(), grouping.columns().end());
  all.labels = [of_one = one.labels, grouping, prefix] {
    const WeightLabels own = of_one();
    WeightLabels labels{{}, own.effects};
    for (const std::string& group : grouping.names(prefix)) {
      if (own.levels.empty()) labels.levels.push_back(group);
      for (const std::string& level : own.levels)
        labels.levels.push_back(level.empty() ? "" : fmt::format("{}:{}", group, level));
    }
    return labels;
  };
  all.unseen = [one, grouping, of_groups](const Rows& rows, const BasisState& state) {
    const AlikeRows groups(rows, grouping.columns());
    std::vector<JointNormal::Piece> pieces(groups.firsts.size());
    for (Index i = 0; i < rows.count(); ++i) pieces[groups.of_row[i]].first.push_back(i);
    for (auto& [members, joint] : pieces) {
      const Columns own = rows.picked(members);
      joint = unseen_of(one, Rows(own), state);
      if ((of_groups && state.has_new_groups) || grouping.group_of(rows, members[0]) < 0)
        joint = joint + carried_by(one, Rows(own), state);
    }
    return JointNormal::of_pieces(rows.count(), std::move(pieces));
  };
  if (!one.free_part) return all;
  NamedColumns& free = all.free_part.value();
  free.basis = product(grouping.basis([](ConstSpan /*theta*/) { return 0.0; }), free.basis);
  free.scaling = NamedColumns::unscaled(free.basis.size);
  free.names = [of_one = one.free_part->names, grouping, prefix] {
    Strings names;
    for (const std::string& group : grouping.names(prefix)) {
      for (const std::string& name : of_one()) names.push_back(fmt::format("{}[{}]", name, group));
    }
    return names;
  };
  return all;
}

}  // namespace lgm
