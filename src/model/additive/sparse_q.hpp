#pragma once

#include <mutex>
#include "core/principal_block.hpp"
#include "core/record.hpp"
#include "model/linear_form.hpp"

namespace lgm {

/// The spread of a sparse q, as a run file holds it: the precision P = Q + A' diag(lambda) A of all the weights.
struct SparseQ {
  SparsePattern pattern;
  Vector precision;
  Vector curvature;  ///< It is P - Q, which a resume needs without rounding. A run that has ended does not keep it.
  /// If q is factorized, each set of weights from one of these to the next is independent of the other sets, and the
  /// weights before the first follow from them as under P. If it is empty, the covariance is the inverse of P.
  std::vector<Index> factor_starts;

  /// A q whose weights are independent, with one sd.
  static SparseQ spherical(Index size, double sd);

  [[nodiscard]] Record save() const;
  static SparseQ load(const Record& record);
};

/// The variance under a sparse q of any sparse combination of the weights.
class SparseCovariance final : public WeightSpread {
 public:
  explicit SparseCovariance(const SparseQ& q);

  /// Each thread has its own.
  struct Workspace {
    std::vector<Index> indices;
    std::vector<double> values;
    std::vector<Vector> of_solves;
  };
  [[nodiscard]] double variance(std::span<const Index> weights, ConstSpan values, Workspace& work) const;

  [[nodiscard]] Matrix draws(const Normals& normals) const override;
  [[nodiscard]] Matrix times(const Matrix& vectors) const override;
  [[nodiscard]] Matrix covariances(std::span<const RowEntries> functions, const Vector& shares) const override;

 private:
  Index order_;
  std::vector<Index> factor_starts_;
  std::vector<PenaltyEntry> coupling_;  ///< The entries of P between the common weights and the others.
  std::vector<PrincipalBlock> blocks_;
  std::vector<Vector> inverses_;
  std::vector<Matrix> tails_;
  mutable std::mutex solving_;
};

}  // namespace lgm
