#pragma once

#include "core/request.hpp"
#include "core/spec.hpp"
#include "data/columns.hpp"
#include "loss/predictive.hpp"
#include "loss/row_loss.hpp"
#include "loss/warp.hpp"

namespace lgm {

/// The distribution of f for each row of a block, before the offset is added. LatentLanes defines the members.
struct Marginals {
  Vector mean;
  Vector variance;
  Vector conditional;
};

/// A block's loss and its derivatives, each times the row's weight. Evaluation, in core/request.hpp, has the symbols.
struct RowSlopes {
  double loss = 0;
  // mu and v are the mean and the variance of f under q, and s is its conditional variance.
  Vector slope;          ///< g = d loss / d mu
  Vector lambda;         ///< lambda = 2 d loss / d v
  Vector curvature;      ///< max(h, 0), where h = d^2 loss / d mu^2
  Vector d_conditional;  ///< d loss / d s
  Vector d_parameters;   ///< Summed over the block.
};

/// A named quantity in the data's own units.
struct Hyperparameter {
  std::string name;
  double value;
};

/// The observation model, which links the latent function to the data: likelihood, transform, weights, offset and
/// trials. Its parameters are the likelihood's, then the transform's.
class Observation {
 public:
  Observation(const Spec& spec, const Schema& schema, ConstSpan parameters);

  static Vector starting_parameters(const Spec& spec, const Schema& schema);
  /// `noise_floor` is a share of the target's variance.
  static ParameterBounds bounds(const Spec& spec, const Schema& schema, double noise_floor);

  [[nodiscard]] const Likelihood& likelihood() const { return *likelihood_; }
  [[nodiscard]] const Warp& warp() const { return warp_; }
  [[nodiscard]] std::vector<Hyperparameter> hyperparameters() const;

  /// The smallest variance of f that matters to the loss: about 1 / the curvature of a typical row's loss in f.
  [[nodiscard]] double resolution() const;
  /// The constant f that matches the mean target of these rows. The intercept starts there.
  [[nodiscard]] double baseline(const Rows& rows) const;
  [[nodiscard]] double total_weight(const Rows& rows) const;

  /// Computes a block's loss and each row's derivatives, by calling `row_loss` on kLanes rows at a time.
  void losses(const Rows& rows, const Marginals& latent, const Loss& loss, bool want_parameters, RowSlopes& out) const;
  /// Completes `out` for a loss that was computed elsewhere from `targets`, by adding the transform's part.
  void add_warp_terms(const Rows& rows, bool want_parameters, RowSlopes& out) const;
  /// Each row's transformed and standardised target z (see Warp), minus its offset.
  [[nodiscard]] Vector targets(const Rows& rows) const;

  /// Fills `responses` and `lanes` with up to kLanes rows from `first` on, with the offset added. Returns how many
  /// there are.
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
