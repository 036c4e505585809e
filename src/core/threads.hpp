#pragma once

#include <functional>

#include "core/types.hpp"

namespace lgm {

using ItemTask = std::function<void(Index item)>;

/// Does items 0 ... count - 1 on up to `threads` threads, in no fixed order. Each thread first calls `make_task` with
/// its number, to set up its own workspace. An exception on any thread is rethrown here.
void parallel_for(int threads, Index count, const std::function<ItemTask(int thread)>& make_task);

/// Ends the threads that `parallel_for` keeps between its calls.
void release_threads();

}  // namespace lgm
