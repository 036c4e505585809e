#pragma once

#include "data/formats/source.hpp"

namespace lgm {

/// Collective. The files are laid end to end, and each rank reads an equal stretch of their bytes, in order. Of all
/// the faults that the ranks meet, the first in the files is thrown.
void each_share(Cluster& cluster, const Strings& paths, const std::function<Stretch(const Share&)>& survey,
                const std::function<void(const Share&)>& read);

/// The same for the files of `cells`, whose rows go to `sink`.
void read_shares(Cluster& cluster, const Reading& reading, Cells& cells, const ChunkSink& sink);

}  // namespace lgm
