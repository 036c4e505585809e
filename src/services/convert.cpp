#include "services/convert.hpp"

#include "core/error.hpp"
#include "data/formats/memory_table.hpp"
#include "services/outputs.hpp"
#include "spec/resolve.hpp"

namespace lgm::services {

Converted convert(Context& context, const Arguments& arguments, const std::string& path, const ReadBatch& read_batch) {
  if (!arguments.has("data")) refuse_option("data", "is required.");
  const Spec spec = resolve(arguments);
  if (!path.ends_with(".h5")) Value("out", {path}).reject("a name that ends in .h5");
  const OutputPath output = prepare_output(context, path, arguments.paths_to_read());
  Index current = 0;
  std::optional<TableView> batch;
  const NextPart next_batch = [&](Index& file, const Numbered& /*numbered*/, bool is_first) -> std::unique_ptr<Source> {
    if (is_first) {
      current = 0;
      batch.reset();
    }
    Index first_row = batch ? batch->first_row + batch->columns[0].rows : 0;
    for (; current < std::ssize(spec.data.files); ++current, first_row = 0) {
      batch = read_batch(spec.data.files[current], !batch);
      if (!batch) continue;
      batch->first_row = first_row;
      file = current;
      return open_memory_table(*batch, spec.data.files[current]);
    }
    return nullptr;
  };
  Converted result;
  context.cluster.together([&] {
    if (context.cluster.is_root())
      result = read_batch ? lgm::convert(spec, output, next_batch) : lgm::convert(spec, output);
  });
  return result;
}

std::vector<OptionGroup> convert_options() {
  return {{"Options",
           {{"data", "FILE...", "files or folders of parts, in any format that train reads"},
            {"out", "FILE.h5", "it is replaced; the first rank alone writes it"},
            {"ignore", "COLS", "columns to leave out"},
            {"categorical", "COLS", "numeric columns to keep as categories"}}},
          reading_group()};
}

}  // namespace lgm::services
