#pragma once

#include "core/record.hpp"

namespace lgm {

/// The version of the run files that this lgm writes.
inline constexpr Index kRunFormatVersion = 11;

/// Turns the content of a run file of an earlier version into today's, so that it reads its data as it did and gives
/// the same predictions. No other code knows that there were earlier versions.
void migrate(Record& file, Index version);

}  // namespace lgm
