#include "model/terms/margins.hpp"

#include "core/error.hpp"
#include "data/formula_columns.hpp"

namespace lgm {
namespace {

/// The ends of the range, and the distinct values of a sample between them.
std::vector<double> distinct_values(const std::vector<double>& sample, double low, double high) {
  std::vector<double> values = sample;
  values.insert(values.end(), {low, high});
  std::ranges::sort(values);
  const auto are_alike = [&](double a, double b) { return b - a < 1e-9 * (high - low); };
  values.erase(std::unique(values.begin(), values.end(), are_alike), values.end());
  values.back() = high;
  return values;
}

Vector quantile_knots(const std::vector<double>& values, Index count) {
  return Vector::LinSpaced(count, 0, static_cast<double>(values.size() - 1)).unaryExpr([&](double place) {
    const auto below = std::min(static_cast<std::size_t>(place), values.size() - 2);
    return std::lerp(values[below], values[below + 1], place - static_cast<double>(below));
  });
}

/// The step between evenly spaced values, such as months, of which some may be missing. Otherwise 0.
double even_step(const std::vector<double>& values) {
  const Eigen::ArrayXd gaps = as_vector(values).tail(values.size() - 1) - as_vector(values).head(values.size() - 1);
  const Eigen::ArrayXd steps = gaps / gaps.minCoeff();
  return (steps - steps.round()).abs().maxCoeff() < 1e-3 ? gaps.minCoeff() : 0;
}

}  // namespace

Record survey_margins(const TermSource& source, const Survey& survey) {
  constexpr Index kSampledRows = 10'000;
  const TermCall& call = source.call;
  const Columns sample = survey.sample(kSampledRows);
  Record structure;
  Matrix ranges(2, call.inputs.size());
  for (Index k = 0; k < ranges.cols(); ++k) {
    const auto [low, high] = survey.range(column_of(source.schema, call.inputs[k]));
    if (low == high) refuse_option("formula", "has {}, but {} is constant.", call.label, call.inputs[k].label);
    const std::optional<double> period = call.margins[k].period;
    const std::vector<double> values =
        distinct_values(sample.dense[column_of(source.schema, call.inputs[k])], low, high);
    // After the last of a cycle's evenly spaced values, one more step leads to the first.
    const double end = high + (call.margins[k].is_cyclic ? even_step(values) : 0);
    ranges.col(k) = period ? Eigen::Vector2d(0, *period) : Eigen::Vector2d(low, end);
    if (!call.margins[k].is_cyclic && !call.is_isotropic)
      structure.set_vector("knots" + std::to_string(k), quantile_knots(values, Splines::knot_count(call.margins[k])));
  }
  return structure.set_matrix("ranges", ranges);
}

Splines margin_splines(const TermCall& call, const Record& structure, Index margin) {
  const Matrix& ranges = structure.matrix("ranges");
  const std::string name = "knots" + std::to_string(margin);
  return {call.margins[margin], structure.has(name) ? Vector(structure.vector(name))
                                                    : Vector::LinSpaced(Splines::knot_count(call.margins[margin]),
                                                                        ranges(0, margin), ranges(1, margin))};
}

Basis spline_basis(const Splines& splines, Index column) {
  return {splines.size(), Splines::kWidth, false,
          [=](const Rows& rows, const BasisState& /*state*/, const EntriesRef& out) {
            splines.fill(ConstSpan(rows.column(column), rows.count()), out.weights, out.values);
          }};
}

}  // namespace lgm
