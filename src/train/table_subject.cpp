// The rows of a GLM or a GP.
#include "data/choose_columns.hpp"
#include "data/exchange.hpp"
#include "data/load.hpp"
#include "data/shuffle.hpp"
#include "data/standardize.hpp"
#include "train/planned_course.hpp"
#include "train/subject.hpp"
#include "train/trainer.hpp"

namespace lgm {
namespace {

/// `joint` is exact up to this many rows, and beyond it takes blocks of kJointBlockRows.
constexpr Index kExactJointRows = 2048;
constexpr Index kJointBlockRows = 512;

/// Fills in the defaults that depend on the number of rows.
void resolve_for_rows(Options& options, Index rows) {
  if (options.eta == 0) options.eta = options.objective == "surrogate" ? 1 / std::sqrt(static_cast<double>(rows)) : 1;
  if (options.objective == "joint" && options.model == "gp" && options.block_rows == 0) {
    options.block_rows = rows <= kExactJointRows ? rows : kJointBlockRows;
  }
}

bool has_real_target(const Options& options) { return likelihood_named(options.likelihood).support == Support::real; }

class TableSubject final : public Subject {
 public:
  TableSubject(Cluster& cluster, Fitted& fitted, bool is_new, const LegSettings& leg, Observer& observer)
      : cluster_(cluster), leg_(leg), observer_(observer) {
    Options& options = fitted.options;
    if (is_new && !options.init.empty()) {
      Fitted earlier = read_fitted(cluster, options.init).fitted;
      earlier.options = options;
      fitted = std::move(earlier);
    }
    all_ = is_new && options.init.empty() ? read_new(fitted) : read_by_schema(RowSet::training, fitted);
    fingerprint_ = lgm::fingerprint(cluster, all_, fitted.schema.width());
    rows_ = all_.blocks.rows;
    if (options.test.empty()) return;
    in_use_.test = read_by_schema(RowSet::test, fitted);
    test_fingerprint_ = lgm::fingerprint(cluster, *in_use_.test, fitted.schema.width());
  }

  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] std::uint64_t fingerprint() const override { return fingerprint_; }
  [[nodiscard]] std::optional<std::uint64_t> test_fingerprint(const Fitted& /*fitted*/) override {
    return test_fingerprint_;
  }

  void start(Fitted& fitted, const Split& part) override {
    Options& options = fitted.options;
    resolve_for_rows(options, part.count_before(rows_));
    if (options.follows_candidate && options.model == "glm" && !options.learn_prior_sd) {
      Vector theta = fitted.point.theta;
      theta[Observation::starting_parameters(options, fitted.schema).size()] = std::log(options.prior_sd);
      fitted.point = Model(options, fitted.schema, fitted.structure).moved(fitted.point, theta);
    }
    if (options.starts_warm()) return;
    suit_target(options, fitted.schema);
    const Columns sample = with_part(all_, part, [&](const Shard& of_part) {
      return with_part(of_part, options.certifiable ? Split::for_prior(options.seed) : Split(), [&](const Shard& from) {
        return collect_rows(cluster_, from, fitted.schema.width(), Model::rows_to_sample(options, from.blocks.rows));
      });
    });
    fitted = Fitted::unpack(cluster_.from_root([&] {
      const Ledger::Entry entry(cluster_.ledger(), Activity::step);
      require_memory(options, Model::count_weights(options, fitted.schema, Rows(sample)),
                     options.model == "gp" || options.covariance == "full", leg_.threads);
      Setup setup = Model::set_up(options, fitted.schema, Rows(sample));
      for (const std::string& note : setup.notes) observer_.on_warning(note);
      return Fitted{options, fitted.schema, std::move(setup.structure), std::move(setup.start)}.pack();
    }));
  }

  Status fit(Run& run, const Fit& what, Checkpoints& checkpoints, Observer& observer) override {
    const Options& options = run.fitted.options;
    const Vector theta = run.fitted.point.theta;
    if (what.is_new) run.state.point = run.fitted.point;
    keep_test_data(cluster_, run, test_fingerprint_);
    std::optional<Model> model;
    cluster_.together([&] {
      model.emplace(options, run.fitted.schema, run.fitted.structure);
      if (cluster_.is_root())
        require_memory(options, model->latent().size(),
                       model->latent().has_full_curvature(family_named(options.covariance)), leg_.threads);
    });
    Shard shard = what.is_last ? std::exchange(all_, {}) : what.part.of(cluster_, all_);
    const bool is_streamed = shard.is_streamed();
    if (options.certifiable) {
      const Split split = Split::for_prior(options.seed);
      in_use_.for_prior = arranged(split.of(cluster_, shard), *model, needs_shuffle(*model, theta));
      shard = split.others().of(cluster_, shard);
    }
    in_use_.training = arranged(std::move(shard), *model, !options.certifiable && needs_shuffle(*model, theta));

    bool tells_of_switch = cluster_.is_root();
    const auto begin = [&](const Request& request) {
      Pass pass = model->begin(request);
      if (request.query.allows_single && !pass.is_single && std::exchange(tells_of_switch, false))
        observer.on_note(
            "single precision would be too coarse here, so passes are in double for as long as that holds.");
      return pass;
    };
    Passes passes(cluster_, begin, options.seed, in_use_, leg_, [&](const Vector& at) { return model->derived(at); });
    LatentCourse course(*model, theta, passes);
    if (cluster_.is_root()) observer.on_start(run, is_streamed);
    const Status status = run_leg(cluster_, run, passes, course, checkpoints, observer);
    in_use_ = {.test = std::move(in_use_.test)};
    return status;
  }

  BinnedLosses score(const Fitted& fitted, const Split& part, bool is_held_out) override {
    const Model model(fitted.options, fitted.schema, fitted.structure);
    const bool collapses = fitted.options.model == "gp" && fitted.options.objective != "elbo";
    const Loss loss{is_held_out ? Objective::direct : (collapses ? Objective::collapsed : Objective::elbo)};
    return with_part(all_, part, [&](const Shard& shard) {
      return binned_losses(cluster_, model, fitted.point, shard, loss, leg_.threads);
    });
  }

 private:
  template <class Use>
  std::invoke_result_t<Use, const Shard&> with_part(const Shard& shard, const Split& part, Use use) {
    return part.has_all() ? use(shard) : use(part.of(cluster_, shard));
  }

  Shard reported(Loaded loaded) {
    if (cluster_.is_root()) {
      for (const std::string& warning : loaded.warnings) observer_.on_warning(warning);
    }
    return std::move(loaded.shard);
  }

  [[nodiscard]] Input input_for(RowSet rows, const Options& options) const {
    Input input{rows == RowSet::test ? options.test : options.data, options.reading, options.missing, leg_.memory};
    if (!options.test.empty()) input.share_of_memory = rows == RowSet::test ? 0.25 : 0.75;
    if (rows == RowSet::test && !options.test_datasets.empty()) input.reading.datasets = options.test_datasets;
    if (rows != RowSet::test) input.table = leg_.table;
    return input;
  }

  Shard read_by_schema(RowSet rows, const Fitted& fitted) {
    Input input = input_for(rows, fitted.options);
    input.allows_unseen = rows == RowSet::test || fitted.options.model != "glm";
    return reported(load(cluster_, input, fitted.schema, Use::scoring));
  }

  Shard read_new(Fitted& fitted) {
    Options& options = fitted.options;
    Strings left_out;
    fitted.schema = choose_columns(cluster_, options, leg_.table, target_column(options), left_out);
    options.target = fitted.schema.target().name;
    Loaded loaded = load_and_measure(cluster_, options, input_for(RowSet::training, options), has_real_target(options),
                                     fitted.schema);
    loaded.warnings.insert(loaded.warnings.begin(), left_out.begin(), left_out.end());
    measured_for_ = options.likelihood;
    return reported(std::move(loaded));
  }

  /// A shard holds the target in its own units, so a candidate with another likelihood only needs another column.
  void suit_target(const Options& options, Schema& schema) {
    if (std::exchange(measured_for_, options.likelihood) == options.likelihood) return;
    Column& target = schema.columns[schema.find(Role::target).value()];
    Column fresh = target_column(options);
    fresh.name = target.name;
    fresh.role = Role::target;
    fresh.levels = target.levels;
    target = fresh;
    Schema measured = schema;
    with_part(all_, options.certifiable ? Split::for_prior(options.seed) : Split(), [&](const Shard& shard) {
      measure_columns(cluster_, shard, options, has_real_target(options), measured);
    });
    target = measured.target();
  }

  /// Puts rows into the blocks and the order that the plan needs.
  Shard arranged(Shard shard, const Model& model, bool shuffles) {
    const Options& options = model.options();
    if (shuffles) {
      return shuffled(cluster_, std::move(shard), model.schema().width(), Random(options.seed, Purpose::shuffle),
                      leg_.path);
    }
    if (options.block_rows == 0) return shard;
    return with_blocks(cluster_, std::move(shard), options.block_rows);
  }

  Cluster& cluster_;
  const LegSettings& leg_;
  Observer& observer_;
  Shard all_;
  PassRows in_use_;
  Index rows_ = 0;
  std::uint64_t fingerprint_ = 0;
  std::optional<std::uint64_t> test_fingerprint_;
  std::string measured_for_;  ///< The likelihood that the schema's target suits.
};

}  // namespace

std::unique_ptr<Subject> open_table(Cluster& cluster, Fitted& fitted, bool is_new, const LegSettings& leg,
                                    Observer& observer) {
  return std::make_unique<TableSubject>(cluster, fitted, is_new, leg, observer);
}

}  // namespace lgm
