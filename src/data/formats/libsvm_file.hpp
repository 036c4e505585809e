// Lines of `label index:value ...`, as LIBSVM and SVMlight write them. The label is the column y, and may be absent.
#pragma once

#include "data/formats/source.hpp"
#include "data/text/dialect.hpp"

namespace lgm {

/// Whether the text is LIBSVM. Lines with only a label count as LIBSVM rows of zeros if pairs are `expected`, and
/// otherwise as a table of one column.
bool is_libsvm(std::string_view top, bool expected);

std::unique_ptr<Source> open_libsvm(const std::string& path, const Top& top, const Reading& reading);

}  // namespace lgm
