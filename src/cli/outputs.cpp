#include "cli/outputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/console.hpp"
#include "core/atomic_file.hpp"
#include "data/files.hpp"
#include "store/run.hpp"

namespace lgm::cli {

OutputPath output_path(const std::string& path, const Arguments& arguments, Strings run_inputs) {
  for (const std::string& named : arguments.paths_to_read()) {
    run_inputs.push_back(named);
    std::ranges::move(parts_of(named), std::back_inserter(run_inputs));
  }
  return {path, run_inputs};
}

void prepare_output(const OutputPath& path, const Arguments& arguments) {
  require_writable(path);
  require_not_a_run(path.name());
  remove_temporaries(path.name(), kSecondsUntilStale);
  for (const std::string& named : arguments.paths_to_read()) {
    if (std::error_code absent;
        std::filesystem::equivalent(named, std::filesystem::absolute(path.name()).parent_path(), absent)) {
      print_warning(
          fmt::format("{} will lie in the folder {}, so a later command that names the folder will read it as "
                      "one more part.",
                      path.name(), named));
    }
  }
}

}  // namespace lgm::cli
