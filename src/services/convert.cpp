#include "services/convert.hpp"

#include "core/error.hpp"
#include "services/outputs.hpp"
#include "spec/resolve.hpp"

namespace lgm::services {

Converted convert(Context& context, const Arguments& arguments, const std::string& path) {
  if (!arguments.has("data")) refuse_option("data", "is required.");
  const Spec spec = resolve(arguments);
  if (!path.ends_with(".h5")) Value("out", {path}).reject("a name that ends in .h5");
  const OutputPath output = prepare_output(context, path, arguments.paths_to_read());
  Converted result;
  context.cluster.together([&] {
    if (context.cluster.is_root()) result = lgm::convert(spec, output);
  });
  return result;
}

}  // namespace lgm::services
