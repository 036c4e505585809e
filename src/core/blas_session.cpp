#include "core/blas_session.hpp"

#include <cstdlib>

#include "core/options.hpp"
#include "core/simd.hpp"

// Null unless the BLAS is OpenBLAS, and for the last two one that was built for several CPUs.
extern "C" {
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] void openblas_set_num_threads(int);
[[gnu::weak]] char* openblas_get_corename();
[[gnu::weak]] void gotoblas_dynamic_quit();
[[gnu::weak]] void gotoblas_dynamic_init();
}

namespace lgm {
namespace {

/// An OpenBLAS that is older than the CPU falls back to narrower kernels: 0.3.21 loses 40% on Zen 5.
void choose_widest_kernels() {
  constexpr const char* kVariable = "OPENBLAS_CORETYPE";
  if (gotoblas_dynamic_init == nullptr || std::getenv(kVariable) != nullptr) return;
  if (simd::detail::kWidest != simd::detail::Width::avx512) return;
  if (!contains({"Prescott", "Barcelona", "Sandybridge", "Haswell", "Zen"}, openblas_get_corename())) return;
  setenv(kVariable, "SkylakeX", 1);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  unsetenv(kVariable);
}

}  // namespace

BlasSession::BlasSession() {
  if (openblas_set_num_threads == nullptr) return;
  choose_widest_kernels();
  threads_before_ = openblas_get_num_threads();
  openblas_set_num_threads(1);  // Threads belong to the pass, which gives each its own blocks.
}

BlasSession::~BlasSession() {
  if (threads_before_ > 1) openblas_set_num_threads(threads_before_);
}

}  // namespace lgm
