#include "model/kinds.hpp"

#include "model/glm/glm.hpp"
#include "model/gp/gp.hpp"
#include "model/gp/set_up.hpp"

namespace lgm {

const ModelDefinition& definition_of(ModelKind kind) {
  static const std::vector<ModelDefinition> kDefinitions{
      {ModelKind::glm, count_glm_weights, set_up_glm, make_glm, nullptr, "whitened standardised weights"},
      {ModelKind::gp, count_gp_weights, set_up_gp, make_gp, adapt_gp, "whitened inducing values"},
      {ModelKind::ctm},
  };
  return *std::ranges::find(kDefinitions, kind, &ModelDefinition::kind);
}

}  // namespace lgm
