#pragma once

#include "python/binding/call.hpp"

namespace lgm::python {

/// `data` is None, or a Table or Documents of lgm._tables. It must outlast the view, which needs no GIL.
DataView data_view_of(nb::handle data);

}  // namespace lgm::python
