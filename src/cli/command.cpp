#include "cli/command.hpp"

#include "cli/console.hpp"

namespace lgm::cli {
std::unique_ptr<services::FittedModel> load_model(services::Context& context, const std::string& path) {
  auto model = services::FittedModel::load(context.cluster, path);

  if (context.cluster.is_root() && !model->provenance().warning.empty()) print_warning(model->provenance().warning);
  return model;
}

}  // namespace lgm::cli
