#pragma once

#include "data/columns.hpp"
#include "data/schema.hpp"
#include "model/terms/prior.hpp"
#include "posterior/design.hpp"

namespace lgm {

/// Where a basis writes its non-zeros for some rows. Each row has `Basis::width_for` slots.
struct EntriesRef {
  RefOf<std::int32_t> weights;  ///< They ascend along a row. A dense basis does not write them.
  MatrixRef values;
  Eigen::Ref<Vector> unseen;  ///< The basis adds the variance that no weight carries, such as that of a new group.
};

struct RowEntries {
  MatrixOf<std::int32_t> weights;
  Matrix values;
  Vector unseen;

  /// The entries that are not zero.
  [[nodiscard]] Design design() const;
};

/// What a basis depends on besides the rows.
struct BasisState {
  /// Its term's part of theta. Within the range of the training rows, only a GP's basis depends on it.
  ConstSpan theta;
  bool has_new_groups = false;    ///< Whether to take every row to be of groups that training never saw.
  bool omits_new_groups = false;  ///< Whether the effect of such a group is zero, and not drawn from its prior.

  /// The states of the two factors of a product, the first of which has so many entries of theta.
  [[nodiscard]] std::array<BasisState, 2> split(Index count) const {
    return {{{theta.first(count), has_new_groups, omits_new_groups},
             {theta.subspan(count), has_new_groups, omits_new_groups}}};
  }
};

/// Some columns of the design matrix A.
struct Basis {
  Index size;
  Index width;    ///< The most non-zeros in a training row.
  bool is_dense;  ///< Whether slot j of every row is for weight j.
  std::function<void(const Rows&, const BasisState&, EntriesRef)> fill;
  /// The slots that other rows need, if they can need more.
  std::function<Index(const Rows&)> wider = {};

  [[nodiscard]] Index width_for(const Rows& rows) const { return wider ? wider(rows) : width; }

  [[nodiscard]] RowEntries operator()(const Rows& rows, const BasisState& state = {}) const;
};

/// The variance of a level that has no weight.
using UnseenVariance = std::function<double(ConstSpan theta)>;

Basis constant_basis();
/// One numeric column in the data's own units, as (value - centre) / scale.
Basis number_basis(const Schema& schema, Index column, double centre = 0, double scale = 1);
/// The indicators of a factor's levels, but for that of a `reference` that is not negative.
Basis factor_basis(const Schema& schema, Index column, Index reference);

/// The product of each column of one with each column of the other, whose weights vary fastest. Theta is as for
/// `kronecker` of the two priors, which give the variance of a row that either basis has not seen.
Basis product(const Basis& slow, const Basis& fast, const Prior& of_slow = Prior::independent(1),
              const Prior& of_fast = Prior::independent(1));

}  // namespace lgm
