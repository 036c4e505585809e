#include "predict/t_tails.hpp"

#include "model/terms/glm.hpp"

namespace lgm {

bool needs_t_tails(const Model& model) {
  constexpr Index kMostWeights = 500;
  constexpr double kLeastVariance = 0.002;  // That of a log variance with 1,000 degrees of freedom.
  const Glm* glm = as_glm(model);
  return glm != nullptr && model.spec().likelihood.name == "gaussian" && !model.spec().has_several_functions() &&
         glm->uncertainty().is_propagated && glm->size() <= kMostWeights &&
         (glm->uncertainty().theta_covariance.diagonal().array() > kLeastVariance).any();
}

Vector target_dof(const Model& model, const Point& point, const LinearForm& form, const PredictorPart& part,
                  const Rows& rows, Forecaster& forecaster) {
  Vector noises(rows.count());
  forecaster.each_row_at(rows, Vector::Zero(rows.count()),
                         [&](Index i, const Forecast& at) { noises[i] = square(at.spread); });
  return degrees_of_freedom(model, point, form, part, rows, noises);
}

}  // namespace lgm
