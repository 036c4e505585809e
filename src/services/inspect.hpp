#pragma once

#include "model/terms/covariance_slopes.hpp"
#include "services/context.hpp"
#include "store/run.hpp"

namespace lgm::services {

/// The run in a file, which only the root gets. Given a topic model's training documents, the run's typical documents
/// gain their ids and excerpts.
Run inspect(Context& context, const std::string& path, const std::optional<Data>& documents);

/// Those of a GLM's fixed effects. It is not collective.
CovarianceSlopes covariance_slopes(const FittedModel& fitted);

}  // namespace lgm::services
