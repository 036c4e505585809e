#include "model/terms/grouping.hpp"

#include "core/simd.hpp"
#include "data/formula_columns.hpp"

namespace lgm {

Grouping::Grouping(const Interaction& factors, const Schema& schema, const Record& structure) : schema_(schema) {
  for (const Variable& factor : factors) columns_.push_back(column_of(schema, factor));
  if (structure.has("keys")) keys_ = structure.vector("keys");
}

Record Grouping::survey(const Interaction& factors, const Survey& survey) {
  if (factors.size() < 2) return {};
  const Grouping unsurveyed(factors, survey.schema(), {});
  double combinations = 1;
  for (const Index c : unsurveyed.columns_)
    combinations *= static_cast<double>(survey.schema().columns[c].levels.size() + 1);
  if (combinations > 0x1p53)
    refuse_option("formula", "has the grouping {}, whose factors have too many combinations. Make it one column.",
                  label_of(factors));
  return Record().set_vector("keys",
                             survey.distinct([&](const Rows& rows, Index i) { return unsurveyed.key(rows, i); }));
}

Index Grouping::size() const {
  return columns_.size() > 1 ? keys_.size() : (columns_.empty() ? 1 : std::ssize(schema_.columns[columns_[0]].levels));
}

double Grouping::key(const Rows& rows, Index row) const {
  double number = 0;
  for (const Index c : columns_) {
    const auto levels = static_cast<double>(schema_.columns[c].levels.size());
    number = number * (levels + 1) + std::min(rows.column(c)[row], levels);
  }
  return number;
}

Index Grouping::group_of(const Rows& rows, Index row) const {
  const double wanted = key(rows, row);
  if (columns_.size() < 2) return wanted < static_cast<double>(size()) ? static_cast<Index>(wanted) : -1;
  const auto found = std::lower_bound(keys_.begin(), keys_.end(), wanted);
  return found != keys_.end() && *found == wanted ? found - keys_.begin() : -1;
}

Basis Grouping::basis(UnseenVariance unseen) const {
  return {size(), 1, false,
          [*this, unseen = std::move(unseen)](const Rows& rows, const BasisState& state, EntriesRef out) {
            const double variance = state.omits_new_groups ? 0 : unseen(state.theta);
            if (columns_.size() == 1 && !state.has_new_groups) {
              return simd::each(rows.count(), [variance, levels = static_cast<double>(size()),
                                               codes = rows.column(columns_[0]), weights = out.weights.data(),
                                               values = out.values.data(), left = out.unseen.data()](Index i) {
                weights[i] = static_cast<std::int32_t>(codes[i] < levels ? codes[i] : 0);
                values[i] = codes[i] < levels ? 1 : 0;
                left[i] += codes[i] < levels ? 0 : variance;
              });
            }
            for (Index i = 0; i < rows.count(); ++i) {
              const Index group = state.has_new_groups ? -1 : group_of(rows, i);
              out.weights(i, 0) = static_cast<std::int32_t>(std::max<Index>(group, 0));
              out.values(i, 0) = group < 0 ? 0 : 1;
              out.unseen[i] += group < 0 ? variance : 0;
            }
          }};
}

Strings Grouping::names(const std::string& prefix) const {
  Strings all = columns_.size() == 1 ? schema_.columns[columns_[0]].levels.all() : Strings(columns_.empty() ? 1 : 0);
  for (const double each : keys_) {
    std::string& name = all.emplace_back();
    auto number = static_cast<std::size_t>(each);
    for (Index k = std::ssize(columns_) - 1; k >= 0; --k) {
      const Strings& levels = schema_.columns[columns_[k]].levels;
      name.insert(0, (k > 0 ? ":" : "") + levels[number % (levels.size() + 1)]);
      number /= levels.size() + 1;
    }
  }
  for (std::string& name : all) name.insert(0, prefix);
  return all;
}

}  // namespace lgm
