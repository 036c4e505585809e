// Text that may hold control characters, or bytes that are not UTF-8, as a path can.
#pragma once

#include <string>
#include <string_view>

namespace lgm {

/// The text in a form that cannot steer a terminal. Tabs and line ends become spaces. Any other control character is
/// written as \u009b, and a byte that is not UTF-8 as \xe9.
std::string printable(std::string_view text);

/// JSON text with the control characters escaped that JSON itself allows raw.
std::string printable_json(std::string_view json);

/// JSON holds only UTF-8, so any other byte B is stored as the private-use character U+10FF00 + B, and then restored.
std::string with_bytes_as_characters(std::string_view text);
std::string with_bytes_restored(std::string_view text);

}  // namespace lgm
