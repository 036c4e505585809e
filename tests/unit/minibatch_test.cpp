#include "optimize/minibatch.hpp"
#include <gtest/gtest.h>

namespace lgm {
namespace {

/// The loss is |m - 1|^2 / 2, but it is not finite for any step's batch after the first few.
class FailingBatches final : public ObjectiveFunction {
 public:
  Evaluation evaluate(const Query& query, const Point& point) override {
    if (query.wants_theta_gradient() && query.batch.number > 10) return {};
    const Vector gap = point.mean.array() - 1;
    return {.loss = gap.squaredNorm() / 2,
            .rows = 10'000,
            .gradient = gap,
            .curvature = Curvature::from_dense(Matrix::Identity(2, 2)),
            .theta_gradient = Vector::Zero(1)};
  }
  [[nodiscard]] ParameterBounds bounds(const Vector& /*theta*/, Objective /*objective*/) const override {
    ParameterBounds all;
    all.append(1, -1, 1, 1);
    return all;
  }
};

TEST(Minibatch, BatchesThatAreNotFiniteEndTheStageAsStalledAtAUsablePoint) {
  FailingBatches function;
  const Minibatch optimizer({.method = Method::minibatch, .problem = {.tolerance = 1e-4}}, 10'000);
  State state =
      optimizer.start({CovarianceForm::full, Vector::Zero(2), Matrix::Identity(2, 2), Vector::Zero(1)}, function);
  EXPECT_EQ(optimizer.step(state, function), Progress::moving);
  EXPECT_EQ(optimizer.step(state, function), Progress::stalled);
  EXPECT_TRUE(state.point.mean.allFinite());
}

TEST(Minibatch, AStageThatStartsFromAGrownModelHasItsRegulariser) {
  FailingBatches function;
  const Minibatch optimizer({.method = Method::minibatch, .score_before = 1.0}, 10'000);
  const State state = optimizer.start(
      {CovarianceForm::full, Vector::Constant(2, 3), Matrix::Identity(2, 2), Vector::Zero(1)}, function);
  EXPECT_NEAR(state.regularizer, 9, 1e-12);  // KL(N(m, I) || N(0, I)) = |m|^2 / 2
}

}  // namespace

}  // namespace lgm
