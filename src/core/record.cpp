#include "core/record.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "core/bytes.hpp"

namespace lgm {
namespace {

enum class Tag : char { integer, number, text, array, triangle, group };

std::string_view bytes_of(const double* values, Index count) {
  return {reinterpret_cast<const char*>(values), count * sizeof(double)};
}

Matrix take_triangle(std::string_view& bytes) {
  const auto order = take<Index>(bytes);
  Matrix values = Matrix::Zero(order, order);
  for (Index j = 0; j < order; ++j) std::ranges::copy(take_text(bytes), reinterpret_cast<char*>(&values(0, j)));
  return values;
}

std::size_t bytes_of_arrays(const Record& record) {
  std::size_t total = 0;
  for (const auto& [name, value] : record.values()) {
    if (const auto* array = std::get_if<Array>(value.get())) total += array->values.size() * sizeof(double);
  }
  for (const auto& [name, child] : record.groups()) total += bytes_of_arrays(child);
  return total;
}

}  // namespace

void Slabs::each(const std::function<void(Index, const std::vector<double>&)>& visit) const {
  const Index step = rows_at_a_time(std::reduce(shape.begin() + 1, shape.end(), Index{1}, std::multiplies()));
  for (Index first = 0; first < shape[0]; first += step) visit(first, fetch(first, std::min(step, shape[0] - first)));
}

Record& Record::set(const std::string& name, Value value) {
  values_.insert_or_assign(name, std::make_shared<const Value>(std::move(value)));
  return *this;
}

Record& Record::set_vector(const std::string& name, const Vector& values, const std::string& dimension) {
  return set(name, Array{values, {dimension}});
}

Record& Record::set_matrix(const std::string& name, Matrix values, const std::string& rows,
                           const std::string& columns) {
  return set(name, Array{std::move(values), {rows, columns}});
}

Record& Record::set_indices(const std::string& name, const std::vector<Index>& values, const std::string& dimension) {
  Array array{Matrix(values.size(), 1), {dimension}, true};
  std::ranges::copy(values, array.values.data());
  return set(name, std::move(array));
}

std::vector<Index> Record::indices(const std::string& name) const {
  if (!has(name)) return {};
  const auto values = vector(name);
  return {values.data(), values.data() + values.size()};
}

Slabs Record::slabs(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end() || !std::holds_alternative<Array>(*found->second)) return get<Slabs>(name);
  const auto fetch = [value = found->second](Index first, Index count) {
    const double* start = std::get<Array>(*value).values.data() + first;
    return std::vector<double>(start, start + count);
  };
  const auto& array = get<Array>(name);
  return {{array.values.size()}, array.dimensions, fetch, array.whole_numbers};
}

Record& Record::set_label(const std::string& name, std::string text) {
  return set(name, Labels{{std::move(text)}, ""});
}

Record& Record::set_group(const std::string& name, Record group) {
  groups_.insert_or_assign(name, std::move(group));
  return *this;
}

void Record::erase(const std::string& name) {
  values_.erase(name);
  groups_.erase(name);
}

const Record& Record::group(const std::string& name) const {
  const auto found = groups_.find(name);
  if (found == groups_.end()) throw_missing(name);
  return found->second;
}

void Record::throw_missing(const std::string& name) { throw std::runtime_error("'" + name + "' is missing"); }

std::string Record::pack() const {
  constexpr std::size_t kRoomForNames = 4096;
  std::string bytes;
  bytes.reserve(bytes_of_arrays(*this) + kRoomForNames);
  append_to(bytes);
  return bytes;
}

void Record::append_to(std::string& bytes) const {
  const auto begin = [&](Tag tag, const std::string& name) {
    put(bytes, tag);
    put_text(bytes, name);
  };
  for (const auto& [name, shared] : values_) {
    const Value& value = *shared;
    if (const auto* whole = std::get_if<Index>(&value)) {
      begin(Tag::integer, name);
      put(bytes, *whole);
    } else if (const auto* real = std::get_if<double>(&value)) {
      begin(Tag::number, name);
      put(bytes, *real);
    } else if (const auto* words = std::get_if<std::string>(&value)) {
      begin(Tag::text, name);
      put_text(bytes, *words);
    } else if (const auto* upper = std::get_if<Array>(&value);
               upper != nullptr && upper->dimensions.size() == 2 && is_upper(upper->values)) {
      begin(Tag::triangle, name);
      put(bytes, upper->values.cols());
      for (Index j = 0; j < upper->values.cols(); ++j) put_text(bytes, bytes_of(&upper->values(0, j), j + 1));
    } else if (const auto* array = std::get_if<Array>(&value)) {
      begin(Tag::array, name);
      put(bytes, array->dimensions.size());
      put(bytes, array->values.rows());
      put(bytes, array->values.cols());
      put_text(bytes, bytes_of(array->values.data(), array->values.size()));
    }
  }
  for (const auto& [name, child] : groups_) {
    begin(Tag::group, name);
    put(bytes, std::size_t{0});
    const std::size_t start = bytes.size();
    child.append_to(bytes);
    const std::size_t length = bytes.size() - start;
    std::memcpy(bytes.data() + start - sizeof length, &length, sizeof length);
  }
}

Record Record::unpack(std::string_view bytes) {
  Record record;
  while (!bytes.empty()) {
    const auto tag = take<Tag>(bytes);
    const std::string name(take_text(bytes));
    switch (tag) {
      case Tag::integer: record.set(name, take<Index>(bytes)); break;
      case Tag::number: record.set(name, take<double>(bytes)); break;
      case Tag::text: record.set(name, std::string(take_text(bytes))); break;
      case Tag::group: record.set_group(name, unpack(take_text(bytes))); break;
      case Tag::triangle: record.set_matrix(name, take_triangle(bytes)); break;
      case Tag::array: {
        const auto dimensions = take<std::size_t>(bytes);
        const auto rows = take<Index>(bytes);
        Matrix values(rows, take<Index>(bytes));
        std::ranges::copy(take_text(bytes), reinterpret_cast<char*>(values.data()));
        record.set(name, Array{std::move(values), Strings(dimensions)});
      }
    }
  }
  return record;
}

}  // namespace lgm
