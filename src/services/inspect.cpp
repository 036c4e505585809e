#include "services/inspect.hpp"

#include "services/fitted_model.hpp"

namespace lgm::services {

Run inspect(Context& context, const std::string& path, const std::optional<Data>& documents) {
  Run run = context.cluster.is_root() ? read_run(path) : Run();
  if (documents)
    run.model.structure.set("exemplars",
                            FittedModel::share(context.cluster, run, path)->exemplars(context, *documents));
  return run;
}

CovarianceSlopes covariance_slopes(const FittedModel& fitted) {
  const StoredModel& stored = fitted.stored();
  const Model model(stored.spec, stored.schema, stored.structure);
  return CovarianceSlopes::of(model, stored.point,
                              GlmSummary(model, stored.point, stored.structure, true).fixed().rows);
}

}  // namespace lgm::services
