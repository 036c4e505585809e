#include "core/threads.hpp"

#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <future>
#include <optional>
#include <utility>

#include "core/blas_session.hpp"
#include "core/stop.hpp"

namespace lgm {
namespace {

thread_local std::optional<boost::asio::thread_pool> helper_pool;
thread_local int helpers_in_pool = 0;
thread_local int shared_threads = 1;
thread_local TileCrew* shared_crew = nullptr;

}  // namespace

SharedThreads::SharedThreads(int threads, TileCrew* crew)
    : before_(std::exchange(shared_threads, threads)), crew_before_(std::exchange(shared_crew, crew)) {}

SharedThreads::~SharedThreads() {
  shared_threads = before_;
  shared_crew = crew_before_;
}

int SharedThreads::count() { return shared_threads; }

TileCrew* SharedThreads::crew() { return shared_crew; }

void parallel_for(int threads, Index count, const std::function<ItemTask(int)>& make_task) {
  const SharedThreads alone(1);
  const InterruptibleScope whole_items;
  std::atomic<Index> next = 0;
  const auto work = [&](int thread) {
    if (thread > 0) use_one_blas_thread_here();
    const ItemTask task = make_task(thread);
    for (Index item = next++; item < count; item = next++) task(item);
  };
  if (threads > 1 && threads - 1 > helpers_in_pool) {
    release_threads();
    helper_pool.emplace(threads - 1);
    helpers_in_pool = threads - 1;
  }
  std::vector<std::future<void>> helpers;
  helpers.reserve(threads);
  try {
    for (int thread = 1; thread < threads && thread < count; ++thread) {
      std::packaged_task<void()> helper([&work, thread] { work(thread); });
      helpers.push_back(helper.get_future());
      boost::asio::post(helper_pool->get_executor(), [own = std::move(helper)]() mutable { own(); });
    }
    if (count > 0) work(0);
  } catch (...) {
    for (const std::future<void>& helper : helpers) helper.wait();  // They use this function's variables.
    throw;
  }
  for (const std::future<void>& helper : helpers) helper.wait();
  for (std::future<void>& helper : helpers) helper.get();
}

void release_threads() {
  helper_pool.reset();
  helpers_in_pool = 0;
}

}  // namespace lgm
