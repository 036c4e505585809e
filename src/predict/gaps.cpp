#include "predict/gaps.hpp"

#include <cmath>

namespace lgm {

double filler_of(const Column& column) {
  if (column.role == Role::noise) return 1e-300;
  if (column.role == Role::upper) return -kLargestValue;
  if (column.domain == Domain::share) return 0.5;
  return column.domain == Domain::positive || column.domain == Domain::positive_count || column.role == Role::event ? 1
                                                                                                                    : 0;
}

Gaps fill_gaps(const Schema& schema, Columns& rows) {
  Gaps gaps{std::vector<bool>(rows.rows), std::vector<bool>(rows.rows)};
  for (std::size_t c = 0; c < schema.columns.size(); ++c) {
    const Column& column = schema.columns[c];
    for (Index i = 0; i < rows.rows; ++i) {
      if (!std::isnan(rows.dense[c][i])) continue;
      rows.dense[c][i] = filler_of(column);
      if (column.role == Role::target || column.describes_target()) {
        gaps.target[i] = true;
      } else if (column.role != Role::source && !column.is_optional) {
        gaps.input[i] = true;
      }
    }
  }
  return gaps;
}

}  // namespace lgm
