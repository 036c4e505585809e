#pragma once

#include "core/request.hpp"
#include "core/spec.hpp"
#include "data/columns.hpp"
#include "loss/parameters.hpp"
#include "loss/predictive.hpp"
#include "loss/row_loss.hpp"
#include "loss/several.hpp"
#include "loss/warp.hpp"

namespace lgm {

/// The distribution of f for each row of a block, before the offset is added. LatentLanes defines the members.
struct Marginals {
  Vector mean;
  Vector variance;
  Vector conditional;
  VectorMarginals several = {};  ///< A model with several latent functions sets this instead.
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
  VectorSlopes several;  ///< With several latent functions, it replaces the vectors by row. Its values are unweighted.

  /// The caller sets this at a node of an outer quadrature. The expectation is then coarse, and fills `by_row`.
  bool is_for_nodes = false;
  Matrix by_row;  ///< A column for each row, with its loss and then its part of `d_parameters`.

  /// Where the gradient in the parameters goes, from this row on.
  [[nodiscard]] Span gradient_of(Index row) {
    return is_for_nodes ? entries(by_row).subspan(row * by_row.rows() + 1) : entries(d_parameters);
  }
};

/// The observation model, which links the latent function to the data: likelihood, transform, weights, offset,
/// trials and censoring. Its parameters are the likelihood's, then the transform's, and then for a GP the log amplitude
/// of each further function, since those share f's kernel.
class Observation {
 public:
  Observation(const Spec& spec, const Schema& schema, ConstSpan parameters);

  static Vector starting_parameters(const Spec& spec, const Schema& schema);
  /// `noise_floor` is a share of the target's variance.
  static ParameterBounds bounds(const Spec& spec, const Schema& schema, double noise_floor);

  /// A softmax has none.
  [[nodiscard]] const Likelihood& likelihood() const { return *likelihood_; }
  [[nodiscard]] const Warp& warp() const { return warp_; }
  [[nodiscard]] std::vector<Hyperparameter> hyperparameters() const;

  /// About how far quadrature can move a row's loss between nearby points, where that exceeds rounding.
  [[nodiscard]] double quadrature_error() const { return has_several_ ? 1e-9 : 0; }
  /// The smallest variance of f that matters to the loss: about 1 / the curvature of a typical row's loss in f.
  [[nodiscard]] double resolution() const;
  /// The constant f that matches the mean target of these rows. The intercept starts there.
  [[nodiscard]] double baseline(const Rows& rows) const;
  /// The same for any of the latent functions.
  [[nodiscard]] double baseline(const Rows& rows, Index function) const;
  [[nodiscard]] double total_weight(const Rows& rows) const;

  /// Computes a block's loss and each row's derivatives, by calling `row_loss` on kLanes rows at a time.
  void losses(const Rows& rows, const Marginals& latent, const Loss& loss, bool want_parameters, RowSlopes& out) const;
  /// Completes `out` for a loss that was computed elsewhere from `targets`, by adding the transform's part.
  void add_warp_terms(const Rows& rows, bool want_parameters, RowSlopes& out) const;
  /// Each row's transformed and standardised target z (see Warp), minus its offset.
  [[nodiscard]] Vector targets(const Rows& rows) const;

  /// What turns the loss of z into that of the target, less Warp::log_scale. A censored row has a probability, which
  /// needs neither.
  [[nodiscard]] double penalty(const Rows& rows, Index i) const;
  /// Fills `responses` with up to kLanes rows from `first` on, and returns how many there are.
  Index load(const Rows& rows, Index first, Responses& responses) const;
  /// The same, and it fills `lanes` with the offset added.
  Index load(const Rows& rows, const Marginals& latent, Index first, Responses& responses, LatentLanes& lanes) const;
  /// The same for functions of the parameters, with their amplitudes applied.
  Index load(const Rows& rows, const VectorMarginals& latent, Index first, Responses& responses, FunctionLanes& mean,
             PairLanes& covariance) const;
  /// The likelihood with something added to its first parameters.
  [[nodiscard]] std::unique_ptr<Likelihood> shifted_likelihood(const std::array<double, kMostShifts>& shifts) const;
  /// A value of a further function in the data's own units, on the scale of its link.
  [[nodiscard]] double function_in_units(Index function, double value) const;
  /// Each row's predictive probability of each class of a softmax.
  [[nodiscard]] Matrix class_probabilities(const VectorMarginals& latent) const;

  [[nodiscard]] bool has_several_functions() const { return has_several_; }
  [[nodiscard]] const std::vector<ParameterFunction>& functions() const { return functions_; }
  [[nodiscard]] bool is_censored(const Rows& rows, Index i) const;
  [[nodiscard]] double target(const Rows& rows, Index i) const { return rows.column(target_)[i]; }
  [[nodiscard]] double weight(const Rows& rows, Index i) const { return weight_ ? rows.column(*weight_)[i] : 1; }
  [[nodiscard]] const LikelihoodKind& kind() const { return kind_; }
  [[nodiscard]] double offset(const Rows& rows, Index i) const {
    return offset_ ? rows.column(*offset_)[i] / target_scale_ : 0;
  }

 private:
  // These three are in observation_several.cpp.
  void softmax(const double* classes, const VectorMarginals& latent, bool is_bayes, VectorSlopes& out) const;
  void nested_losses(const Rows& rows, const VectorMarginals& latent, bool is_bayes, RowSlopes& out) const;
  void several_losses(const Rows& rows, const VectorMarginals& latent, const Loss& loss, RowSlopes& out) const;
  [[nodiscard]] double amplitude(Index function) const {
    return has_blocks_ && function > 0
               ? std::exp(parameters_[parameters_.size() - std::ssize(functions_) + function - 1])
               : 1;
  }

  const LikelihoodKind& kind_;
  std::vector<ObservationParameter> declared_;
  std::vector<ParameterFunction> functions_;
  bool has_several_;
  bool has_blocks_;
  Index points_;
  Index warp_parameters_;
  Vector parameters_;
  std::unique_ptr<Likelihood> likelihood_;
  Warp warp_;
  bool is_transformed_;
  double target_scale_;
  double target_mean_;
  double precision_shift_;
  Index target_;
  std::optional<Index> weight_;
  std::optional<Index> offset_;
  std::optional<Index> trials_;
  std::optional<Index> event_;
  std::optional<Index> left_censored_;
  std::optional<Index> upper_;
  std::optional<Index> noise_;
  std::optional<Index> precision_;
  std::string first_cut_;
  Index lowest_class_;  ///< As in UsedClasses.
};

/// A loss x above c nats counts as c (1 + log(x / c)); see Loss::is_tempered.
inline double tempered(double loss) {
  constexpr double kTemperedAbove = 10;
  return loss > kTemperedAbove ? kTemperedAbove * (1 + std::log(loss / kTemperedAbove)) : loss;
}

}  // namespace lgm
