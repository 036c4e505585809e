// The extension module lgm._core. The package around it turns keywords into options, and tables into columns.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include "core/unicode.hpp"
#include "hdf5/library.hpp"
#include "python/binding/model.hpp"
#include "python/binding/views.hpp"
#include "services/convert.hpp"
#include "services/model_summary.hpp"
#include "services/train.hpp"

namespace lgm::python {
namespace {

std::vector<OptionGroup> options_of_command(const std::string& name) {
  if (name == "train") return services::train_options();
  if (name == "select") return services::select_options();
  if (name == "resume") return services::resume_options();
  return name == "convert" ? services::convert_options() : options_of_method(name);
}

/// Each option's name, the name of its value, its help and its choices.
nb::list describe_command(const std::string& name) {
  nb::list all;
  for (const OptionGroup& group : options_of_command(name)) {
    for (const Option& each : group.options)
      all.append(nb::make_tuple(each.name, each.value_name, each.help, each.choices));
  }
  return all;
}

/// Runs train, select or resume. Without a `path`, the root gets the bytes of the run file.
nb::bytes fit_in_job(Job& job, const std::string& command, nb::handle data, const nb::dict& options, nb::handle path) {
  const Arguments arguments = arguments_from(options, options_of_command(command));
  const DataView view = data_view_of(data);
  const std::optional<std::string> file = path.is_none() ? std::nullopt : std::optional(from_bytes(path));
  std::string image;
  job.run(arguments, [&](services::Context& context) {
    context.run_image = &image;
    if (command == "resume") {
      services::resume(context, arguments, file.value(), view);
    } else {
      (command == "select" ? services::select : services::train)(context, arguments, file, view);
    }
  });
  return nb::bytes(image.data(), image.size());
}

/// `next_batch` is a services::ReadBatch that gives a Table or None. The result has the rows, the columns and the
/// warnings.
nb::tuple convert_batches(const nb::dict& options, nb::handle next_batch) {
  const Arguments arguments = arguments_from(options, services::convert_options());
  nb::object table;
  const services::ReadBatch read = [&](const std::string& path, bool is_first) {
    std::optional<TableView> batch;
    in_python([&] {
      table = next_batch(nb::bytes(path.data(), path.size()), is_first);
      if (!table.is_none()) batch = std::get<TableView>(data_view_of(table));
    });
    return batch;
  };
  Converted result;
  Job job;
  job.run(arguments, [&](services::Context& context) {
    result = services::convert(context, arguments, arguments["out"].text(), read);
  });
  job.warnings.insert(job.warnings.end(), result.warnings.begin(), result.warnings.end());
  return nb::make_tuple(result.rows, to_python(printable(services::describe_features(result.schema, "column"))),
                        to_python(job.warnings));
}

}  // namespace

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // A notebook still holds its models when it exits.
  module.attr("version") = LGM_VERSION;
  bind_failures(module);
  bind_model(module);
  nb::class_<Job>(module, "Job")
      .def(nb::init<nb::handle>(), nb::arg().none())
      .def("fit", fit_in_job, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none())
      .def("stop", &Job::stop)
      .def("progress", [](Job& job) { return to_python(job.progress()); })
      .def("warnings", [](const Job& job) { return to_python(job.warnings); });
  module.def("options", describe_command);
  module.def("convert", convert_batches);
  module.def("own_hdf5", hdf5::own_library);
}

}  // namespace lgm::python
