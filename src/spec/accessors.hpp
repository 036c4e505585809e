// Makers of the Accessors in fields.cpp, one for each kind of Spec member.
#pragma once

#include <nlohmann/json.hpp>

#include "spec/fields.hpp"

namespace lgm::accessors {

/// A number that was not given is stored as 0.
template <class T>
nlohmann::json as_json(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (requires { value.value_or(0); }) {
    return value.value_or(0);
  } else if constexpr (std::is_same_v<T, std::vector<Fixed>>) {
    Strings names;
    for (const Fixed part : value) names.push_back(name_of(part));
    return names;
  } else {
    return value;
  }
}

template <class T>
void assign(T& value, const nlohmann::json& json) {
  if constexpr (std::is_enum_v<T>) {
    value = named<T>(json);
  } else if constexpr (requires { value.value_or(0); }) {
    value = json == 0 ? T() : T(json.get<typename T::value_type>());
  } else if constexpr (std::is_same_v<T, std::vector<Fixed>>) {
    value.clear();
    for (const std::string& name : json.get<Strings>()) value.push_back(named<Fixed>(name));
  } else {
    json.get_to(value);
  }
}

/// Returns a reference to one member of a Spec. It is a function pointer, so that accessors are compiled once per type.
template <class T>
using Path = T& (*)(Spec&);
#define LGM_MEMBER(name) (+[](Spec & spec) -> auto& { return spec.name; })

template <class T>
Accessor parsed(Path<T> path, std::type_identity_t<std::function<T(const Value&)>> parse, Strings choices = {}) {
  return {[=](Spec& spec, const Value& value) { path(spec) = parse(value); },
          [=](const Spec& spec) { return as_json(path(const_cast<Spec&>(spec))); },
          [=](Spec& spec, const nlohmann::json& json) { assign(path(spec), json); }, std::move(choices)};
}

inline Accessor text(Path<std::string> path) { return parsed(path, &Value::text); }
inline Accessor list(Path<Strings> path) { return parsed(path, &Value::list); }
inline Accessor flag(Path<bool> path, bool when_given) {
  return parsed(path, [=](const Value& /*value*/) { return when_given; });
}
inline Accessor share(Path<double> path) {
  return parsed(path, [](const Value& value) { return value.number(0, 1); });
}
inline Accessor one_of(Path<std::string> path, const Strings& choices) {
  return parsed(
      path, [=](const Value& value) { return value.choice(choices); }, choices);
}
template <class Enum>
Accessor choice(Path<Enum> path) {
  return parsed(
      path, [](const Value& value) { return value.choice<Enum>(); }, names_of(Enum{}));
}
template <class T>
Accessor whole(Path<T> path, Index least, Index most = Index{1} << 53) {
  return parsed(path, [=](const Value& value) { return T(value.whole(least, most)); });
}

/// These limits keep the square of a scale from overflowing or underflowing.
inline constexpr double kLeastScale = 1e-150;
inline constexpr double kLargestScale = 1e150;
template <class T>
Accessor scale(Path<T> path, double least = kLeastScale) {
  return parsed(path, [=](const Value& value) { return T(value.within(least, kLargestScale)); });
}

}  // namespace lgm::accessors
