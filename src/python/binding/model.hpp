#pragma once

#include "python/binding/call.hpp"

namespace lgm::python {

/// Adds the class Model, which uses a fitted run.
void bind_model(nb::module_& module);
/// The options that its method of this name takes, or else none.
std::vector<OptionGroup> options_of_method(const std::string& name);

}  // namespace lgm::python
