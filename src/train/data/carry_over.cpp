#include "train/data/carry_over.hpp"

#include "model/dense_memory.hpp"
#include "model/terms/glm.hpp"
#include "model/terms/whitening.hpp"

namespace lgm {

StoredModel carried_over(StoredModel earlier, const Spec& spec) {
  if (spec.model != ModelKind::glm)
    return {spec, std::move(earlier.schema), std::move(earlier.structure), std::move(earlier.point)};
  const Model model(earlier.spec, earlier.schema, earlier.structure);
  const Glm& before = *as_glm(model);
  const Glm after(spec, earlier.schema, Glm::structure_for(spec, earlier.schema, earlier.structure.group("terms")));
  Point point = model.latent_point(earlier.point);

  // Theta gains an entry if --prior-sd is now learned.
  Vector theta = after.predictor().start();
  for (std::size_t t = 0; t < after.predictor().terms().size(); ++t) {
    const Part from = before.predictor().terms()[t].theta;
    theta.segment(after.predictor().terms()[t].theta.first, from.size) = point.theta.segment(from.first, from.size);
  }

  const Vector deviations = before.deviations(point);
  if (after.is_sparse()) {
    point = {CovarianceForm::full, deviations, Matrix(after.size(), 0)};
  } else {
    require_memory(spec, after.size(), after.has_full_curvature(spec.objective.covariance), 1);
    point = before.densified(point, spec.objective.covariance);
    const Whitening whitening = Whitening::of(after.predictor(), theta);
    const Matrix factor = Whitening::of(before.predictor(), point.theta).weight_factor(point);
    if (factor.cols() > 1) point.form = CovarianceForm::full;
    point = {point.form, whitening.whitened(deviations),
             point.form == CovarianceForm::point ? point.cov_factor : whitening.whitened(factor)};
  }
  point.theta = joined(earlier.point.theta.head(model.observation_size()), theta);
  return {spec, earlier.schema, after.structure(), std::move(point)};
}

}  // namespace lgm
