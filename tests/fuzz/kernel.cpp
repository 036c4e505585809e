// The expression of --kernel.
#include <tuple>

#include "core/error.hpp"
#include "model/gp/kernel_expression.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) try {  // NOLINT(readability-identifier-naming)
  std::ignore = lgm::KernelExpression({data, size}).columns();
  return 0;
} catch (const lgm::InputError&) {
  return 0;
}
