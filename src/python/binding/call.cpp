#include "python/binding/call.hpp"

#include "core/error.hpp"
#include "core/unicode.hpp"
#include "services/hosted_call.hpp"

namespace lgm::python {
namespace {

thread_local std::exception_ptr raised_in_python;

}  // namespace

nb::str to_python(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

nb::list to_python(const Strings& texts) {
  nb::list all;
  for (const std::string& text : texts) all.append(to_python(text));
  return all;
}

std::string from_bytes(nb::handle bytes) {
  const auto typed = nb::cast<nb::bytes>(bytes);
  return {typed.c_str(), typed.size()};
}

Arguments arguments_from(const nb::dict& given, const std::vector<OptionGroup>& known) {
  Arguments::Values values;
  for (const auto& [key, list] : given) {
    const std::string name = nb::str(key).c_str();
    Strings words;
    for (const nb::handle word : list) words.push_back(from_bytes(word));
    values.emplace(name, Value(name, words));
  }
  return {std::move(values), known};
}

void in_python(const std::function<void()>& work) {
  const nb::gil_scoped_acquire gil;
  try {
    work();
  } catch (const nb::python_error&) {
    raised_in_python = std::current_exception();
    throw;
  }
}

Job::Job(nb::handle ranks) {
  if (ranks.is_none()) return;
  make_transport_ = *static_cast<TransportFactory*>(nb::cast<nb::capsule>(ranks[0]).data());
  communicator_ = nb::cast<int>(ranks[1]);
}

void Job::run(const Arguments& arguments, const std::function<void(services::Context&)>& work, services::Turn turn) {
  try {
    const nb::gil_scoped_release no_gil;
    const int threads = services::threads_of(arguments);
    Cluster cluster(stop_, make_transport_ != nullptr ? make_transport_(communicator_) : serial_transport());
    services::hosted_call(cluster, *this, threads, work, turn);
  } catch (const AgreedFailure&) {
    if (raised_in_python) std::rethrow_exception(std::exchange(raised_in_python, nullptr));
    throw;
  }
}

std::string Job::progress() {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

void Job::on_start(const Run& run, bool /*is_streamed*/) { lines_ = presentation::ProgressLines(run.model.spec); }

void Job::on_iteration(const Iteration& iteration, const std::string& stage, const Outlook& outlook) {
  const std::scoped_lock lock(mutex_);
  progress_ = lines_.next(iteration, stage, outlook, true) + note_;
}

void Job::on_note(const std::string& message) {
  lines_.restart();
  note_ = "  (" + printable(message) + ")";
}

void bind_failures(nb::module_& module) {
  const nb::object type = nb::steal(PyErr_NewException("lgm._core.BadInput", PyExc_ValueError, nullptr));
  module.attr("BadInput") = type;
  const auto translate = [](const std::exception_ptr& thrown, void* bad_input_type) {
    const auto raise = [&](AgreedFailure::Kind kind, const std::string& message) {
      using enum AgreedFailure::Kind;
      PyObject* other = kind == stop ? PyExc_KeyboardInterrupt : PyExc_RuntimeError;
      PyErr_SetObject(kind == bad_input ? static_cast<PyObject*>(bad_input_type) : other, to_python(message).ptr());
    };
    try {
      std::rethrow_exception(thrown);
    } catch (const AgreedFailure& failure) {
      raise(failure.kind, failure.message);
    } catch (const InputError& error) {
      raise(AgreedFailure::Kind::bad_input, error.what());
    }
  };
  nb::register_exception_translator(translate, type.ptr());
}

}  // namespace lgm::python
