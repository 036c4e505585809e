// Messages between the ranks of one job, which all run the same binary.
#pragma once

#include <cstring>
#include <string>
#include <string_view>

namespace lgm {

template <class Plain>
void put(std::string& bytes, const Plain& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void put_text(std::string& bytes, std::string_view text) {
  put(bytes, text.size());
  bytes.append(text);
}

template <class Plain>
Plain take(std::string_view& bytes) {
  Plain value;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

inline std::string_view take_text(std::string_view& bytes) {
  const auto size = take<std::size_t>(bytes);
  const std::string_view text = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return text;
}

}  // namespace lgm
