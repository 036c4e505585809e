#pragma once

#include "services/context.hpp"

namespace lgm::services {

struct Simulated {
  Index rows = 0;
  std::string out;
  std::string truth;
};

/// Draws a data set from a model's prior, and writes it and the true parameters.
Simulated simulate(Context& context, const Arguments& arguments);
std::vector<OptionGroup> simulate_options();

}  // namespace lgm::services
