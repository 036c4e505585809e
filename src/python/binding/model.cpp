#include "python/binding/model.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <nlohmann/json.hpp>
#include "presentation/anova.hpp"
#include "presentation/summary.hpp"
#include "python/binding/views.hpp"
#include "services/use_options.hpp"

namespace lgm::python {
namespace {

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig>;

nb::object to_numpy(Matrix values) {
  auto kept = std::make_unique<Matrix>(std::move(values));
  const nb::capsule owner(kept.get(), [](void* matrix) noexcept { delete static_cast<Matrix*>(matrix); });
  Matrix& owned = *kept.release();
  return nb::cast(nb::ndarray<nb::numpy, double, nb::f_contig>(
      owned.data(), {static_cast<std::size_t>(owned.rows()), static_cast<std::size_t>(owned.cols())}, owner));
}

/// Each method that takes data returns its result and then its warnings.
class BoundModel {
 public:
  BoundModel(const Bytes& image, const nb::bytes& name) {
    const std::string path = from_bytes(name);
    Job().run({{}, {}}, [&](services::Context& /*context*/) {
      run_ = read_run(path, ReadFor::use, {reinterpret_cast<const char*>(image.data()), image.size()});
      fitted_ = services::FittedModel::of(run_, path);
    });
  }

  /// The form of its data.
  [[nodiscard]] std::string takes() const {
    const Spec& spec = run_.model.spec;
    return spec.model != ModelKind::ctm ? "table" : (spec.ctm.text.is_given() ? "text" : "counts");
  }

  /// The text, the JSON and the warnings.
  [[nodiscard]] nb::tuple summarize(bool levels, Index most_coefficients) const {
    std::string text;
    std::string json;
    Strings warnings;
    Job().run({{}, {}}, [&](services::Context& /*context*/) {
      const presentation::Summary summary(run_, levels);
      text = summary.as_text(most_coefficients);
      json = summary.as_json().dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
      warnings = summary.warnings();
    });
    return nb::make_tuple(to_python(text), to_python(json), to_python(warnings));
  }

  /// The result has the names of the first columns, the name, dimension and size of each matrix, and all the values.
  [[nodiscard]] nb::tuple predict(nb::handle data, const nb::dict& options) const {
    services::PredictionStream stream;
    Matrix values;
    use("predict", data, options,
        [&](services::Context& context, const Arguments& arguments, const services::Data& rows) {
          stream = fitted_->predict(context, rows, services::predict_options_of(arguments));
          values = services::collect(stream, [] {
            in_python([] {
              if (PyErr_CheckSignals() != 0) throw nb::python_error();
            });
          });
        });
    nb::list matrices;
    for (const auto& [name, dimension, size] : stream.matrices)
      matrices.append(nb::make_tuple(to_python(name), dimension, size));
    return with_warnings(nb::make_tuple(to_python(stream.names), matrices, to_numpy(std::move(values))),
                         stream.warnings);
  }

  [[nodiscard]] nb::tuple evaluate(nb::handle data, const nb::dict& options) const {
    services::Report report;
    use("evaluate", data, options,
        [&](services::Context& context, const Arguments& arguments, const services::Data& rows) {
          report = services::evaluate(context, *fitted_, rows, services::evaluate_options_of(arguments));
        });
    nb::dict scores;
    for (const auto& [name, count] : report.counts) scores[to_python(name)] = count;
    for (const auto& figure : report.figures) scores[to_python(figure.name)] = figure.value;
    return with_warnings(scores, report.warnings);
  }

  /// The result has the names of the columns, and the rows.
  [[nodiscard]] nb::tuple effects(nb::handle data, const nb::dict& options) const {
    services::EffectTable table;
    use("effects", data, options,
        [&](services::Context& /*context*/, const Arguments& arguments, const services::Data& /*rows*/) {
          table = services::effects(*fitted_, services::effect_options_of(arguments));
        });
    return with_warnings(nb::make_tuple(table.names, table.rows), table.warnings);
  }

  /// The result is JSON.
  [[nodiscard]] nb::tuple anova(nb::handle data, const nb::dict& options,
                                const std::vector<const BoundModel*>& others) const {
    std::vector<const services::FittedModel*> runs{fitted_.get()};
    for (const BoundModel* other : others) runs.push_back(other->fitted_.get());
    services::Anova found;
    use("anova", data, options,
        [&](services::Context& context, const Arguments& arguments, const services::Data& rows) {
          found = services::anova(context, runs, rows, services::anova_options_of(arguments));
        });
    return with_warnings(
        to_python(presentation::anova_as_json(found).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)),
        found.warnings);
  }

  /// As services::picture. `rows` is none, given, test or training, of which the last two
  /// are read as the run read them.
  [[nodiscard]] nb::bytes picture(nb::handle data, const nb::dict& options, const std::string& rows) const {
    std::string image;
    use("evaluate", data, options,
        [&](services::Context& context, const Arguments& /*arguments*/, services::Data given) {
          const DataSpec& trained = run_.model.spec.data;
          if (rows == "test") {
            given.files = trained.test;
            given.reading = trained.reading;
            if (!trained.test_datasets.empty()) given.reading.datasets = trained.test_datasets;
          }
          if (rows == "training") given = fitted_->training_data(std::move(given));
          image = services::picture(context, *fitted_, rows == "none" ? std::nullopt : std::optional(given));
        });
    return nb::bytes(image.data(), image.size());
  }

  [[nodiscard]] nb::str exemplars(nb::handle data, const nb::dict& options) const {
    std::string json;
    use("evaluate", data, options,
        [&](services::Context& context, const Arguments& /*arguments*/, const services::Data& given) {
          json = fitted_->exemplars(context, given);
        });
    return to_python(json);
  }

 private:
  template <class Work>
  void use(const char* method, nb::handle data, const nb::dict& options, Work work) const {
    const Arguments arguments = arguments_from(options, options_of_method(method));
    services::Data rows = services::data_of(arguments);
    rows.view = data_view_of(data);
    Job().run(arguments, [&](services::Context& context) { work(context, arguments, rows); });
  }

  [[nodiscard]] nb::tuple with_warnings(nb::handle result, Strings warnings) const {
    if (!fitted_->provenance().warning.empty()) warnings.push_back(fitted_->provenance().warning);
    return nb::make_tuple(result, to_python(warnings));
  }

  Run run_;
  std::unique_ptr<services::FittedModel> fitted_;
};

}  // namespace

std::vector<OptionGroup> options_of_method(const std::string& name) {
  if (name == "effects") return {services::effects_options()[0]};
  if (name == "anova") return services::anova_options();
  if (name != "predict" && name != "evaluate") return {};
  std::vector<OptionGroup> groups = name == "predict" ? services::predict_options() : services::evaluate_options();
  const auto is_of_files = [](const Option& option) { return contains({"out", "id", "raw-ids"}, option.name); };
  for (OptionGroup& group : groups) std::erase_if(group.options, is_of_files);
  return groups;
}

void bind_model(nb::module_& module) {
  nb::class_<BoundModel>(module, "Model")
      .def(nb::init<const Bytes&, const nb::bytes&>())
      .def_prop_ro("takes", &BoundModel::takes)
      .def("summarize", &BoundModel::summarize)
      .def("picture", &BoundModel::picture, nb::arg().none(), nb::arg(), nb::arg())
      .def("exemplars", &BoundModel::exemplars, nb::arg().none(), nb::arg())
      .def("predict", &BoundModel::predict, nb::arg().none(), nb::arg())
      .def("evaluate", &BoundModel::evaluate, nb::arg().none(), nb::arg())
      .def("anova", &BoundModel::anova, nb::arg().none(), nb::arg(), nb::arg())
      .def("effects", &BoundModel::effects, nb::arg().none(), nb::arg());
}

}  // namespace lgm::python
