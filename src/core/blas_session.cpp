#include "core/blas_session.hpp"

#include <cstdint>
#include <mutex>
#include <vector>

// Each is null unless its library is loaded.
extern "C" {
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] void openblas_set_num_threads(int);
[[gnu::weak]] int MKL_Get_Max_Threads();
[[gnu::weak]] void MKL_Set_Num_Threads(int);
[[gnu::weak]] int flexiblas_get_num_threads();
[[gnu::weak]] void flexiblas_set_num_threads(int);
[[gnu::weak]] std::int64_t bli_thread_get_num_threads();
[[gnu::weak]] void bli_thread_set_num_threads(std::int64_t);
[[gnu::weak]] int omp_get_max_threads();
[[gnu::weak]] void omp_set_num_threads(int);
}

namespace lgm {
namespace {

std::mutex changing_blas_threads;
int open_blas_sessions = 0;
std::vector<int> blas_threads_before;

/// Calls visit(get, set) for each library that is loaded.
template <class Visit>
void each_thread_count(Visit visit) {
  const auto if_loaded = [&](auto* get, auto* set) {
    if (get != nullptr && set != nullptr) visit(get, set);
  };
  if_loaded(openblas_get_num_threads, openblas_set_num_threads);
  if_loaded(MKL_Get_Max_Threads, MKL_Set_Num_Threads);
  if_loaded(flexiblas_get_num_threads, flexiblas_set_num_threads);
  if_loaded(bli_thread_get_num_threads, bli_thread_set_num_threads);
}

}  // namespace

/// OpenMP's count is read first and set last, because OpenBLAS changes it too.
BlasSession::BlasSession() : openmp_threads_before_(omp_get_max_threads != nullptr ? omp_get_max_threads() : 1) {
  if (const std::scoped_lock lock(changing_blas_threads); open_blas_sessions++ == 0) {
    blas_threads_before.clear();
    each_thread_count([](auto* get, auto* /*set*/) { blas_threads_before.push_back(static_cast<int>(get())); });
    each_thread_count([](auto* /*get*/, auto* set) { set(1); });
  }
  use_one_blas_thread_here();
}

BlasSession::~BlasSession() {
  if (const std::scoped_lock lock(changing_blas_threads); --open_blas_sessions == 0)
    each_thread_count([before = blas_threads_before.begin()](auto* /*get*/, auto* set) mutable { set(*before++); });
  if (omp_set_num_threads != nullptr) omp_set_num_threads(openmp_threads_before_);
}

void use_one_blas_thread_here() {
  if (omp_set_num_threads != nullptr) omp_set_num_threads(1);
}

}  // namespace lgm
