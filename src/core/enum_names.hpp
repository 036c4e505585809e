// An enumeration that users spell out has an overload of `names_of`, which lists its names in the order of its values.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "core/types.hpp"

namespace lgm {

template <class Enum>
std::string name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <class Enum>
Enum named(const std::string& name) {
  const Strings names = names_of(Enum{});
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw std::runtime_error("the name '" + name + "' is unknown");
  return static_cast<Enum>(found - names.begin());
}

}  // namespace lgm
