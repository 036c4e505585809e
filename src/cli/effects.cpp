#include "services/effects.hpp"
#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/summary.hpp"
#include "core/error.hpp"
#include "core/unicode.hpp"

namespace lgm::cli {
namespace {

void print_effects_json(const services::EffectTable& table) {
  nlohmann::ordered_json rows = nlohmann::ordered_json::array();
  for (const auto& row : table.rows) {
    nlohmann::ordered_json& object = rows.emplace_back();
    for (std::size_t c = 0; c < row.size(); ++c)
      std::visit([&](const auto& value) { object[table.names[c]] = value; }, row[c]);
  }
  print_json({{"effects", rows}});
}

void print_effects(const services::EffectTable& table) {
  std::vector<Strings> lines(1);
  for (const std::string& name : table.names) lines[0].push_back(printable(name));
  for (const auto& row : table.rows) {
    Strings& line = lines.emplace_back();
    for (const auto& cell : row) {
      const double* number = std::get_if<double>(&cell);
      line.push_back(number == nullptr ? printable(std::get<std::string>(cell))
                                       : (std::isnan(*number) ? "NA" : fmt::format("{:.6g}", *number)));
    }
  }
  std::vector<std::size_t> widths(table.names.size());
  for (const Strings& line : lines) {
    for (std::size_t c = 0; c < line.size(); ++c) widths[c] = std::max(widths[c], line[c].size());
  }
  for (const Strings& line : lines) {
    for (std::size_t c = 0; c < line.size(); ++c)
      fmt::print("{:>{}}{}", line[c], widths[c], c + 1 < line.size() ? "  " : "\n");
  }
}

std::vector<OptionGroup> effects_groups() {
  return {{"The effect of a column",
           {{"of", "COL", "the column to vary: over a factor's levels, or over a number's training range"},
            {"at", "VALUES", "comma-separated, in place of those"},
            {"by", "COL", "a second column, for a curve at each level or for a surface"},
            {"by-at", "VALUES", "the values of that column"},
            {"points", "N", "along a numeric column (50, or 20 with --by)"},
            {"scale", "SCALE", "link (default) or response", names_of(EffectScale{})},
            {"interval", "P", "the probability of the band (0.95)"},
            {"contrasts", "", "the difference of each pair of levels"},
            {"terms", "", "each term of the formula or of the kernel by itself"}}},
          {"Importance",
           {{"importance", "", "how much the log loss rises when each column is shuffled"},
            {"data", "FILE...", "held-out rows, of which at most 10,000 are used"},
            kMissingOption,
            services::kThreadsOption}},
          reading_group(),
          {"Output", {{"out", "FILE", "a .csv file, in place of the printed table"}, kJsonOption}}};
}

services::EffectOptions effect_options(const Arguments& arguments) {
  if (!arguments.has("of")) refuse("name a column with --of, or ask for --importance.");
  return {.of = arguments["of"].text(),
          .by = arguments.read("by", &Value::text),
          .scale = arguments.has("scale") ? arguments["scale"].choice<EffectScale>() : EffectScale::link,
          .contrasts = arguments.has("contrasts"),
          .by_term = arguments.has("terms"),
          .level = arguments.read("interval", &Value::within, 0.01, 0.999999),
          .points = arguments.read("points", &Value::whole, 2, 100'000),
          .at = arguments.read("at", &Value::list).value_or(Strings()),
          .by_at = arguments.read("by-at", &Value::list).value_or(Strings())};
}

ExitStatus run_effects(services::Context& context, const Arguments& arguments) {
  const bool wants_importance = arguments.has("importance");
  const std::vector<OptionGroup> groups = effects_groups();
  for (std::size_t g = 0; g + 1 < groups.size(); ++g) {
    for (const Option& option : groups[g].options) {
      if (arguments.has(option.name) && wants_importance == (g == 0))
        refuse_option(option.name, "{} --importance.", wants_importance ? "cannot be given with" : "applies only to");
    }
  }
  if (wants_importance && !arguments.has("data")) refuse_option("importance", "needs held-out rows in --data.");
  const auto model = load_model(context, arguments);
  std::optional<OutputPath> path;
  if (arguments.has("out")) {
    if (!arguments["out"].text().ends_with(".csv")) arguments["out"].reject("a name that ends in .csv");
    path = services::prepare_rows_output(context, *model, {arguments["out"].text(), arguments.paths_to_read()});
  }
  const services::EffectTable table = wants_importance ? services::importance(context, *model, data_of(arguments))
                                                       : services::effects(*model, effect_options(arguments));
  if (path) services::write_effects(context, table, *path);
  if (!context.cluster.is_root()) return kFinished;
  for (const std::string& warning : table.warnings) print_warning(warning);
  if (arguments.has("json")) {
    print_effects_json(table);
  } else if (path) {
    fmt::print("wrote {} rows to {}\n", table.rows.size(), printable(arguments["out"].text()));
  } else {
    print_effects(table);
  }
  return kFinished;
}

}  // namespace

Command effects_command() {
  return {.name = "effects",
          .summary = "show how a fitted function depends on its columns",
          .usage = "RUN.h5 --of COL [options]",
          .examples =
              "  lgm effects run.h5 --of sched_dep --by origin --scale response\n"
              "  lgm effects run.h5 --of origin --contrasts\n"
              "  lgm effects run.h5 --importance --data data/flights/test.csv.gz\n",
          .takes_run = true,
          .options = effects_groups(),
          .run = run_effects};
}

}  // namespace lgm::cli
