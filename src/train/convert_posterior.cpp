#include "train/convert_posterior.hpp"

#include "core/error.hpp"
#include "model/additive/summary.hpp"
#include "train/plan.hpp"

namespace lgm {

void convert_posterior(StoredModel& stored) {
  const Spec& spec = stored.spec;
  if (!Additive::is_structure(stored.structure)) {
    if (spec.glm.posterior == Posterior::sparse || spec.glm.posterior == Posterior::factorized)
      refuse_option("posterior", "cannot make the dense model of --init sparse, unless that has a --formula.");
    return;
  }
  const Model model(spec, stored.schema, stored.structure);
  const Additive& additive = *as_additive(model);
  Point point = model.latent_point(stored.point);
  if (Additive::wants_sparse(spec)) {
    point = {CovarianceForm::full, additive.weights(point), Matrix(point.size(), 0)};
    point.mean.head(additive.predictor().fixed().size()) -= additive.predictor().fixed().prior_mean();
  } else {
    require_memory(spec, point.size(), true, 1);
    point = additive.densified(point);
  }
  point.theta = stored.point.theta;
  stored.point = std::move(point);
  stored.structure = Record()
                         .set_group("terms", stored.structure.group("terms"))
                         .set("is_sparse", Index{Additive::wants_sparse(spec) ? 1 : 0});
}

}  // namespace lgm
