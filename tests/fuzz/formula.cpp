// The text of --formula. What it prints must also parse back to the same text.
#include <cstdlib>
#include <tuple>

#include "core/error.hpp"
#include "formula/arithmetic.hpp"
#include "formula/formula.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) try {  // NOLINT(readability-identifier-naming)
  const std::string text(data, size);
  const std::string source = lgm::parse_expression(text).source();
  if (lgm::parse_expression(source).source() != source) std::abort();
  const double value = 2;
  lgm::Formula::parse(text, {"a", "b c"}).each_variable([&](const lgm::Variable& variable) {
    std::ignore =
        lgm::compute(lgm::parse_expression(variable.value.source()), 1,
                     {[&](const std::string& /*name*/) { return &value; },
                      [](const std::string& /*name*/, double code, const std::string& /*text*/) { return code > 0; }});
  });
  return 0;
} catch (const lgm::InputError&) {
  return 0;
}
