#include "core/threads.hpp"

#include <atomic>
#include <future>

#include "core/blas_session.hpp"

namespace lgm {

void parallel_for(int threads, Index count, const std::function<ItemTask(int)>& make_task) {
  std::atomic<Index> next = 0;
  const auto work = [&](int thread) {
    if (thread > 0) use_one_blas_thread_here();
    const ItemTask task = make_task(thread);
    for (Index item = next++; item < count; item = next++) task(item);
  };
  std::vector<std::future<void>> helpers;
  for (int thread = 1; thread < threads && thread < count; ++thread) {
    helpers.push_back(std::async(std::launch::async, work, thread));
  }
  if (count > 0) work(0);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace lgm
