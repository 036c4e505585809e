#pragma once

#include <functional>
#include <memory>
#include <vector>
#include "core/point.hpp"
#include "loss/several.hpp"
#include "model/additive/term.hpp"
#include "model/gp/residual.hpp"

namespace lgm {

/// Standard normals with a row for each draw. A column depends only on its number, which counts from `first`.
using Normals = std::function<Matrix(Index first, Index count)>;

/// The covariance V of some weights under q. Vectors over the weights are rows.
class WeightSpread {
 public:
  virtual ~WeightSpread() = default;
  /// Deviations from the mean. Those of a dense q are Rz, for the factor R of its Point and the first normals z.
  [[nodiscard]] virtual Matrix draws(const Normals& normals) const = 0;
  [[nodiscard]] virtual Matrix times(const Matrix& vectors) const = 0;
  /// The covariances of some functions, as in VectorMarginals, for each sum of `shares.size()` consecutive rows.
  [[nodiscard]] virtual Matrix covariances(std::span<const RowEntries> functions, const Vector& shares) const = 0;
};

/// V = RR'. A factor of one column holds the sds of a diagonal V.
std::shared_ptr<const WeightSpread> dense_spread(Matrix factor);

/// The latent functions under q, as f(x) = constant + a(x)'w + e(x), where e is the sum of the residual processes.
/// Unlike a Panel, it gives their joint distribution over rows. It refers to its model, which must outlast it.
struct LinearForm {
  struct Block {
    Vector mean;
    std::shared_ptr<const WeightSpread> spread;
  };

  Index functions = 1;
  double constant = 0;  ///< Only the first function has it.
  /// All the functions share one block of weights. Or else each has its own, and they all have the same entries.
  std::vector<Block> blocks;
  std::function<RowEntries(const Rows&, Index function)> entries;
  std::vector<ResidualProcess> residuals = {};  ///< Each function has its own copy of them.

  [[nodiscard]] const Block& block_for(Index function) const { return blocks[blocks.size() > 1 ? function : 0]; }
  [[nodiscard]] std::vector<RowEntries> all_entries(const Rows& rows) const;
  /// The distribution of each sum of `shares.size()` consecutive rows, which have those multiples. An effect without a
  /// weight, such as that of a new group, counts as zero.
  [[nodiscard]] VectorMarginals combined(const Rows& rows, const Vector& shares) const;
};

/// a(x)'w, with a row for each row of `found` and a column for each row of `weights`.
Matrix apply_entries(const RowEntries& found, const Matrix& weights);
/// The same sums of rows as above, as dense vectors over `size` weights.
Matrix summed_entries(const RowEntries& found, const Vector& shares, Index size);

}  // namespace lgm
