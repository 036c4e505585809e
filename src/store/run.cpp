#include "store/run.hpp"

#include <fmt/ranges.h>

#include <numeric>
#include <sstream>

#include "core/error.hpp"
#include "core/plural.hpp"
#include "data/corpus/corpus.hpp"
#include "data/files.hpp"
#include "hdf5/library.hpp"
#include "hdf5/record_file.hpp"
#include "model/terms/glm.hpp"
#include "model/terms/summary.hpp"
#include "spec/fields.hpp"
#include "spec/posterior_notes.hpp"
#include "store/migrate.hpp"

namespace lgm {
namespace {

/// Raise this when an optimiser cannot go on from the state that it stored before.
constexpr Index kOptimizerVersion = 1;
// Only a topic model has this column.
constexpr const char* kTokenLossColumn = "loss_per_token";
constexpr const char* kCriticalPathColumn = "leg_critical_path";

/// Calls visit(name, value, is_whole) for each column of a table's row.
template <class Visit>
void each_column(Iteration& row, bool with_test, Visit visit) {
  visit("iteration", row.iteration, true);
  visit("stage", row.stage, true);
  visit("passes", row.passes, false);
  visit("seconds", row.seconds, false);
  visit("objective", row.objective, false);
  visit("loss", row.loss, false);
  visit("regularizer", row.regularizer, false);
  visit("validation_risk_bayes", row.validation_risk, false);
  visit(kTokenLossColumn, row.loss_per_token, false);
  if (!with_test) return;
  visit("test_risk_bayes", row.test.bayes, false);
  visit("test_risk_gibbs", row.test.gibbs, false);
  visit("test_risk_2a", row.test.two_a, false);
}

template <class Visit>
void each_column(Leg& row, bool /*with_test*/, Visit visit) {
  visit("leg_first_iteration", row.first_iteration, true);
  visit("leg_ranks", row.ranks, true);
  visit("leg_threads", row.threads, true);
  visit("leg_started", row.started, false);
  visit("leg_seconds", row.seconds, false);
  for (std::size_t k = 0; k < row.times.size(); ++k)
    visit(fmt::format("leg_{}", kActivityNames.at(k)), row.times.at(k), false);
  visit("leg_mean_compute", row.mean_compute, false);
  visit("leg_most_compute", row.most_compute, false);
  visit("leg_busiest_rank", row.busiest_rank, true);
  visit(kCriticalPathColumn, row.critical_path, false);
}

template <class Row>
Record save_table(std::vector<Row> rows, const std::string& dimension, bool with_test) {
  std::map<std::string, Array> columns;
  Row any;
  each_column(any, with_test, [&](const std::string& name, double /*value*/, bool is_whole) {
    columns[name] = {Vector(rows.size()), {dimension}, is_whole};
  });
  for (Index i = 0; i < std::ssize(rows); ++i) {
    each_column(rows[i], with_test,
                [&](const std::string& name, double value, bool /*is_whole*/) { columns[name].values(i, 0) = value; });
  }
  Record record;
  for (auto& [name, column] : columns) record.set(name, std::move(column));
  return record;
}

template <class Row>
std::vector<Row> load_table(const Record& record, const std::string& any_column, bool with_test) {
  std::vector<Row> rows(record.vector(any_column).size());
  for (Index i = 0; i < std::ssize(rows); ++i) {
    each_column(rows[i], with_test, [&](const std::string& name, double& value, bool /*is_whole*/) {
      if ((name == kTokenLossColumn || name == kCriticalPathColumn) && !record.has(name)) return;
      const auto column = record.vector(name);
      if (i >= column.size()) throw std::runtime_error(fmt::format("'{}' is too short", name));
      value = column[i];
    });
  }
  return rows;
}

/// Calls visit(name, member) for what an exact resume needs besides the plan and the stage.
void each_progress_field(auto& run, auto visit) {
  visit("stage_has_started", run.stage_has_started);
  visit("rows_evaluated", run.rows_evaluated);
  visit("unrecorded", run.unrecorded);
  visit("state", run.state);
}

Run load_run(const hdf5::FileOrImage& source, ReadFor purpose) {
  Strings entries;
  for (const char* name : SparseQ::kEntryArrays) entries.push_back(fmt::format("/q/precision/{}", name));
  Record file = purpose == ReadFor::resume ? hdf5::read_record(source, {"documents", "effects"}, entries)
                                           : hdf5::read_record(source, {"documents", "effects", "state", "plan"});
  migrate(file, hdf5::read_header(source).integer("format_version"));
  const Record& provenance = file.group("provenance");
  Run run;
  StoredModel& stored = run.model;
  stored.spec = spec_from_json(provenance.text("options"));
  run.checkpoint_every = provenance.text("checkpoint_every");
  if (file.has("selection")) run.comparison = Comparison::load(file.group("selection"));
  if (file.has("is_request")) return run;

  const Record& optimizer = file.group("optimizer");
  const Record& model = file.group("model");
  const bool is_ctm = reads_corpus(stored.spec);
  stored.structure = is_ctm ? model : model.group("structure");
  if (!is_ctm || stored.spec.has_formula()) stored.schema = Schema::load(file.group("schema"));
  if (!is_ctm || file.has("q")) {
    const Record& q = file.group("q");
    if (q.has("precision")) stored.structure.set_group("precision", q.group("precision"));
    if (q.has("precision") && stored.structure.has("moments")) {
      Record& moments = stored.structure.open_group("moments").set_vector("variances", q.vector("variance"));
      moments.set_matrix("spread", q.has("spread") ? q.matrix("spread") : Matrix());
    }
    stored.point = {stored.spec.objective.covariance, q.vector("mean"),
                    q.has("factor") ? q.matrix("factor") : Matrix(q.vector("mean").size(), 0),
                    is_ctm ? Vector() : model.vector("theta")};
    if (stored.point.cov_factor.cols() > 1) stored.point.form = CovarianceForm::full;
  }
  run.loss = file.number("loss");
  run.regularizer = file.number("regularizer");
  if (file.has("evidence_lower_bound")) run.evidence = file.number("evidence_lower_bound");
  if (file.has("fit")) run.fit = file.group("fit");
  run.rows = provenance.integer("rows");
  run.fingerprint = std::stoull(provenance.text("fingerprint"), nullptr, 16);
  if (provenance.has("test_fingerprint"))
    run.test_fingerprint = std::stoull(provenance.text("test_fingerprint"), nullptr, 16);
  run.model_files = ModelFiles::from_json(provenance.text("model_files"));
  if (provenance.has("blas_kernels")) run.blas_kernels = provenance.text("blas_kernels");
  run.trajectory = load_table<Iteration>(file.group("trajectory"), "iteration", !stored.spec.data.test.empty());
  run.legs = load_table<Leg>(provenance, "leg_ranks", false);
  run.status = static_cast<Status>(optimizer.integer("status"));
  run.reason = optimizer.text("reason");
  run.warning = optimizer.text("warning");
  run.input_warnings = lines_of(optimizer.text("input_warnings"));
  if (run.has_ended() || purpose != ReadFor::resume) return run;
  run.stage = optimizer.integer("stage");
  run.lacks_state = optimizer.integer("version") != kOptimizerVersion;
  if (run.lacks_state) {
    run.state.point = stored.point;
    return run;
  }
  load_field(optimizer, "plan", run.plan);
  each_progress_field(run, [&](const char* name, auto& member) { load_field(optimizer, name, member); });
  return run;
}

}  // namespace

void Run::add_input_warning(std::string message) {
  std::ranges::replace(message, '\n', ' ');
  if (!contains(input_warnings, message)) input_warnings.push_back(std::move(message));
}

Strings Run::warnings() const {
  Strings all = input_warnings;
  if (!reason.empty()) all.push_back(fmt::format("the run did not converge: {}.", reason));
  std::ranges::move(lines_of(warning), std::back_inserter(all));
  return all;
}

Strings Run::inputs() const {
  const Spec& spec = model.spec;
  Strings all = model_files.paths();
  if (all.empty()) all = spec.model_files();  // A run has their checksums only once it has begun.
  for (const Strings& more : {spec.data.files, spec.data.test, spec.ctm.metadata, spec.ctm.test_metadata})
    all.insert(all.end(), more.begin(), more.end());
  return all;
}

void Run::book_times(const std::vector<Times>& of_ranks, double critical_path) {
  Leg& leg = legs.back();
  leg.critical_path = critical_path;
  leg.times = of_ranks[0];
  leg.seconds = std::reduce(leg.times.begin(), leg.times.end());
  Vector compute(of_ranks.size());
  std::ranges::transform(of_ranks, compute.begin(),
                         [](const Times& times) { return times[static_cast<std::size_t>(Activity::compute)]; });
  Index busiest = 0;
  leg.mean_compute = compute.mean();
  leg.most_compute = compute.maxCoeff(&busiest);
  leg.busiest_rank = static_cast<double>(busiest);
}

Record StoredModel::save() const {
  Record record;
  record.set("spec", spec_to_json(spec)).set_group("schema", schema.save()).set_group("structure", structure);
  return record.set_group("point", to_record(point));
}

StoredModel StoredModel::load(const Record& record) {
  return {spec_from_json(record.text("spec")), Schema::load(record.group("schema")), record.group("structure"),
          from_record<Point>(record.group("point"))};
}

Record describe_q(const Point& point, const std::string& space) {
  Record record;
  record.set_label("space", space);
  record.set_vector("mean", point.mean, "weight");
  if (point.form == CovarianceForm::full) {
    const auto [rows, columns] = point.blocks() > 1 ? std::pair("inducing", "weight") : std::pair("weight", "weight2");
    record.set_matrix("covariance", point.covariance(), rows, columns);
    record.set_matrix("factor", point.cov_factor, rows, columns);
  } else {
    record.set_vector("variance", point.variances(), "weight");
    if (point.form == CovarianceForm::diagonal) record.set_vector("factor", point.cov_factor, "weight");
  }
  return record;
}

Record describe_hyperparameters(const StoredModel& stored, const Model& model) {
  const Point& point = stored.point;
  Record record = model.latent().describe(model.latent_point(point));
  Strings names;
  std::vector<double> values;
  for (const auto& [name, value] : model.hyperparameters(estimated_point(point, stored.structure))) {
    names.push_back(name);
    values.push_back(value);
  }
  record.set("hyperparameter", Labels{names, "hyperparameter"})
      .set_vector("hyperparameters", as_vector(values), "hyperparameter");
  return record.set_vector("theta", point.theta, "theta_entry");
}

Record describe_gp(const StoredModel& stored, const Model& model) {
  Record file;
  file.set_group("q", describe_q(stored.point, "whitened inducing values"));
  Record own = describe_hyperparameters(stored, model);
  own.set("warnings", fmt::to_string(fmt::join(model.warnings(stored.point), "\n")));
  file.set_group("model", own.set_group("structure", stored.structure));
  return file.set_group("schema", stored.schema.save());
}

namespace {

/// Adds what every run file has: its format and status, and what the user asked for.
void add_request(const Run& run, Status status, Record& file) {
  file.set_label("format", "lgm-run").set("format_version", kRunFormatVersion).set_label("status", name_of(status));
  if (run.comparison) file.set_group("selection", run.comparison->save());
  file.open_group("provenance")
      .set("options", spec_to_json(run.model.spec))
      .set_label("program_version", LGM_VERSION)
      .set("checkpoint_every", run.checkpoint_every);
}

}  // namespace

Record describe_request(const Run& run) {
  Record file;
  add_request(run, Status::stopped, file);
  file.open_group("optimizer");
  return file.set("is_request", Index{1}).set("warnings", std::string("the run was stopped before it had a model."));
}

Record describe_run(const Run& run, Record file) {
  const StoredModel& stored = run.model;
  file.set("objective", run.loss + run.regularizer).set("loss", run.loss).set("regularizer", run.regularizer);
  file.set("is_posterior", Index{has_posterior(stored.spec) ? 1 : 0});
  file.set("note", note_on_spread(stored.spec)).set("warnings", fmt::to_string(fmt::join(run.warnings(), "\n")));
  if (!std::isnan(run.evidence)) file.set("evidence_lower_bound", run.evidence);
  if (!run.fit.values().empty()) file.set_group("fit", run.fit);

  file.set_group("trajectory", save_table(run.trajectory, "iteration", !stored.spec.data.test.empty()));

  if (!reads_corpus(stored.spec)) file.open_group("trajectory").erase(kTokenLossColumn);
  Record provenance = save_table(run.legs, "leg", false);
  provenance.set("rows", run.rows).set("fingerprint", fmt::format("{:016x}", run.fingerprint));
  provenance.set("model_files", run.model_files.to_json());
  if (!run.blas_kernels.empty()) provenance.set("blas_kernels", run.blas_kernels);
  if (run.test_fingerprint) provenance.set("test_fingerprint", fmt::format("{:016x}", *run.test_fingerprint));
  file.set_group("provenance", std::move(provenance));
  add_request(run, run.overall_status(), file);

  Record& optimizer = file.open_group("optimizer");
  optimizer.set("version", kOptimizerVersion).set("status", static_cast<Index>(run.status)).set("reason", run.reason);
  optimizer.set("warning", run.warning).set("input_warnings", fmt::to_string(fmt::join(run.input_warnings, "\n")));
  if (!run.has_ended()) {
    optimizer.set("stage", run.stage).set_group("plan", to_record(run.plan));
    each_progress_field(run, [&](const char* name, const auto& member) { save_field(optimizer, name, member); });
  }
  return file;
}

Run read_run(const std::string& path, ReadFor purpose, std::string_view image) {
  if (image.empty()) require_file(path);
  std::optional<Run> run;
  try {
    if (hdf5::read_header({path, image}).integer("format_version") <= kRunFormatVersion)
      run = load_run({path, image}, purpose);
  } catch (const std::exception&) {
    explain_read_failure(path);
  }
  if (!run) refuse("{} was written by a newer lgm. This one reads format versions up to {}.", path, kRunFormatVersion);
  if (run->is_request() && purpose != ReadFor::resume)
    refuse("{0} was stopped before it had a model. To go on: lgm resume {0}", path);
  return std::move(*run);
}

void explain_read_failure(const std::string& path) {
  std::string cause;
  try {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const hdf5::SystemFailure& failure) {
    refuse("cannot read {}: {}.", path, failure.what());
  } catch (const std::exception& damage) {
    cause = damage.what();
  }
  const std::string previous = previous_of(path);
  std::size_t iterations = 0;
  try {
    iterations = load_run({previous}, ReadFor::resume).trajectory.size();
  } catch (const std::exception&) {
    refuse("{} is not a run file of lgm, or it is damaged: {}.", path, cause);
  }
  refuse(
      "{0} is damaged: {1}.\nThe checkpoint before it, after iteration {2}, is {3}.\nCopy that over {0}, and resume.",
      path, cause, iterations, previous);
}

void require_data_files(const Spec& spec, const std::string& path) {
  if (spec.data.files.empty())
    refuse("{} was trained on rows in memory. Name a file of the same rows with --data.", path);
}

void require_not_a_run(const std::string& path) {
  if (hdf5::is_run_file(path)) refuse("{} is a run file. Choose another --out.", path);
}

std::string warning_about(const Run& run, const std::string& path) {
  if (run.is_trial()) return path + " holds a trial of select, which has chosen nothing yet. Resume it.";
  if (run.trajectory.empty() || (run.status != Status::running && run.status != Status::stopped)) return "";
  return fmt::format(
      "{} holds the model after only {}, since its run {}.", path.empty() ? "the result" : path,
      count_of(std::ssize(run.trajectory), "iteration"),
      run.status == Status::running ? "is still going or was killed" : "was stopped before it converged");
}

}  // namespace lgm
