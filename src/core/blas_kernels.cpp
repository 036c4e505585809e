#include "core/blas_kernels.hpp"

#include <fmt/format.h>

#include <cstdlib>

// Each is null unless the BLAS is OpenBLAS. The last two need a build for several CPUs.
extern "C" {
[[gnu::weak]] char* openblas_get_corename();
[[gnu::weak]] void gotoblas_dynamic_quit();
[[gnu::weak]] void gotoblas_dynamic_init();
}

namespace lgm {
namespace {

constexpr const char* kCoreTypeVariable = "OPENBLAS_CORETYPE";

/// The kernels that suit this CPU if OpenBLAS has taken its oldest instead, and otherwise null.
const char* faster_blas_kernels() {
#ifdef __x86_64__
  const std::string present = blas_kernels();
  if (present != "Prescott" && present != "Katmai") return nullptr;  // Some builds give the same kernels either name.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
    return "SkylakeX";
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "Haswell";
  if (__builtin_cpu_supports("avx")) return "Sandybridge";
#endif
  return nullptr;
}

/// It runs at loading, after OpenBLAS's own start, because no other thread may be inside the BLAS meanwhile.
[[gnu::constructor]] void choose_blas_kernels() {
  if (gotoblas_dynamic_quit == nullptr || gotoblas_dynamic_init == nullptr) return;
  const char* faster = faster_blas_kernels();
  if (faster == nullptr || std::getenv(kCoreTypeVariable) != nullptr) return;
  setenv(kCoreTypeVariable, faster, 1);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  unsetenv(kCoreTypeVariable);
}

}  // namespace

std::string blas_kernels() { return openblas_get_corename != nullptr ? openblas_get_corename() : ""; }

std::string slow_blas_warning() {
  const char* faster = faster_blas_kernels();
  if (faster == nullptr) return "";
  return fmt::format(
      "OpenBLAS uses its oldest kernels, {}, which are several times slower than this CPU allows. Set {}={}, or use an "
      "OpenBLAS that was built for this CPU.",
      blas_kernels(), kCoreTypeVariable, faster);
}

}  // namespace lgm
