// A GP's evidence has several optima. The commonest poor one calls all the signal noise. This finds the good one, by
// the exact gaussian evidence of a sample of the rows. It runs on the root alone.
#pragma once

#include "core/stop.hpp"
#include "model/gp/exact_gp.hpp"
#include "model/gp/gp_evaluator.hpp"
#include "model/model.hpp"
#include "optimize/quasi_newton.hpp"

namespace lgm {

/// A kernel, and where a model's theta has its parameters.
struct SearchedKernel {
  const Kernel& kernel;
  Matrix inputs;  ///< Those of the sample's rows.
  Index first;
  std::optional<Index> mean_at;  ///< The place of f's constant mean. A term of a formula has none.
  double jitter;
  bool is_exact;  ///< As in GpShape.
};

/// Each method takes the model's whole theta, and throws Interrupted if the job must stop.
class GpSearch {
 public:
  GpSearch(const Model& model, SearchedKernel kernel, const Rows& sample, const Vector& theta, double eta,
           const Stop& stop);

  /// Descends from theta and from several other starts, and returns the best end.
  [[nodiscard]] Vector best_optimum() const;
  /// Theta with much shorter lengthscales, if those are clearly better. It takes no step, and so is quick.
  [[nodiscard]] std::optional<Vector> shorter_start() const;

  struct Refined {
    Vector theta;
    bool has_ended;
  };
  /// Takes some steps from theta on the whole sample, to within `tolerance` nats.
  Refined refine(CurvaturePairs& pairs, double tolerance) const;

 private:
  struct Descent {
    Vector at;
    ExactGp::Fit fit;
    CurvaturePairs pairs;
    bool has_ended = false;
  };

  [[nodiscard]] ExactGp::Fit evaluate(const ExactGp& gp, const Vector& at, bool with_gradient) const;
  void descend(const ExactGp& gp, Descent& descent, Index steps, double tolerance) const;
  [[nodiscard]] std::vector<Index> lengthscale_places() const;
  /// The kernel's parameters with the columns that would help switched on weakly, at several strengths.
  [[nodiscard]] std::vector<Vector> weak_revivals(const Descent& descent) const;
  /// Switches on again the part that gains most from that, and returns whether any gains.
  bool revive(const ExactGp& gp, Descent& descent) const;
  /// Descends from starts that use other columns, and keeps any better end in `best`.
  void hop(const ExactGp& gp, Descent& best) const;
  /// Descends again with the noise in the place of the weak columns, and keeps a clearly better end in `best`.
  void trade_columns_for_noise(Descent& best) const;
  /// The finalists of all the starts, with the best first.
  [[nodiscard]] std::vector<Descent> optima(const ExactGp& few) const;
  [[nodiscard]] bool finds_only_noise(const ExactGp& gp, const Vector& at) const;
  /// `wanted`, within the bounds, and with the entries that are fixed or given as they are in theta.
  [[nodiscard]] Vector allowed(const Vector& wanted) const;
  /// The usual start, with its lengthscales times `multiple`, at the best of a few shares of noise.
  [[nodiscard]] Descent scaled_start(const ExactGp& gp, double multiple) const;
  [[nodiscard]] std::vector<Vector> starts(const ExactGp& gp) const;
  [[nodiscard]] Vector theta_of(const Descent& descent) const;

  const Model& model_;
  const Stop& stop_;
  SearchedKernel shape_;
  Vector theta_;
  bool is_real_;  ///< If the target is not, the search finds only lengthscales and periods.
  double unit_;
  // The present values, the usual start and the bounds of the parameters of ExactGp.
  Vector present_;
  Vector usual_;
  ParameterBounds bounds_;
  ExactGp gp_;
};

}  // namespace lgm
