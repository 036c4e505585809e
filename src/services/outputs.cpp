#include "services/outputs.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "data/files.hpp"

namespace lgm::services {

OutputPath output_path(const std::string& path, const Strings& inputs) {
  Strings all = inputs;
  for (const std::string& named : inputs) std::ranges::move(parts_of(named), std::back_inserter(all));
  return {path, all};
}

OutputPath prepare_output(Context& context, const std::string& path, const Strings& inputs) {
  OutputPath checked = output_path(path, inputs);
  context.cluster.together([&] {
    if (!context.cluster.is_root()) return;
    require_writable(checked);
    require_not_a_run(path);
    remove_temporaries(path, kSecondsUntilStale);
    for (const std::string& named : inputs) {
      std::error_code absent;
      if (!std::filesystem::equivalent(named, std::filesystem::absolute(path).parent_path(), absent)) continue;
      context.observer.on_warning(fmt::format(
          "{} will lie in the folder {}, so a later command that names the folder will read it as one more part.", path,
          named));
    }
  });
  return checked;
}

}  // namespace lgm::services
