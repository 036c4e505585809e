#pragma once

#include "data/load.hpp"
#include "services/fitted_model.hpp"

namespace lgm::services {

/// Reads rows for a fitted GLM or GP.
Loaded read_for(const FittedModel& model, Context& context, const Data& data, const Schema& schema, Use use,
                Reuse reuse, const std::optional<std::string>& id = {});

/// Reads what FittedModel::training_data gives, and refuses rows other than the run's.
Shard read_training_rows(const FittedModel& model, Context& context, const Data& data, Reuse reuse = Reuse::seldom);

/// Sets the rows and the rounds of a stream. `predict` gives `width` columns for each row of a shard that is held.
void stream_rows(Context& context, Shard whole, Index width, const std::function<Matrix(Shard)>& predict,
                 PredictionStream& stream);

/// Refuses a topic model. `what` is the command or the option that needs another.
void require_latent_model(const FittedModel& model, const std::string& what);

}  // namespace lgm::services
