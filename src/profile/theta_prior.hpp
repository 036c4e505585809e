#pragma once

#include "model/terms/components.hpp"
#include "model/terms/hyperprior.hpp"

namespace lgm {

/// The prior of a GLM's theta: that of --hyperprior, and a weak one for those entries that few rows can drive to a
/// boundary. It is flat in every other entry.
class ThetaPrior {
 public:
  /// Refuses a hyperprior that does not suit the model.
  explicit ThetaPrior(const Model& model);

  /// Minus the log density, up to a constant.
  [[nodiscard]] double penalty(const Vector& theta) const;
  struct Slopes {
    Vector gradient;
    Vector curvature;  ///< The positive part of the Hessian's diagonal.
  };
  [[nodiscard]] Slopes slopes(const Vector& theta) const;

  /// Minus the log density of the default prior of a group sd, less any part that `penalty` has. It is a half-t with 3
  /// degrees of freedom, whose scale is the target's sd, or on a link 2.5.
  [[nodiscard]] double rest_of_default(Index entry, double log_sd) const;

  /// The place among the components of the one whose hyperprior is for this entry of theta.
  [[nodiscard]] std::optional<Index> component_of(Index entry) const;

 private:
  struct Given {
    Hyperprior prior;
    Index component;
    Index entry;  ///< The one that moves the component most.
  };

  const Model& model_;
  Vector precisions_;  ///< Of the weak priors, which are normal about 0.
  std::vector<Given> given_;
  std::vector<Index> restrained_;  ///< The log sds whose default prior is part of the penalty.
};

}  // namespace lgm
