#include "data/views.hpp"

#include <numeric>

namespace lgm {

ColumnView ColumnView::of(std::string name, std::span<const std::chrono::sys_seconds> times) {
  return {std::move(name), Kind::time, std::ssize(times), [times](Index first, Span values) {
            for (double& value : values) value = static_cast<double>(times[first++].time_since_epoch().count());
            return std::optional<Strings>();
          }};
}

ColumnView ColumnView::of(std::string name, ConstSpan numbers) {
  return {std::move(name), Kind::number, std::ssize(numbers), [numbers](Index first, Span values) {
            std::ranges::copy(numbers.subspan(first, values.size()), values.begin());
            return std::optional<Strings>();
          }};
}

ColumnView ColumnView::of(std::string name, std::span<const std::string> texts) {
  ColumnView column{std::move(name), Kind::category, std::ssize(texts), [texts](Index first, Span codes) {
                      std::iota(codes.begin(), codes.end(), 0);
                      return std::optional(Strings(texts.begin() + first, texts.begin() + first + std::ssize(codes)));
                    }};
  column.has_own_missing = false;
  return column;
}

}  // namespace lgm
