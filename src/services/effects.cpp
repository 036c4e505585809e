#include "services/effects.hpp"

#include <fmt/ranges.h>
#include "core/error.hpp"
#include "core/threads.hpp"
#include "data/csv_writer.hpp"
#include "data/exchange.hpp"
#include "data/text/dates.hpp"
#include "data/text/fields.hpp"
#include "effects/importance.hpp"
#include "effects/picture.hpp"
#include "effects/topic_effects.hpp"
#include "hdf5/record_file.hpp"
#include "services/fitted_rows.hpp"
#include "spec/posterior_notes.hpp"
#include "store/migrate.hpp"

namespace lgm::services {
namespace {

constexpr Index kMostCells = 100'000;

/// A column that is varied, and its values.
struct Axis {
  Index index;
  const Column* column;
  Vector values;

  [[nodiscard]] EffectTable::Cell cell(double value) const {
    if (column->has_levels()) return column->levels[static_cast<std::size_t>(value)];
    return column->domain == Domain::time ? EffectTable::Cell(format_time(value)) : value;
  }
};

double parse_setting(const Column& column, const std::string& word, const std::string& option) {
  if (column.has_levels()) {
    const auto found = std::ranges::find(column.levels, word);
    if (found == column.levels.end()) refuse_option(option, "has '{}', which is no level of '{}'.", word, column.name);
    return static_cast<double>(found - column.levels.begin());
  }
  const std::optional<double> value = column.domain == Domain::time ? parse_time(word) : parse_number(word, {});
  if (!value || !(std::abs(*value) <= kLargestValue))
    refuse_option(option, "has '{}', but '{}' holds {}.", word, column.name,
                  column.domain == Domain::time ? "dates" : "numbers");
  return *value;
}

Axis axis_named(const Schema& schema, const std::string& name, bool is_first, const Strings& at, Index points) {
  Strings names;
  for (const Index c : input_columns(schema)) {
    const Column& column = schema.columns[c];
    names.push_back(column.name);
    if (column.name != name) continue;
    Axis axis{c, &column, at.empty() ? grid_values(column, points) : Vector(at.size())};

    std::ranges::transform(at, axis.values.data(), [&](const std::string& word) {
      return parse_setting(column, word, is_first ? "at" : "by-at");
    });
    return axis;
  }
  refuse_option(is_first ? "of" : "by", "names '{}', which is no input of the model. {}", name,
                names.empty() ? "It has none with a name."
                              : fmt::format("It has {}.",
                                            fmt::join(names.begin(),
                                                      names.begin() + std::min<Index>(std::ssize(names), 30), ", ")));
}

/// Adds a row for each cell and output. `labels` gives the first cells of each.
void add_estimates(const Estimates& found, Index outputs,
                   const std::function<std::vector<EffectTable::Cell>(Index)>& labels, EffectTable& table) {
  for (Index j = 0; j < outputs; ++j) {
    for (Index i = 0; i < found.estimate.rows(); ++i) {
      std::vector<EffectTable::Cell>& row = table.rows.emplace_back(labels(i));
      if (outputs > 1) row.emplace_back(found.outputs[j]);
      for (const Matrix* each : {&found.estimate, &found.sd, &found.lower, &found.upper})
        row.emplace_back((*each)(i, j));
    }
  }
}

/// The two cells of each pair of values of the first axis, at each value of the second.
std::array<Matrix, 2> contrasted_cells(const Vector& values, const Vector& by) {
  std::array<std::vector<double>, 2> sides;
  for (Index i = 0; i < values.size(); ++i) {
    for (Index j = i + 1; j < values.size(); ++j) {
      sides[0].push_back(values[i]);
      sides[1].push_back(values[j]);
    }
  }
  return {crossed(as_vector(sides[0]), by), crossed(as_vector(sides[1]), by)};
}

std::vector<Axis> axes_for(const Schema& schema, const EffectOptions& options) {
  const Index points = options.points.value_or(options.by ? 20 : 50);
  std::vector<Axis> axes{axis_named(schema, options.of, true, options.at, points)};
  if (options.by == options.of) refuse_option("by", "names the column of --of.");
  if (options.by) axes.push_back(axis_named(schema, *options.by, false, options.by_at, points));
  if (!options.by && !options.by_at.empty()) refuse_option("by-at", "needs --by.");
  const bool is_gridded = (!axes[0].column->has_levels() && options.at.empty());
  if (options.points && !is_gridded && !(options.by && !axes[1].column->has_levels() && options.by_at.empty()))
    refuse_option("points", "applies only to a numeric column whose values are not given.");
  const Index count = axes[0].values.size();
  if (options.contrasts && (is_gridded || count < 2))
    refuse_option("contrasts", "needs two levels of a factor, or two values in --at.");
  const Index cells = (options.contrasts ? count * (count - 1) / 2 : count) * (options.by ? axes[1].values.size() : 1);
  if (cells > kMostCells)
    refuse("the table would have {} rows, and can have {}. Name fewer values with --at.", cells, kMostCells);
  return axes;
}

}  // namespace

EffectTable effects(const FittedModel& fitted, const EffectOptions& options) {
  const StoredModel& stored = fitted.stored();
  fitted.require_fitted();
  const bool is_of_topics = reads_corpus(stored.spec);
  if (is_of_topics && !stored.spec.has_formula()) refuse("effects does not apply to a topic model without --formula.");
  if (is_of_topics && options.by_term) refuse_option("terms", "does not apply to a topic model.");
  const EffectScale scale = options.scale.value_or(is_of_topics ? EffectScale::response : EffectScale::link);
  const std::unique_ptr<Model> model =
      is_of_topics ? nullptr : std::make_unique<Model>(stored.spec, stored.schema, stored.structure);
  const std::vector<Axis> axes = axes_for(stored.schema, options);
  const Vector by = options.by ? axes[1].values : Vector::Zero(1);
  const std::array cells =
      options.contrasts ? contrasted_cells(axes[0].values, by) : std::array{crossed(axes[0].values, by), Matrix()};
  EffectTable table;
  std::vector<Index> varied;
  if (options.by_term) table.names.emplace_back("term");
  for (const Axis& axis : axes) {
    varied.push_back(axis.index);
    table.names.push_back(axis.column->name);
    if (options.contrasts && varied.size() == 1) table.names.emplace_back("minus");
  }

  std::vector<std::optional<std::string>> terms{std::nullopt};
  if (options.by_term) {
    const Strings labels = model->latent().term_labels();
    if (labels.empty() || stored.spec.is_categorical() || scale != EffectScale::link)
      refuse_option("terms", "needs a formula or a kernel, a likelihood other than categorical, and --scale link.");
    terms.assign(labels.begin(), labels.end());
  }
  const std::string no_intervals = why_no_intervals(stored.spec);
  if (!no_intervals.empty() && !is_of_topics) table.warnings.push_back(no_intervals);
  if (likelihood_of(stored.spec).is_ordinal() && scale == EffectScale::response && stored.spec.model == ModelKind::gp)
    table.warnings.emplace_back(
        "the bands hold the thresholds fixed, so the middle classes, which depend most on those, have none.");
  const auto estimate = [&](const std::optional<std::string>& term) {
    const double level = no_intervals.empty() ? options.level.value_or(0.95) : kNaN;
    const auto by_means = [&](const auto& means) {
      return options.contrasts ? means.differences(varied, cells[0], cells[1]) : means.at(varied, cells[0]);
    };
    if (is_of_topics)
      return by_means(TopicEffects(stored.spec, stored.schema, TopicModel::load(stored.structure),
                                   stored.structure.group("terms"), scale, options.level.value_or(0.95)));
    return by_means(MarginalMeans(*model, stored.point,
                                  {scale, level, model->latent().has_conditional_variance() ? 256 : 4096, term}));
  };
  bool has_outputs = false;
  for (const std::optional<std::string>& term : terms) {
    Estimates found = estimate(term);
    // A term that does not depend on the columns is left out.
    const Eigen::ArrayXd first = found.estimate.rowwise().sum();
    if (term && first.size() > 1 &&
        (first - (options.contrasts ? 0 : first[0])).abs().maxCoeff() <=
            1e-12 * (first.abs().maxCoeff() + found.sd.row(0).sum()))
      continue;
    // A term has its own function's column alone.
    for (Index k = 1; term && k < found.estimate.cols(); ++k) {
      if (!term->starts_with(found.outputs[k].substr(0, found.outputs[k].find(':') + 1))) continue;
      for (Matrix* each : {&found.estimate, &found.sd, &found.lower, &found.upper}) each->col(0) = each->col(k);
    }
    has_outputs = !term && found.outputs.size() > 1;
    add_estimates(
        found, has_outputs ? std::ssize(found.outputs) : 1,
        [&](Index i) {
          std::vector<EffectTable::Cell> labels;
          if (term) labels.emplace_back(*term);
          labels.push_back(axes[0].cell(cells[0](i, 0)));
          if (options.contrasts) labels.push_back(axes[0].cell(cells[1](i, 0)));
          if (options.by) labels.push_back(axes[1].cell(cells[0](i, 1)));
          return labels;
        },
        table);
  }
  if (has_outputs) table.names.emplace_back("output");
  table.names.insert(table.names.end(), {"estimate", "sd", "lower", "upper"});
  // The column of the data gives way if it has one of the table's own names.
  for (Index k = options.by_term ? 1 : 0; const Axis& axis : axes) {
    if (std::ranges::count(table.names, axis.column->name) > 1) table.names[k] += " (column)";
    k += options.contrasts ? 2 : 1;
  }
  return table;
}

EffectTable importance(Context& context, const FittedModel& fitted, const Data& data) {
  constexpr Index kMostRows = 10'000;
  require_latent_model(fitted, "effects");
  const StoredModel& stored = fitted.stored();
  if (stored.schema.numbered.is_sparse) refuse_option("importance", "does not apply to sparse LIBSVM features.");
  const Model model(stored.spec, stored.schema, stored.structure);
  const Loaded loaded = read_for(fitted, context, data, stored.schema, Use::scoring, Reuse::once);
  const Columns rows = sample_rows(context.cluster, loaded.shard, stored.schema.width(), kMostRows);
  EffectTable table{{"column", "rise", "standard_error"}, {}, loaded.warnings};
  context.cluster.together([&] {
    if (!context.cluster.is_root()) return;
    for (const Importance& each : importance_by_loss(model, stored.point, rows, context.threads))
      table.rows.push_back({stored.schema.columns[each.column].name, each.rise, each.standard_error});
  });
  return table;
}

std::string picture(Context& context, const FittedModel& fitted, const std::optional<Data>& data) {
  require_latent_model(fitted, "a picture of effects");
  fitted.require_fitted();
  const StoredModel& stored = fitted.stored();
  const Model model(stored.spec, stored.schema, stored.structure);
  const Index count = rows_in_picture(model);
  if (count == 0) refuse("the model has too many columns for a picture of its effects. Name one in `effects`.");
  Columns rows;
  if (data) {
    Schema schema = stored.schema;
    schema.skips_weightless_rows();
    rows = sample_rows(context.cluster, read_for(fitted, context, *data, schema, Use::scoring, Reuse::once).shard,
                       schema.width(), count);
  }
  const SharedThreads threads(context.threads);
  if (!context.cluster.is_root()) return "";
  Record file;
  file.set_label("format", "lgm-run").set("format_version", kRunFormatVersion);
  return hdf5::image_of(file.set_group("effects", picture_of(model, stored.point, rows, has_posterior(stored.spec))));
}

void write_effects(Context& context, const EffectTable& table, const OutputPath& path) {
  write_csv(context.cluster, path, table.names, 1, [&](Index /*round*/) {
    std::string lines;
    for (const std::vector<EffectTable::Cell>& row : table.rows) {
      for (const EffectTable::Cell& cell : row) {
        const double* number = std::get_if<double>(&cell);
        lines += number == nullptr ? csv_text(std::get<std::string>(cell))
                                   : (std::isnan(*number) ? "NA" : fmt::to_string(*number));
        lines += &cell == &row.back() ? '\n' : ',';
      }
    }
    return context.cluster.is_root() ? lines : "";
  });
}

}  // namespace lgm::services
