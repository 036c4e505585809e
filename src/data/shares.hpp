#pragma once

#include "data/formats/source.hpp"

namespace lgm {

/// Collective. The files are laid end to end, and each rank reads an equal stretch of their bytes into `sink`, in
/// order. Of all the faults that the ranks meet, the first in the files is thrown.
void read_shares(Cluster& cluster, const Reading& reading, Cells& cells, const ChunkSink& sink);

}  // namespace lgm
