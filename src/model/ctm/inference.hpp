#pragma once

#include "core/spec.hpp"
#include "loss/points.hpp"
#include "model/ctm/compact_fit.hpp"

namespace lgm {

/// What all threads share while they fit the q of documents under a model that is fixed.
class Inference {
 public:
  /// `model` must outlast it.
  Inference(const TopicModel& model, const Spec& spec, TopicLoss loss);

  /// One thread's workspace.
  class Solver {
   public:
    explicit Solver(const Inference& shared);
    Solver(const Solver&) = delete;
    Solver& operator=(const Solver&) = delete;
    ~Solver() = default;

    /// `key` chooses the points. `loss` has the words afterwards.
    Gaussian solve(Words words, Vector prior_mean, Index key);
    [[nodiscard]] const Matrix& points(Index key) const { return shared_.bank_.of(key); }

    DocumentLoss loss;

   private:
    const Inference& shared_;
    DocumentFit full_;
    std::optional<CompactFit> compact_;
  };

 private:
  const TopicModel& model_;
  DocumentFit fit_;
  double tolerance_;
  PointBank bank_;
  std::optional<CompactModel> compact_;
};

/// Points for each document's expectations, as --points or by default.
PointBank inference_points(const Spec& spec);
inline Index compact_inference_points(const Spec& spec) { return spec.solver.points.value_or(64); }

/// The tolerance to which one document's q is fitted, in nats.
inline double inference_tolerance(const Spec& spec) { return 10 * spec.solver.tolerance; }

}  // namespace lgm
