#include "services/effects.hpp"
#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "core/error.hpp"
#include "core/plural.hpp"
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

ExitStatus run_effects(services::Context& context, const Arguments& arguments) {
  const bool wants_importance = arguments.has("importance");
  const std::vector<OptionGroup> groups = services::effects_options();
  for (std::size_t g = 0; g < groups.size(); ++g) {
    for (const Option& option : groups[g].options) {
      if (arguments.has(option.name) && wants_importance == (g == 0))
        refuse_option(option.name, "{} --importance.", wants_importance ? "cannot be given with" : "applies only to");
    }
  }
  if (wants_importance && !arguments.has("data")) refuse_option("importance", "needs held-out rows in --data.");
  const auto model = load_model(context, arguments["run"].text());
  std::optional<OutputPath> path;
  if (arguments.has("out")) {
    if (!arguments["out"].text().ends_with(".csv")) arguments["out"].reject("a name that ends in .csv");
    path = services::prepare_rows_output(context, *model, {arguments["out"].text(), arguments.paths_to_read()});
  }
  const services::EffectTable table = wants_importance
                                          ? services::importance(context, *model, services::data_of(arguments))
                                          : services::effects(*model, services::effect_options_of(arguments));
  if (path) services::write_effects(context, table, *path);
  if (!context.cluster.is_root()) return kFinished;
  for (const std::string& warning : table.warnings) print_warning(warning);
  if (arguments.has("json")) {
    print_effects_json(table);
  } else if (path) {
    fmt::print("wrote {} to {}\n", count_of(table.rows.size(), "row"), printable(arguments["out"].text()));
  } else {
    print_effects(table);
  }
  return kFinished;
}

}  // namespace

Command effects_command() {
  std::vector<OptionGroup> groups = services::effects_options();
  groups.push_back({"Output", {{"out", "FILE", "a .csv file, in place of the printed table"}, kJsonOption}});
  return {.name = "effects",
          .summary = "show how a fitted function depends on its columns",
          .usage = "RUN.h5 --of COL [options]",
          .examples =
              "  lgm effects run.h5 --of sched_dep --by origin --scale response\n"
              "  lgm effects run.h5 --of origin --contrasts\n"
              "  lgm effects run.h5 --importance --data data/flights/test.csv.gz\n",
          .most_runs = 1,
          .options = groups,
          .run = run_effects};
}

}  // namespace lgm::cli
