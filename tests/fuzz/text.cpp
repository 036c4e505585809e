// CSV and LIBSVM, which the content tells apart. The input's length picks the options and the ranks.
#include <fstream>

#include "read_all.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {  // NOLINT(readability-identifier-naming)
  using namespace lgm;                                                       // NOLINT(google-build-using-namespace)
  const std::array<Reading, 11> readings{{{},
                                          {},
                                          {},
                                          {.delimiter = " "},
                                          {.decimal = ","},
                                          {.encoding = "utf-16"},
                                          {.skip_rows = 1},
                                          {},
                                          {.quotes = "literal"},
                                          {.quotes = "backslash"},
                                          {.na_values = {"-", "0", ""}}}};
  std::ofstream(scratch_path(), std::ios::binary).write(data, static_cast<Index>(size));
  require_same_on_any_ranks(scratch_path(), readings.at(size % readings.size()), 2 + static_cast<Index>(size % 5));
  return 0;
}
