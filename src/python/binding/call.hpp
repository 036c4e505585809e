// What all the functions of the extension module share.
#pragma once

#include <nanobind/nanobind.h>
#include <mutex>
#include "presentation/progress_lines.hpp"
#include "python/binding/transport_factory.hpp"
#include "services/context.hpp"
#include "services/hosted_call.hpp"

namespace lgm::python {

namespace nb = nanobind;

/// Text that may hold bytes that are not UTF-8, as a path can.
nb::str to_python(const std::string& text);
nb::list to_python(const Strings& texts);
std::string from_bytes(nb::handle bytes);

/// `given` has a list of bytes for each option.
Arguments arguments_from(const nb::dict& given, const std::vector<OptionGroup>& known);

/// Runs Python code from inside a call. If that raises an exception, the call ends with the same one.
void in_python(const std::function<void()>& work);

/// One call of a service. Another thread may watch it and stop it.
class Job final : public Observer {
 public:
  /// `ranks` is None, or the pair of `lgm._mpi.transport` and the Fortran handle of a communicator.
  explicit Job(nb::handle ranks = nb::none());

  /// It releases the GIL, and the caller must hold that.
  void run(const Arguments& arguments, const std::function<void(services::Context&)>& work,
           services::Turn turn = services::Turn::own);
  void stop() { stop_.ask(Stop::kAtOnce); }
  /// The line of the latest iteration.
  std::string progress();
  /// Those that `run` has collected.
  Strings warnings;

  void on_start(const Run& run, bool is_streamed) override;
  void on_iteration(const Iteration& iteration, const std::string& stage, const Outlook& outlook) override;
  void on_note(const std::string& message) override;
  void on_warning(const std::string& message) override { warnings.push_back(message); }

 private:
  TransportFactory make_transport_ = nullptr;
  int communicator_ = 0;
  Stop stop_;
  presentation::ProgressLines lines_;
  std::string note_;
  std::mutex mutex_;
  std::string progress_;
};

/// Adds the exceptions that a failed call raises.
void bind_failures(nb::module_& module);

}  // namespace lgm::python
