#pragma once

#include "core/request.hpp"
#include "core/spec.hpp"
#include "data/columns.hpp"
#include "loss/predictive.hpp"
#include "loss/row_loss.hpp"
#include "loss/warp.hpp"

namespace lgm {

/// LatentLanes for a whole block, before the offset is added.
struct Marginals {
  Vector mean;
  Vector variance;
  Vector conditional;
};

/// A block's loss and its derivatives, each times the row's weight. The symbols are those of Evaluation.
struct RowSlopes {
  double loss = 0;
  Vector slope;          ///< g
  Vector lambda;         ///< lambda
  Vector curvature;      ///< max(h, 0)
  Vector d_conditional;  ///< d loss / d s
  Vector d_parameters;   ///< Summed over the block.
};

/// A named quantity in the data's own units.
struct Hyperparameter {
  std::string name;
  double value;
};

/// All that stands between the latent function and the data: likelihood, transform, weights, offset and trials.
/// Its parameters are the likelihood's, then the transform's.
class Observation {
 public:
  Observation(const Spec& spec, const Schema& schema, ConstSpan parameters);

  static Vector starting_parameters(const Spec& spec, const Schema& schema);
  /// `noise_floor` is a share of the target's variance.
  static ParameterBounds bounds(const Spec& spec, const Schema& schema, double noise_floor);

  [[nodiscard]] const Likelihood& likelihood() const { return *likelihood_; }
  [[nodiscard]] const Warp& warp() const { return warp_; }
  [[nodiscard]] std::vector<Hyperparameter> hyperparameters() const;

  /// About 1 / the curvature of a typical row's loss in f.
  [[nodiscard]] double resolution() const;
  /// The constant latent value that suits these rows.
  [[nodiscard]] double baseline(const Rows& rows) const;
  [[nodiscard]] double total_weight(const Rows& rows) const;

  void losses(const Rows& rows, const Marginals& latent, const Loss& loss, bool want_parameters, RowSlopes& out) const;
  /// Completes `out` for a loss that was computed elsewhere from `targets`, by adding the transform's part.
  void add_warp_terms(const Rows& rows, bool want_parameters, RowSlopes& out) const;
  /// z less the offset, for each row.
  [[nodiscard]] Vector targets(const Rows& rows) const;

  /// Lanes for the rows from `first` on, with the offset added. Returns how many there are.
  Index load(const Rows& rows, const Marginals& latent, Index first, Responses& responses, LatentLanes& lanes) const;
  [[nodiscard]] double target(const Rows& rows, Index i) const { return rows.column(target_)[i]; }
  [[nodiscard]] double weight(const Rows& rows, Index i) const { return weight_ ? rows.column(*weight_)[i] : 1; }
  [[nodiscard]] const LikelihoodKind& kind() const { return kind_; }
  [[nodiscard]] double offset(const Rows& rows, Index i) const {
    return offset_ ? rows.column(*offset_)[i] / target_scale_ : 0;
  }

 private:
  const LikelihoodKind& kind_;
  Vector parameters_;
  std::unique_ptr<Likelihood> likelihood_;
  Warp warp_;
  bool is_transformed_;
  double target_scale_;
  double target_mean_;
  Index target_;
  std::optional<Index> weight_;
  std::optional<Index> offset_;
  std::optional<Index> trials_;
};

/// The rough variance of what a real-valued likelihood sees; 1 for any other. It sets the scale of starts and bounds.
double variance_of_z(const Spec& spec, const Schema& schema);

/// The target's column as far as the options decide it, for choose_columns.
Column target_column(const Spec& spec);

}  // namespace lgm
