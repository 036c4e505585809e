#pragma once

#include <functional>

#include "core/types.hpp"

namespace lgm {

using ItemTask = std::function<void(Index item)>;

/// Does items 0 ... count - 1 on up to `threads` threads, in no fixed order. Each thread first calls `make_task` with
/// its number, to set up its own workspace. An exception on any thread is rethrown here. An item is outside any
/// InterruptibleScope.
void parallel_for(int threads, Index count, const std::function<ItemTask(int thread)>& make_task);

class TileCrew;

/// While it lives, this thread shares the tiles of its matrix algebra among so many threads, and with the ranks of any
/// `crew`; see tiles.hpp and tile_job.hpp. The items of `parallel_for` never share theirs.
class SharedThreads {
 public:
  explicit SharedThreads(int threads, TileCrew* crew = nullptr);
  ~SharedThreads();
  SharedThreads(const SharedThreads&) = delete;
  SharedThreads& operator=(const SharedThreads&) = delete;

  static int count();
  static TileCrew* crew();

 private:
  int before_;
  TileCrew* crew_before_;
};

/// Ends the threads that `parallel_for` keeps between this thread's calls.
void release_threads();

}  // namespace lgm
