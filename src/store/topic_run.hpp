#pragma once

#include "store/run.hpp"

namespace lgm {

/// For write_run: /model, which is the whole structure, and for one document /q.
Record describe_topic_model(const StoredModel& stored);

}  // namespace lgm
