#include "core/unicode.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <array>

namespace lgm {
namespace {

using CodePoint = utf8proc_int32_t;
constexpr CodePoint kFirstStoredByte = 0x10FF00;

/// Joins what `replace(code point, bytes)` makes of each character. A byte B that is not UTF-8 has the code point -B.
template <class Replace>
std::string replace_characters(std::string_view text, Replace replace) {
  std::string result;
  while (!text.empty()) {
    const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
    CodePoint code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(bytes, std::ssize(text), &code);
    const std::string character(text.substr(0, length > 0 ? length : 1));
    result += replace(length > 0 ? code : -CodePoint{bytes[0]}, character);
    text.remove_prefix(character.size());
  }
  return result;
}

/// Those that reverse the direction of the text count too.
bool is_control(CodePoint code) {
  return utf8proc_category(code) == UTF8PROC_CATEGORY_CC || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escaped_if_control(CodePoint code, const std::string& character) {
  return is_control(code) ? fmt::format("\\u{:04x}", code) : character;
}

}  // namespace

std::string printable(std::string_view text) {
  return replace_characters(text, [](CodePoint code, const std::string& character) {
    if (code == '\t' || code == '\n' || code == '\r') return std::string(" ");
    return code < 0 ? fmt::format("\\x{:02x}", -code) : escaped_if_control(code, character);
  });
}

std::string printable_json(std::string_view json) {
  return replace_characters(json, [](CodePoint code, const std::string& character) {
    return code <= '~' ? character : escaped_if_control(code, character);
  });
}

std::string with_bytes_as_characters(std::string_view text) {
  return replace_characters(text, [](CodePoint code, const std::string& character) {
    if (code >= 0) return character;
    std::array<utf8proc_uint8_t, 4> bytes{};
    return std::string(bytes.begin(), bytes.begin() + utf8proc_encode_char(kFirstStoredByte - code, bytes.data()));
  });
}

std::string with_bytes_restored(std::string_view text) {
  return replace_characters(text, [](CodePoint code, const std::string& character) {
    return code >= kFirstStoredByte + 0x80 ? std::string(1, static_cast<char>(code - kFirstStoredByte)) : character;
  });
}

}  // namespace lgm
