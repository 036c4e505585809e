#pragma once

#include "store/run.hpp"

namespace lgm {

/// For describe_run: the groups of a GLM. `model` need not have the latest q, which `stored`
/// has. Only a run that `can_resume` keeps the private part of a sparse q.
Record describe_glm(const StoredModel& stored, const Model& model, bool can_resume);

}  // namespace lgm
