// Conversion of structs to and from Records, for the run file and for messages between ranks.
//
// A struct lists its members once, and that list serves both directions:
//
//   static void fields(auto& self, auto visit) { visit("steps", self.steps); visit("hessian", self.hessian); }
//
// A member may be a number, an enumeration, a string, a vector, a matrix, a Record, another such struct, a type with
// its own `save` and `load`, or an optional or a std::vector of those. Enumerations are stored by value, so a new order
// needs a migration. A number that a Record lacks keeps its default. Other plain data travels as bytes, which suits
// only messages.
#pragma once

#include <cstring>
#include <optional>

#include "core/record.hpp"

namespace lgm {

template <class T>
concept ListsFields = requires(T& value) {
  T::fields(value, nullptr);
};
template <class T>
concept SavesItself = requires(const T& value) {
  T::load(value.save());
};
template <class T>
concept IsOptional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <class T>
concept IsList = std::is_same_v<T, std::vector<typename T::value_type>>;

template <class T>
Record to_record(const T& value);
template <class T>
T from_record(const Record& record);

template <class T>
void save_field(Record& record, const std::string& name, const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    record.set(name, static_cast<Index>(value));
  } else if constexpr (std::is_same_v<T, double> || std::is_same_v<T, std::string>) {
    record.set(name, value);
  } else if constexpr (std::is_same_v<T, Vector>) {
    record.set_vector(name, value);
  } else if constexpr (std::is_same_v<T, Matrix>) {
    record.set_matrix(name, value);
  } else if constexpr (IsOptional<T>) {
    if (value) save_field(record, name, *value);
  } else if constexpr (std::is_trivially_copyable_v<T> && !ListsFields<T>) {
    record.set(name, std::string(reinterpret_cast<const char*>(&value), sizeof value));
  } else {
    record.set_group(name, to_record(value));
  }
}

template <class T>
void load_field(const Record& record, const std::string& name, T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    if (record.has(name)) value = static_cast<T>(record.integer(name));
  } else if constexpr (std::is_same_v<T, double>) {
    if (record.has(name)) value = record.number(name);
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = record.text(name);
  } else if constexpr (std::is_same_v<T, Vector>) {
    value = record.vector(name);
  } else if constexpr (std::is_same_v<T, Matrix>) {
    value = record.matrix(name);
  } else if constexpr (IsOptional<T>) {
    typename T::value_type present{};
    if (!record.has(name)) return;
    load_field(record, name, present);
    value = std::move(present);
  } else if constexpr (std::is_trivially_copyable_v<T> && !ListsFields<T>) {
    std::memcpy(&value, record.text(name).data(), sizeof value);
  } else {
    value = from_record<T>(record.group(name));
  }
}

template <class T>
Record to_record(const T& value) {
  Record record;
  if constexpr (std::is_same_v<T, Record>) {
    record = value;
  } else if constexpr (SavesItself<T>) {
    record = value.save();
  } else if constexpr (ListsFields<T>) {
    T::fields(value, [&](const char* name, const auto& member) { save_field(record, name, member); });
  } else if constexpr (IsList<T>) {
    for (std::size_t k = 0; k < value.size(); ++k) save_field(record, std::to_string(k), value[k]);
  } else {
    save_field(record, "value", value);
  }
  return record;
}

template <class T>
T from_record(const Record& record) {
  T value{};
  if constexpr (std::is_same_v<T, Record>) {
    value = record;
  } else if constexpr (SavesItself<T>) {
    value = T::load(record);
  } else if constexpr (ListsFields<T>) {
    T::fields(value, [&](const char* name, auto& member) { load_field(record, name, member); });
  } else if constexpr (IsList<T>) {
    for (std::size_t k = 0; record.has(std::to_string(k)); ++k)
      load_field(record, std::to_string(k), value.emplace_back());
  } else {
    load_field(record, "value", value);
  }
  return value;
}

template <class T>
std::string pack(const T& value) {
  return to_record(value).pack();
}

template <class T>
T unpack(std::string_view bytes) {
  return from_record<T>(Record::unpack(bytes));
}

}  // namespace lgm
