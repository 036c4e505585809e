#include "train/train.hpp"

#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "data/choose_columns.hpp"
#include "data/exchange.hpp"
#include "data/load.hpp"
#include "data/shuffle.hpp"
#include "data/text/fields.hpp"
#include "train/planned_course.hpp"
#include "train/train_topics.hpp"
#include "train/trainer.hpp"

namespace lgm {
namespace {

/// `joint` is exact up to this many rows, and beyond it takes blocks of kJointBlockRows.
constexpr Index kExactJointRows = 2048;
constexpr Index kJointBlockRows = 512;

Shard reported(const Cluster& cluster, Loaded loaded, Observer& observer) {
  if (cluster.is_root()) {
    for (const std::string& warning : loaded.warnings) observer.on_warning(warning);
  }
  return std::move(loaded.shard);
}

/// The bytes for the training rows, or for the test rows, which get a quarter.
double memory_for(RowSet rows, const Options& options, const LegSettings& leg) {
  if (options.test.empty()) return leg.memory;
  return leg.memory * (rows == RowSet::test ? 0.25 : 0.75);
}

Shard load_by_schema(Cluster& cluster, RowSet rows, const Fitted& fitted, const LegSettings& leg, Observer& observer) {
  const Options& options = fitted.options;
  Input input{rows == RowSet::test ? options.test : options.data, options.reading, options.missing,
              memory_for(rows, options, leg)};
  if (rows == RowSet::test && !options.test_datasets.empty()) input.reading.datasets = options.test_datasets;
  input.allows_unseen = rows == RowSet::test || options.model != "glm";
  return reported(cluster, load(cluster, input, fitted.schema, Use::scoring), observer);
}

/// Fills in the defaults that depend on the number of rows.
void resolve_for_rows(Options& options, Index rows) {
  if (options.eta == 0) options.eta = options.objective == "surrogate" ? 1 / std::sqrt(static_cast<double>(rows)) : 1;
  if (options.objective == "joint" && options.model == "gp" && options.block_rows == 0) {
    options.block_rows = rows <= kExactJointRows ? rows : kJointBlockRows;
  }
}

/// Reads the training data and sets up the schema, the model's structure and the starting point.
Shard set_up(Cluster& cluster, Fitted& fitted, const LegSettings& leg, Observer& observer) {
  Options& options = fitted.options;
  if (!options.init.empty()) {
    Fitted earlier = read_fitted(cluster, options.init);
    earlier.options = options;
    fitted = std::move(earlier);
    return load_by_schema(cluster, RowSet::training, fitted, leg, observer);
  }
  Strings left_out;
  fitted.schema = choose_columns(cluster, options, target_column(options), left_out);
  options.target = fitted.schema.target().name;
  const bool real_target = likelihood_named(options.likelihood).support == Support::real;
  Loaded loaded =
      load_and_measure(cluster, options, memory_for(RowSet::training, options, leg), real_target, fitted.schema);
  loaded.warnings.insert(loaded.warnings.begin(), left_out.begin(), left_out.end());
  Shard shard = reported(cluster, std::move(loaded), observer);
  const std::vector<Index> sampled = Model::rows_to_sample(options, shard.blocks.rows);
  const Columns sample = collect_rows(cluster, shard, fitted.schema.width(), sampled);
  fitted = Fitted::unpack(cluster.from_root([&] {
    Setup setup = Model::set_up(options, fitted.schema, Rows(sample));
    for (const std::string& note : setup.notes) observer.on_warning(note);
    return Fitted{options, fitted.schema, std::move(setup.structure), std::move(setup.start)}.pack();
  }));
  return shard;
}

/// Puts the training rows into the blocks and the order that the plan needs.
Shard arranged(Cluster& cluster, Shard shard, const Model& model, const Vector& theta, const LegSettings& leg) {
  const Options& options = model.options();
  if (needs_shuffle(model, theta)) {
    return shuffled(cluster, std::move(shard), model.schema().width(), Random(options.seed, Purpose::shuffle),
                    leg.path);
  }
  if (options.block_rows == 0) return shard;
  return with_blocks(cluster, std::move(shard), options.block_rows);
}

Status run_latent_leg(Cluster& cluster, Run& run, Shard shard, const LegSettings& leg, Observer& observer) {
  const Options& options = run.fitted.options;
  std::optional<Shard> test;
  if (!options.test.empty()) test = load_by_schema(cluster, RowSet::test, run.fitted, leg, observer);
  std::optional<Model> model;
  cluster.together([&] {
    model.emplace(options, run.fitted.schema, run.fitted.structure);
    if (cluster.is_root()) require_memory(*model, leg.threads);
  });
  shard = arranged(cluster, std::move(shard), *model, run.fitted.point.theta, leg);

  Passes passes(
      cluster, [&](const Request& request) { return model->begin(request); }, options.seed, shard, test, leg);
  LatentCourse course(*model, run.fitted.point.theta, passes);
  if (cluster.is_root()) observer.on_start(run, shard.is_streamed());
  return run_leg(cluster, run, passes, course, leg, observer);
}

}  // namespace

Status train(Cluster& cluster, Options options, const LegSettings& leg, Observer& observer) {
  cluster.together([&] {
    if (cluster.is_root()) require_writable(leg.path);
  });
  Run run;
  run.fitted.options = std::move(options);
  if (run.fitted.options.model == "ctm") return run_topic_leg(cluster, run, true, leg, observer);
  Shard shard = set_up(cluster, run.fitted, leg, observer);
  run.rows = shard.blocks.rows;
  run.fingerprint = fingerprint(cluster, shard, run.fitted.schema.width());
  run.state.point = run.fitted.point;
  resolve_for_rows(run.fitted.options, run.rows);
  return run_latent_leg(cluster, run, std::move(shard), leg, observer);
}

Status resume(Cluster& cluster, const std::function<void(Options&)>& amend, const LegSettings& leg,
              Observer& observer) {
  Run run;
  const std::string packed = cluster.from_root([&] {
    run = read_run(leg.path);
    Options& options = run.fitted.options;
    const bool had_test = !options.test.empty();
    amend(options);
    if (!had_test && !options.test.empty()) refuse("{} was started without --test, and cannot gain one.", leg.path);
    if (!run.has_ended() && std::ssize(run.trajectory) < options.max_iterations) {
      require_writable(leg.path);
      return run.fitted.pack();
    }
    observer.on_warning(run.has_ended()
                            ? "the run has ended already, so nothing was done."
                            : fmt::format("the run has had {} iterations. Give a larger --max-iterations to go on.",
                                          run.trajectory.size()));
    observer.on_finish(run);
    return std::string();
  });
  if (packed.empty()) return Status::converged;
  run.fitted = Fitted::unpack(packed);
  if (run.fitted.options.model == "ctm") return run_topic_leg(cluster, run, false, leg, observer);
  Shard shard = load_by_schema(cluster, RowSet::training, run.fitted, leg, observer);
  require_same_data(cluster, run, leg.path, fingerprint(cluster, shard, run.fitted.schema.width()), shard.blocks.rows);
  return run_latent_leg(cluster, run, std::move(shard), leg, observer);
}

std::optional<double> parse_duration(const std::string& text) {
  constexpr std::array<double, 4> kSeconds{1, 60, 3600, 86400};
  const std::size_t unit = text.empty() ? std::string::npos : std::string_view("smhd").find(text.back());
  const auto count = unit == std::string::npos ? std::nullopt : parse_number(text.substr(0, text.size() - 1));
  if (!count || *count < 0) return std::nullopt;
  return *count * kSeconds.at(unit);
}

}  // namespace lgm
