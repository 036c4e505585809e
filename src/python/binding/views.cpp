#include "python/binding/views.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace lgm::python {
namespace {

/// The array must outlast the span.
template <class Number>
std::span<const Number> span_of(nb::handle array) {
  const auto typed = nb::cast<nb::ndarray<const Number, nb::ndim<1>, nb::c_contig, nb::device::cpu>>(array, false);
  return {typed.data(), typed.size()};
}

template <class Number>
std::vector<Number> copy_of(nb::handle array) {
  const std::span<const Number> values = span_of<Number>(array);
  return {values.begin(), values.end()};
}

Strings names_from(nb::handle names) {
  Strings all;
  for (const nb::handle name : names) all.push_back(from_bytes(name));
  return all;
}

ColumnView column_view_of(nb::handle column) {
  const auto read = [column](Index first, Span values) {
    std::optional<Strings> names;
    in_python([&] {
      const nb::object found = column.attr("read")(first, first + std::ssize(values));
      const ConstSpan numbers = span_of<double>(found[0]);
      if (numbers.size() != values.size()) throw std::runtime_error("a column changed its length while it was read.");
      std::ranges::copy(numbers, values.begin());
      if (!found[1].is_none()) names = names_from(found[1]);
    });
    return names;
  };
  const auto level_order = [column] {
    Strings names;
    in_python([&] { names = names_from(column.attr("level_order")()); });
    return names;
  };
  const auto digits = [column](Index first, Index count) {
    Strings texts;
    in_python([&] { texts = names_from(column.attr("digits")(first, first + count)); });
    return texts;
  };
  return {nb::cast<std::string>(column.attr("name")),
          static_cast<ColumnView::Kind>(nb::cast<int>(column.attr("kind"))),
          nb::cast<Index>(column.attr("rows")),
          read,
          level_order,
          digits};
}

}  // namespace

DataView data_view_of(nb::handle data) {
  if (data.is_none()) return {};
  if (!nb::hasattr(data, "columns")) {
    return SparseView{span_of<std::int64_t>(data.attr("ends")), span_of<std::int32_t>(data.attr("words")),
                      span_of<std::int32_t>(data.attr("counts")), nb::cast<Index>(data.attr("vocabulary")),
                      data.attr("metadata").is_none()
                          ? std::nullopt
                          : std::optional(std::get<TableView>(data_view_of(data.attr("metadata"))))};
  }
  TableView table;
  for (const nb::handle column : data.attr("columns")) table.columns.push_back(column_view_of(column));
  if (data.attr("sparse").is_none()) return table;
  table.pairs = [data](Index first, Index count) {
    SparseRows rows;
    in_python([&] {
      const nb::object found = data.attr("pairs")(first, first + count);
      rows = {copy_of<Index>(found[0]), copy_of<std::int32_t>(found[1]), copy_of<double>(found[2])};
    });
    return rows;
  };
  return table;
}

}  // namespace lgm::python
