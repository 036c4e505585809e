// An update is a fit under --init whose rows differ from the earlier run's. Its levels, knots, meshes and default prior
// are those of a fresh fit, and only its start comes from the earlier run.
#pragma once

#include "data/columns.hpp"
#include "store/run.hpp"

namespace lgm {

/// Gives the columns that were chosen from the new files the kinds that they had, and leaves out any that are new.
void keep_columns_of(const Schema& earlier, Schema& chosen);

/// Whether rows that were read by one schema mean the same under the other.
bool codes_alike(const Schema& one, const Schema& other);

/// Lets the new rows decide the default prior, if the earlier run's rows did.
void reopen_default_prior(const Spec& earlier, Spec& spec);

/// The start of a GLM that has just been set up, moved to the earlier run's estimates. `sample` has some new rows.
Point updated_start(const StoredModel& earlier, const StoredModel& fresh, const Columns& sample);

}  // namespace lgm
