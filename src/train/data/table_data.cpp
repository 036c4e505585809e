// The TrainingData of a GLM or a GP: a table of rows.
#include <numeric>

#include "core/threads.hpp"
#include "data/choose_columns.hpp"
#include "data/exchange.hpp"
#include "data/formats/memory_table.hpp"
#include "data/load.hpp"
#include "data/shuffle.hpp"
#include "data/standardize.hpp"
#include "model/dense_memory.hpp"
#include "model/gp/inducing.hpp"
#include "model/gp/set_up.hpp"
#include "model/terms/default_prior.hpp"
#include "model/terms/forecasts.hpp"
#include "model/terms/summary.hpp"
#include "predict/leave_one_out.hpp"
#include "spec/resolve.hpp"
#include "train/data/carry_over.hpp"
#include "train/data/data_identity.hpp"
#include "train/data/fold_column.hpp"
#include "train/data/target_check.hpp"
#include "train/data/training_data.hpp"
#include "train/data/update.hpp"
#include "train/latent_objective.hpp"
#include "train/schedules/glm_schedule.hpp"
#include "train/schedules/gp_schedule.hpp"
#include "train/schedules/optimizer_schedule.hpp"
#include "train/schedules/plan.hpp"
#include "train/trainer.hpp"

namespace lgm {
namespace {

bool has_real_target(const Spec& spec) { return likelihood_of(spec).support == Support::real; }

class TableData final : public TrainingData {
 public:
  TableData(Cluster& cluster, StoredModel& stored, bool is_new, const LegSettings& leg, Observer& observer)
      : cluster_(cluster), leg_(leg), observer_(observer), table_(open_memory_table(leg.view, cluster.rank())) {
    if (is_new && !stored.spec.solver.init.empty()) {
      read_after_earlier_run(stored);
    } else {
      all_ = report_warnings(is_new ? read_new(stored) : read_by_schema(RowSet::training, stored));
    }
    rows_ = all_.blocks.rows;
    finish_reading(stored);
  }

  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] std::uint64_t fingerprint() const override { return fingerprint_; }
  [[nodiscard]] std::optional<std::uint64_t> test_fingerprint(const StoredModel& /*stored*/) override {
    return test_fingerprint_;
  }

  void set_up(StoredModel& stored, const Split& part) override {
    Spec& spec = stored.spec;
    if (!spec.reads_like(read_for_)) read_again(stored);
    require_bounded_likelihood(cluster_, spec, stored.schema, all_);
    resolve_for_rows(spec, by_copies(part).count_before(rows_));
    if (spec.solver.follows_candidate || (spec.starts_warm() && spec.model == ModelKind::glm)) return;
    if (!spec.starts_warm()) rescale_target(spec, stored.schema);

    const Vector parameters =
        spec.starts_warm() ? stored.point.theta.head(Observation::starting_parameters(spec, stored.schema).size())
                           : Observation::starting_parameters(spec, stored.schema);
    const Observation observation(spec, stored.schema, entries(parameters));
    // Under --certifiable, only the rows that are split off for the hyperparameters choose the structure and the start.
    Setup setup = with_part(all_, by_copies(part), [&](const Shard& of_part) {
      return with_part(of_part, spec.solver.certifiable ? Split::for_prior(spec.solver.seed) : Split(),
                       [&](const Shard& from) {
                         if (spec.model == ModelKind::gp)
                           return set_up_gp_on_root(stored, from, observation, parameters.size());
                         const Survey survey(cluster_, stored.schema, from, all_, leg_.threads);
                         pick_default_prior(spec, survey);
                         return Glm::set_up(spec, survey, observation);
                       });
    });
    // Every rank has set up a GLM, but on different CPUs they could differ in their last digits.
    stored.structure = cluster_.from_root([&] { return std::move(setup.structure); });
    stored.point = cluster_.from_root([&] { return std::move(setup.start); });
    stored.point.theta = joined(parameters, stored.point.theta);
    if (!earlier_) return;
    constexpr Index kRowsForStart = 4096;
    const Columns sample = Survey(cluster_, stored.schema, all_, all_, leg_.threads).sample(kRowsForStart);
    stored.point = cluster_.from_root([&] { return updated_start(*earlier_, stored, sample); });
    earlier_.reset();
  }

  Status fit(Run& run, const FitScope& what, Checkpoints& checkpoints, Observer& observer) override {
    const SharedThreads threads(leg_.threads);
    const Spec& spec = run.model.spec;
    const Vector theta = run.model.point.theta;
    if (what.is_new) run.state.point = run.model.point;
    keep_test_data(cluster_, run, test_fingerprint_);
    std::optional<Model> model;
    cluster_.together([&] {
      model.emplace(spec, run.model.schema, run.model.structure);
      if (cluster_.is_root() && !(as_glm(*model) != nullptr && as_glm(*model)->is_sparse()))
        require_memory(spec, model->latent().size(), model->latent().has_full_curvature(spec.objective.covariance),
                       leg_.threads, run.model.point.blocks());
    });

    Shard shard = what.is_last ? std::exchange(all_, {}) : by_copies(what.part).of(cluster_, all_);
    const bool is_streamed = shard.is_streamed();
    if (spec.solver.certifiable) {
      const Split split = Split::for_prior(spec.solver.seed);
      shards_.for_prior = arrange_for_plan(split.of(cluster_, shard), *model, needs_shuffle(*model, theta));
      shard = split.others().of(cluster_, shard);
    }
    shards_.training =
        arrange_for_plan(std::move(shard), *model, !spec.solver.certifiable && needs_shuffle(*model, theta));

    LatentObjective objective(cluster_, shards_, *model, leg_.threads, observer);
    std::unique_ptr<Schedule> schedule;
    if (const Glm* glm = as_glm(*model)) {
      // A GP's basis is computed from the features in every pass.
      const ProfileData data{shards_.for_prior ? *shards_.for_prior : shards_.training,
                             glm->is_sparse() && !glm->has_conditional_variance(), leg_.threads, scratch_path()};
      schedule =
          std::make_unique<GlmSchedule>(objective, *model, run.model, first_rows(*model), cluster_, data, observer);
    } else {
      schedule =
          std::make_unique<GpSchedule>(objective, *model, run.model, first_rows(*model), cluster_.stop(), leg_.threads);
    }
    if (cluster_.is_root()) observer.on_start(run, is_streamed);
    const Status status = run_training_loop(cluster_, run, objective, *schedule, checkpoints, observer);
    shards_ = {.test = std::move(shards_.test)};
    return status;
  }

  BinnedLosses score(const StoredModel& stored, const Split& part, Criterion criterion) override {
    const Model model(stored.spec, stored.schema, stored.structure);
    if (criterion == Criterion::loo) return leave_one_out_bins(cluster_, model, stored.point, all_, leg_.threads);
    const bool collapses = stored.spec.model == ModelKind::gp && stored.spec.objective.kind != Objective::elbo;
    const Loss loss{criterion != Criterion::evidence ? Objective::direct
                                                     : (collapses ? Objective::collapsed : Objective::elbo)};
    return with_part(all_, by_copies(part), [&](const Shard& shard) {
      return binned_losses(cluster_, model, stored.point, shard, loss, leg_.threads);
    });
  }

  std::vector<double> fold_values(const Spec& spec, const std::string& name, bool is_ordered) override {
    return read_fold_column(cluster_, spec, input_for(RowSet::training, spec), {name, is_ordered}, rows_);
  }

 private:
  /// The model of --init stays as it is for its own rows, or if its prior is held. So does a GP's, unless the rows have
  /// new categories. Otherwise the run is an update.
  void read_after_earlier_run(StoredModel& stored) {
    Spec& spec = stored.spec;
    Run earlier;
    const StoredModel outline = cluster_.from_root([&] {
      earlier = read_run(spec.solver.init);
      return StoredModel{earlier.model.spec, earlier.model.schema};
    });
    const bool is_glm = spec.model == ModelKind::glm;
    std::optional<Loaded> loaded;
    if (is_glm && !spec.is_fixed(Fixed::prior)) {
      loaded = read_new(stored, &outline.schema);
      const std::uint64_t found = lgm::fingerprint(cluster_, loaded->shard, stored.schema.width());
      spec.solver.updates = !codes_alike(outline.schema, stored.schema) ||
                            cluster_.from_root([&] { return found != earlier.fingerprint; });
    } else {
      stored.schema = outline.schema;
      stored.schema.skips_weightless_rows();
      loaded = read_by_schema(RowSet::training, stored);
      spec.solver.updates = !is_glm && spec.fix.empty() && has_new_categories(loaded->shard, stored.schema);
      if (spec.solver.updates) loaded = read_new(stored, &outline.schema);
    }
    all_ = report_warnings(std::move(*loaded));
    if (!spec.solver.updates) {
      stored = cluster_.from_root([&] { return carried_over(std::move(earlier.model), spec); });
      stored.schema.skips_weightless_rows();
      return widen_ranges(cluster_, all_, stored.schema);
    }
    if (!is_glm) return;
    reopen_default_prior(outline.spec, spec);
    // A parameter that is held is in the units of the earlier run's target.
    if (Column& target = stored.schema.columns[stored.schema.find(Role::target).value()]; !spec.fix.empty())
      std::tie(target.centre, target.scale) = std::tie(outline.schema.target().centre, outline.schema.target().scale);
    earlier_ = std::move(earlier.model);
  }

  bool has_new_categories(const Shard& shard, const Schema& schema) {
    Index blocks = 0;
    cluster_.together([&] {
      shard.each_block(
          [&](const Rows& rows, Index /*first_row*/) { blocks += has_new_category(schema, rows) ? 1 : 0; });
    });
    cluster_.sum(std::span(&blocks, 1));
    return blocks > 0;
  }

  void finish_reading(const StoredModel& stored) {
    read_for_ = stored.spec;
    counts_ = stored.schema.find(Role::weight);
    if (counts_ && stored.schema.columns[*counts_].domain != Domain::count) counts_.reset();
    fingerprint_ = lgm::fingerprint(cluster_, all_, stored.schema.width());
    if (stored.spec.data.test.empty()) return;
    shards_.test = report_warnings(read_by_schema(RowSet::test, stored));
    test_fingerprint_ = lgm::fingerprint(cluster_, *shards_.test, stored.schema.width());
  }

  /// For a candidate of `select` that needs other columns than the one before it.
  void read_again(StoredModel& stored) {
    const std::uint64_t targets = fingerprint_of_target(cluster_, all_, stored.schema);
    all_ = report_warnings(read_new(stored));
    if (all_.blocks.rows != rows_ || fingerprint_of_target(cluster_, all_, stored.schema) != targets) {
      refuse(
          "{}: the candidates have missing values in different rows, so their risks cannot be compared.\n"
          "Use --missing impute, or remove those rows.",
          stored.spec.data.name());
    }
    finish_reading(stored);
  }

  /// A fold takes its share of a counted row's copies.
  [[nodiscard]] Split by_copies(const Split& part) const { return counts_ ? part.of_copies(*counts_) : part; }

  template <class Use>
  std::invoke_result_t<Use, const Shard&> with_part(const Shard& shard, const Split& part, Use use) {
    return part.has_all() ? use(shard) : use(part.of(cluster_, shard));
  }

  /// The sample on which a kernel's start is sought. If a GP learns theta, its rows are in a random order by now.
  Columns first_rows(const Model& model) {
    if (!model.latent().has_conditional_variance()) return {};
    const Shard& shard = shards_.for_prior ? *shards_.for_prior : shards_.training;
    if (as_glm(model) != nullptr)
      return sample_rows(cluster_, shard, model.schema().width(), gp_sample_rows(model.spec()));
    std::vector<Index> wanted(std::min(shard.blocks.rows, gp_sample_rows(model.spec())));
    std::iota(wanted.begin(), wanted.end(), 0);
    return collect_rows(cluster_, shard, model.schema().width(), wanted);
  }

  /// Only the root gets the result. `parameters` counts the observation's entries of an earlier run's theta.
  Setup set_up_gp_on_root(const StoredModel& stored, const Shard& from, const Observation& observation,
                          Index parameters) {
    const Spec& spec = stored.spec;
    const Columns sample =
        collect_rows(cluster_, from, stored.schema.width(), gp_rows_to_sample(spec, from.blocks.rows));
    if (!cluster_.is_root()) return {};
    const Ledger::Entry entry(cluster_.ledger(), Activity::step);
    const Index blocks = function_count(spec, stored.schema);
    require_memory(spec, blocks * count_inducing(spec, stored.schema, Rows(sample)), true, leg_.threads, blocks);
    Setup earlier{stored.structure, stored.point};
    if (spec.starts_warm()) earlier.start.theta = stored.point.theta.tail(stored.point.theta.size() - parameters);
    Setup setup = spec.starts_warm() ? adapt_gp(spec, stored.schema, Rows(sample), earlier)
                                     : set_up_gp(spec, stored.schema, Rows(sample), observation);
    for (const std::string& note : setup.notes) observer_.on_warning(note);
    return setup;
  }

  [[nodiscard]] OutputPath scratch_path() const { return leg_.file.value_or(OutputPath("lgm", {})); }

  Shard report_warnings(Loaded loaded) {
    if (cluster_.is_root()) {
      for (const std::string& warning : loaded.warnings) observer_.on_warning(warning);
    }
    return std::move(loaded.shard);
  }

  [[nodiscard]] Input input_for(RowSet rows, const Spec& spec) const {
    Input input{rows == RowSet::test ? spec.data.test : spec.data.files, spec.data.reading, spec.data.missing,
                leg_.memory};
    if (!spec.data.test.empty()) input.share_of_memory = rows == RowSet::test ? 0.25 : 0.75;
    if (rows == RowSet::test && !spec.data.test_datasets.empty()) input.reading.datasets = spec.data.test_datasets;
    if (rows != RowSet::test && table_) {
      input.table = table_.get();
      input.paths = names_of_tables(cluster_);
    }
    return input;
  }

  Loaded read_by_schema(RowSet rows, const StoredModel& stored) {
    Input input = input_for(rows, stored.spec);
    input.allows_unseen = rows == RowSet::test || stored.spec.model != ModelKind::glm;
    return load(cluster_, input, stored.schema, Use::scoring);
  }

  Loaded read_new(StoredModel& stored, const Schema* earlier = nullptr) {
    Spec& spec = stored.spec;
    Strings left_out;
    stored.schema = choose_columns(cluster_, spec, table_.get(), target_column(spec), left_out);
    if (earlier != nullptr) keep_columns_of(*earlier, stored.schema);
    spec.data.target = stored.schema.target().name;
    Loaded loaded =
        load_and_measure(cluster_, spec, input_for(RowSet::training, spec), has_real_target(spec), stored.schema);
    loaded.warnings.insert(loaded.warnings.begin(), left_out.begin(), left_out.end());
    measured_for_ = spec.likelihood.name;
    return loaded;
  }

  /// Measures the target again for a candidate with another likelihood. Only the schema changes, since a shard holds
  /// the target in its original units.
  void rescale_target(const Spec& spec, Schema& schema) {
    if (std::exchange(measured_for_, spec.likelihood.name) == spec.likelihood.name) return;
    Column& target = schema.columns[schema.find(Role::target).value()];
    Column fresh = target_column(spec);
    fresh.name = target.name;
    fresh.role = Role::target;
    fresh.levels = target.levels;
    fresh.unused_levels = target.unused_levels;
    fresh.expression = target.expression;
    target = fresh;
    Schema measured = schema;
    with_part(all_, spec.solver.certifiable ? Split::for_prior(spec.solver.seed) : Split(),
              [&](const Shard& shard) { measure_columns(cluster_, shard, spec, has_real_target(spec), measured); });
    target = measured.target();
  }

  /// Puts rows into the blocks and the order that the plan needs.
  Shard arrange_for_plan(Shard shard, const Model& model, bool shuffles) {
    const Spec& spec = model.spec();
    if (shuffles) {
      return shuffled(cluster_, std::move(shard), model.schema().width(), Random(spec.solver.seed, Purpose::shuffle),
                      scratch_path());
    }
    if (!spec.objective.block_rows) return shard;
    return with_blocks(cluster_, std::move(shard), *spec.objective.block_rows);
  }

  Cluster& cluster_;
  const LegSettings& leg_;
  Observer& observer_;
  std::unique_ptr<Source> table_;  ///< Null if the rows are in files.
  Spec read_for_;
  std::optional<StoredModel> earlier_;  ///< Set until a GLM's update is set up. Only the root's has the model.
  Shard all_;
  Shards shards_;
  Index rows_ = 0;
  std::optional<Index> counts_;  ///< The column of --weights.
  std::uint64_t fingerprint_ = 0;
  std::optional<std::uint64_t> test_fingerprint_;
  std::string measured_for_;  ///< The likelihood for which the schema's target was last measured.
};

}  // namespace

std::unique_ptr<TrainingData> open_table(Cluster& cluster, StoredModel& stored, bool is_new, const LegSettings& leg,
                                         Observer& observer) {
  return std::make_unique<TableData>(cluster, stored, is_new, leg, observer);
}

}  // namespace lgm
