#include "effects/picture.hpp"

#include <numeric>
#include "core/random.hpp"
#include "core/threads.hpp"

#include "data/formula_columns.hpp"
#include "effects/importance.hpp"
#include "effects/marginal_means.hpp"
#include "predict/predictions.hpp"

namespace lgm {
namespace {

constexpr Index kReferenceRows = 48;

Vector in_data_units(const Schema& schema, const Columns& rows, Index c) {
  if (rows.rows == 0) return {};
  return schema.columns[c].centre + schema.columns[c].scale * as_vector(rows.dense[c]).array();
}

Record curve_record(const Column& column, const Vector& values, const Estimates& found) {
  Record record;
  record.set("column", column.name).set("output", Labels{found.outputs, "output"});
  if (column.has_levels()) {
    record.set("point", Labels{column.levels, "point"});
  } else {
    record.set_vector("value", values, "point");
  }
  record.set_matrix("estimate", found.estimate, "point", "output").set_matrix("lower", found.lower, "point", "output");
  return record.set_matrix("upper", found.upper, "point", "output");
}

/// The two numeric columns of a GP that has no others, or of a formula's first term of two columns. A field that moves
/// in time comes before those, and has its time as a third.
std::vector<Index> surface_columns(const Model& model, const std::vector<Index>& numeric) {
  const Schema& schema = model.schema();
  if (model.spec().model == ModelKind::gp && numeric.size() == 2) return numeric;
  std::vector<Index> best;
  for (const TermCall& call : formula_of(model.spec(), schema).calls) {
    std::vector<Index> columns;
    for (const Variable& input : (call.factors.empty() ? call : call.factors[1]).inputs)
      columns.push_back(column_of(schema, input));
    if (columns.size() != 2) continue;
    if (!call.factors.empty() && call.factors[0].inputs.size() == 1)
      columns.push_back(column_of(schema, call.factors[0].inputs[0]));
    if (columns.size() > best.size() && std::ranges::all_of(columns, [&](Index c) { return contains(numeric, c); }))
      best = columns;
  }
  return best;
}

Record surface_record(const Model& model, const MarginalMeans& means, const std::vector<Index>& columns) {
  const Schema& schema = model.schema();
  constexpr Index kPoints = 56;
  const Vector x = grid_values(schema.columns[columns[0]], kPoints);
  const Vector y = grid_values(schema.columns[columns[1]], kPoints);
  Matrix cells = Matrix::Constant(x.size() * y.size(), std::ssize(columns), schema.columns[columns.back()].most);
  cells.leftCols(2) = crossed(x, y);
  const Estimates found = means.at(columns, cells);
  Record record;
  record.set("x_column", schema.columns[columns[0]].name).set("y_column", schema.columns[columns[1]].name);
  if (columns.size() > 2) record.set("time_column", schema.columns[columns[2]].name);
  record.set_vector("x_value", x, "x").set_vector("y_value", y, "y");
  record.set_matrix("estimate", found.estimate.reshaped(x.size(), y.size()), "x", "y");
  return record.set_matrix("sd", found.sd.reshaped(x.size(), y.size()), "x", "y");
}

/// The training range, extended to `rows`. Unless those go beyond it, a time or a GP's input goes on for a sixth.
Vector forecast_values(const Model& model, Index c, const Columns& rows) {
  constexpr Index kPoints = 600;
  const Column& column = model.schema().columns[c];
  const auto [least, most] = std::pair(column.least, column.most);
  const double sixth = (most - least) / 6;
  const Vector shown = joined(in_data_units(model.schema(), rows, c), Eigen::Vector2d(least, most));
  const bool goes_on =
      (column.domain == Domain::time || model.spec().model == ModelKind::gp) && shown.maxCoeff() < most + 1e-6 * sixth;
  return Vector::LinSpaced(kPoints, shown.minCoeff(), goes_on ? most + sixth : shown.maxCoeff());
}

/// `inputs` is the column of a forecast, or nothing.
Record predictions_record(const Model& model, const Point& point, const Columns& rows,
                          const std::vector<Index>& inputs) {
  const RowPredictor predictor(model, point, model.schema(), {.has_target = true});
  const Blocks blocks = Blocks::for_rows(rows.rows);
  const Matrix values = predictor.predict({blocks, 0, blocks.count(), rows}, SharedThreads::count());
  Record record;
  for (Index c = 0; const std::string& name : predictor.names()) {
    if (contains(Strings{"mean", "observed", "likeliest", "cdf", "cdf_below"}, name))
      record.set_vector(name, values.col(c), "row");
    ++c;
  }
  for (const Index c : inputs) record.set_vector("input", in_data_units(model.schema(), rows, c), "row");
  return record;
}

Record importance_record(const Schema& schema, const std::vector<Importance>& all) {
  Strings names;
  Matrix values(all.size(), 2);
  for (const Importance& each : all) {
    values.row(std::ssize(names)) << each.rise, each.standard_error;
    names.push_back(schema.columns[each.column].name);
  }
  Record record;
  record.set("column", Labels{names, "column"}).set_vector("rise", values.col(0), "column");
  return record.set_vector("standard_error", values.col(1), "column");
}

}  // namespace

Index rows_in_picture(const Model& model) {
  constexpr Index kMostShownColumns = 200;
  if (model.schema().numbered.is_sparse || model.schema().width() > kMostShownColumns) return 0;
  // The cdf under a further function is a mixture over many nodes.
  return model.spec().has_several_functions() && !model.spec().is_categorical() ? 200 : 1000;
}

Record picture_of(const Model& model, const Point& point, const Columns& rows, bool has_intervals) {
  constexpr Index kMostCurves = 12;
  constexpr Index kMostShownLevels = 50;
  constexpr Index kCurvePoints = 50;
  const Schema& schema = model.schema();
  std::vector<Index> numeric = input_columns(schema);
  std::erase_if(numeric, [&](Index c) { return schema.columns[c].has_levels(); });
  const bool is_forecast = numeric.size() == 1 && input_columns(schema).size() == 1;

  Record all;
  all.set("is_forecast", Index{is_forecast ? 1 : 0});
  if (rows.rows > 0)
    all.set_group("rows", predictions_record(model, point, rows, is_forecast ? numeric : std::vector<Index>()));
  if (input_columns(schema).empty()) return all;
  if (rows.rows > 0)
    all.set_group("importance",
                  importance_record(schema, importance_by_loss(model, point, rows, SharedThreads::count())));

  MarginalMeans::Settings settings{EffectScale::response, has_intervals ? 0.95 : kNaN, kReferenceRows};
  const MarginalMeans on_response(model, point, settings);
  std::optional<MarginalMeans> on_link;
  if (!on_response.at({}, Matrix(1, 0)).estimate.allFinite()) {
    settings.scale = EffectScale::link;
    on_link.emplace(model, point, settings);
  }
  all.set("scale", name_of(settings.scale));
  const MarginalMeans& means = on_link ? *on_link : on_response;
  const auto values_of = [&](Index c) {
    return is_forecast ? forecast_values(model, c, rows) : grid_values(schema.columns[c], kCurvePoints);
  };
  std::multimap<double, Record, std::greater<>> curves;  // By how far the estimate moves along them.
  for (const Index c : input_columns(schema)) {
    const Column& column = schema.columns[c];
    if (column.is_grouping() || std::ssize(column.levels) > kMostShownLevels) continue;
    const Vector values = values_of(c);
    const Estimates found = means.at({c}, values);
    const double reach = (found.estimate.colwise().maxCoeff() - found.estimate.colwise().minCoeff()).sum();
    curves.emplace(std::isnan(reach) ? 0 : reach, curve_record(column, values, found));
  }
  for (Index count = 0; const auto& [reach, curve] : curves) {
    if (++count <= kMostCurves) all.set_group(fmt::format("curve{}", count), curve);
  }
  if (likelihood_of(model.spec()).support == Support::classes) return all;
  if (const std::vector<Index> columns = surface_columns(model, numeric); !columns.empty())
    all.set_group("surface", surface_record(model, means, columns));

  const Strings terms = model.latent().term_labels();
  settings.scale = EffectScale::link;
  for (Index t = 0; is_forecast && model.spec().model == ModelKind::gp && terms.size() > 1 && t < std::ssize(terms);
       ++t) {
    settings.term = terms[t];
    const Vector values = values_of(numeric[0]);
    const Estimates found = MarginalMeans(model, point, settings).at(numeric, values);
    all.set_group(fmt::format("term{}", t + 1),
                  curve_record(schema.columns[numeric[0]], values, found).set("label", terms[t]));
  }
  return all;
}

}  // namespace lgm
