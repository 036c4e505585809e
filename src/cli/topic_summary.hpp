// A topic model's part of a run's summary.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "store/run.hpp"

namespace lgm::cli {

/// In one line.
std::string describe_corpus(const Fitted& fitted);
void add_topics(const Fitted& fitted, nlohmann::ordered_json& json);
void print_topics(const Fitted& fitted);

}  // namespace lgm::cli
