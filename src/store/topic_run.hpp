#pragma once

#include "store/run.hpp"

namespace lgm {

/// For describe_run: /model, which is the whole structure, and for one document /q.
Record describe_topic_model(const StoredModel& stored);

}  // namespace lgm
