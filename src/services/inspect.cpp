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

}  // namespace lgm::services
