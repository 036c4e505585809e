// When a GP takes more inducing inputs. The choice weighs a gain against a count of operations, and never a time.
#pragma once

#include "core/spec.hpp"
#include "data/shard.hpp"
#include "optimize/stage.hpp"

namespace lgm {

/// Whether the run may add inducing inputs to those with which it starts.
bool chooses_inducing(const Spec& spec, const Blocks& blocks);

/// What a stage that has learned theta shows. Costs and gains are in nats for each row.
struct GrowthSigns {
  Index inducing = 0;
  Index rows = 0;
  double cost = 0;                       ///< That of the conditional variance.
  double last_gain = kNaN;               ///< What the last growth gained on the validation rows, if that is known.
  std::optional<Index> inputs_if_exact;  ///< The distinct inputs, if an exact GP is possible.
  bool is_at_noise_floor = false;        ///< Only an exact GP can have less noise.
};

struct WantedSize {
  Index inducing = 0;
  bool is_exact = false;
};

/// The next size of the model, unless the present one should stay.
std::optional<WantedSize> wanted_size(const GrowthSigns& signs);

/// The stage that goes on learning theta at that size.
Stage stage_after_growth(const Spec& spec, const WantedSize& size);

}  // namespace lgm
