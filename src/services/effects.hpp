#pragma once

#include <variant>
#include "effects/marginal_means.hpp"
#include "services/fitted_model.hpp"

namespace lgm::services {

struct EffectOptions {
  std::string of;
  std::optional<std::string> by;
  std::optional<EffectScale> scale;  ///< By default it is the link, but for a topic model the shares.
  bool contrasts = false;
  bool by_term = false;
  std::optional<double> level;
  std::optional<Index> points;
  Strings at;  ///< The values of `of`, in place of its grid.
  Strings by_at;
};

/// A long table. A cell is a number, or a text such as a level or a date.
struct EffectTable {
  using Cell = std::variant<double, std::string>;
  Strings names;
  std::vector<std::vector<Cell>> rows;
  Strings warnings;
};

/// This call is not collective, and needs no data.
EffectTable effects(const FittedModel& fitted, const EffectOptions& options);

/// How much the loss on `data` rises without each column. Only the root gets the rows.
EffectTable importance(Context& context, const FittedModel& fitted, const Data& data);

/// What the report plots, as the bytes of an HDF5 file with the group /effects. Only the root gets them. Without `data`
/// it shows no rows.
std::string picture(Context& context, const FittedModel& fitted, const std::optional<Data>& data);

/// Writes the root's table as CSV. `prepare_rows_output` gives the path.
void write_effects(Context& context, const EffectTable& table, const OutputPath& path);

}  // namespace lgm::services
