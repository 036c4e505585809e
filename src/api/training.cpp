#include <nlohmann/json.hpp>

#include "api/call.hpp"
#include "cli/leg.hpp"
#include "cli/new_run.hpp"
#include "cli/reading_options.hpp"
#include "cli/summary.hpp"

namespace lgm {
inline namespace v1 {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, status, iterations, objective, warnings)

namespace {

class Collector final : public Observer {
 public:
  void on_start(const Run& /*run*/, bool /*is_streamed*/) override {}
  void on_iteration(const Iteration& /*iteration*/, const std::string& /*stage*/, double /*remaining*/) override {}
  void on_note(const std::string& /*message*/) override {}
  void on_warning(const std::string& message) override { outcome_.warnings.push_back(message); }
  void on_finish(const Run& run) override {
    outcome_.status = status_name(run.status);
    outcome_.iterations = std::ssize(run.trajectory);
    outcome_.objective = run.loss + run.regularizer;
    std::ranges::move(cli::Summary(run).warnings(), std::back_inserter(outcome_.warnings));
  }

  /// Collective. CBOR keeps NaN, and text that is not UTF-8.
  [[nodiscard]] Outcome on_all_ranks(Cluster& cluster) const {
    return nlohmann::json::from_cbor(cluster.from_root([&] {
      std::string bytes;
      nlohmann::json::to_cbor(outcome_, bytes);
      return bytes;
    }));
  }

 private:
  Outcome outcome_;
};

/// The options of a command, but for those that concern data files and the terminal.
std::vector<cli::OptionSpec> settings_of(const cli::Command& command) {
  Strings left_out{"data", "out", "config", "memory", "json"};
  for (const cli::OptionSpec& option : cli::reading_group().options) {
    if (option.name != "na-values") left_out.push_back(option.name);
  }
  std::vector<cli::OptionSpec> known;
  for (const cli::OptionGroup& group : command.options) {
    std::ranges::copy_if(group.options, std::back_inserter(known),
                         [&](const cli::OptionSpec& option) { return !contains(left_out, option.name); });
  }
  return known;
}

using Proceed = Status (*)(Cluster&, const cli::Arguments&, const LegSettings&, Observer&);

Outcome run_leg_on(MPI_Comm ranks, const Table& rows, const std::string& path, const Settings& settings,
                   const cli::Command& command, Proceed proceed) {
  return library_call({ranks}, [&](Cluster& cluster) {
    const std::unique_ptr<Source> table = open_memory_table(rows, cluster.rank());
    const cli::Arguments arguments(settings, settings_of(command));
    LegSettings leg = cli::leg_settings(arguments, path, cluster.stop());
    leg.table = table.get();
    reserve_blas_workspace(leg.threads);
    Collector collector;
    proceed(cluster, arguments, leg, collector);
    return collector.on_all_ranks(cluster);
  });
}

}  // namespace

Outcome train(MPI_Comm ranks, const Table& rows, const std::string& run_file, const Settings& settings) {
  return run_leg_on(ranks, rows, run_file, settings, cli::train_command(), cli::train_leg);
}

Outcome resume(MPI_Comm ranks, const Table& rows, const std::string& run_file, const Settings& settings) {
  return run_leg_on(ranks, rows, run_file, settings, cli::resume_command(), cli::resume_leg);
}

}  // namespace v1
}  // namespace lgm
