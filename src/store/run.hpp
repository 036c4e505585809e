#pragma once

#include "core/atomic_file.hpp"
#include "model/model.hpp"
#include "optimize/stage.hpp"
#include "store/comparison.hpp"
#include "store/model_files.hpp"

namespace lgm {

enum class Status { running, stopped, converged, max_iterations, stalled };
inline Strings names_of(Status) { return {"running", "stopped", "converged", "max-iterations", "stalled"}; }

/// One line of the trajectory.
struct Iteration {
  double iteration = 0;
  double stage = 0;
  double passes = 0;  ///< Rows evaluated so far, in multiples of the training rows.
  double seconds = 0;
  double objective = kNaN;
  double loss = kNaN;
  double regularizer = kNaN;
  Risks test;
  double validation_risk = kNaN;  ///< The Bayes risk on the validation rows, where the stage holds them out.
  double loss_per_token = kNaN;   ///< The log loss of a corpus's training tokens, at each document's mean proportions.
};

/// One stretch of a run, from a start or a resume to a stop.
struct Leg {
  double first_iteration = 0;
  double ranks = 0;
  double threads = 0;
  double started = 0;  ///< Unix time.
  double seconds = 0;
  Times times{};  ///< The root's seconds in each activity.
  // The mean and the maximum of the ranks' compute times, and the rank with the maximum.
  double mean_compute = 0;
  double most_compute = 0;
  double busiest_rank = 0;
  double critical_path = kNaN;  ///< In seconds. Older files lack it.
};

/// A model as plain data. `spec.model` says which kind it is, and a topic model has no schema.
struct StoredModel {
  Spec spec;
  Schema schema;
  Record structure;
  Point point;

  [[nodiscard]] Record save() const;
  static StoredModel load(const Record& record);
};

/// A run as its file holds it.
struct Run {
  /// What predictions use. At a time limit its q may have been refitted, and then differs from `state`.
  StoredModel model;
  double loss = kNaN;
  double regularizer = kNaN;
  double evidence = kNaN;  ///< The lower bound on the log evidence, where the objective gives one.

  Status status = Status::running;
  std::string reason;      ///< Why it did not converge.
  std::string warning;     ///< What limits the result, with one warning on each line.
  Strings input_warnings;  ///< Those of reading the data and of setting up the model.
  Record fit;              ///< How well a run that has ended predicts. It is the group /fit.
  Index rows = 0;
  std::uint64_t fingerprint = 0;
  std::optional<std::uint64_t> test_fingerprint;
  ModelFiles model_files;
  std::string checkpoint_every = "auto";
  std::string blas_kernels;  ///< The root's in the latest leg, as blas_kernels() names them.
  std::vector<Iteration> trajectory;
  std::vector<Leg> legs;

  std::vector<Stage> plan;  ///< Empty until the first leg has made it.
  Index stage = 0;
  bool lacks_state = false;  ///< Whether the file's optimiser state is of another version, and was left unread.
  bool stage_has_started = false;
  State state;
  // The next two record the progress of an interrupted iteration.
  Index rows_evaluated = 0;
  std::optional<Progress> unrecorded;  ///< Set if the step was taken, but its test risks are not computed yet.
  /// Set in a run of `select`. The other members then describe its current fit.
  std::optional<Comparison> comparison;

  /// Records the ranks' times in the last leg.
  void book_times(const std::vector<Times>& of_ranks, double critical_path);

  void add_warning(const std::string& line) { warning += (warning.empty() ? "" : "\n") + line; }
  void add_input_warning(std::string message);
  [[nodiscard]] Strings warnings() const;
  /// Whether it was stopped before it had a model, and so holds only its options.
  [[nodiscard]] bool is_request() const { return legs.empty(); }
  /// The files that it was made from, other than an earlier run.
  [[nodiscard]] Strings inputs() const;
  [[nodiscard]] bool has_ended() const { return status == Status::converged || status == Status::stalled; }
  [[nodiscard]] bool can_go_on() const {
    return !has_ended() && std::ssize(trajectory) < model.spec.solver.max_iterations;
  }
  [[nodiscard]] bool is_trial() const { return comparison && !comparison->is_decided(); }
  /// A trial that has ended does not end its comparison.
  [[nodiscard]] Status overall_status() const {
    return is_trial() && status != Status::stopped ? Status::running : status;
  }
};

Record describe_q(const Point& point, const std::string& space);
/// The group /model of a GLM or a GP, without its structure.
Record describe_hyperparameters(const StoredModel& stored, const Model& model);
/// For describe_run: the groups of a GP.
Record describe_gp(const StoredModel& stored, const Model& model);
/// The whole run file: it adds the run's progress to the model's own groups. docs/reference/run-file.md has the layout.
Record describe_run(const Run& run, Record file);

/// The file of a run that was stopped before it had a model.
Record describe_request(const Run& run);

/// Only a resume reads the plan and the optimiser's state. It leaves a sparse q's entries in the file, as Slabs.
enum class ReadFor { use, resume };
/// Refuses, by name and with the cause, a file that is not a whole run or cannot be read.
/// An `image` holds the file's bytes, which then need not be on a disk.
Run read_run(const std::string& path, ReadFor purpose = ReadFor::use, std::string_view image = {});
/// Call it in the handler of an exception from reading a run file. It reports damage only if the file's content caused
/// the failure, and then names the previous checkpoint if that is readable.
[[noreturn]] void explain_read_failure(const std::string& path);
/// Refuses the run at `path` if it was trained on rows in memory, and --data has not named files since.
void require_data_files(const Spec& spec, const std::string& path);
/// Refuses `path` if it is a run file, so that another kind of output cannot overwrite a run.
void require_not_a_run(const std::string& path);

/// Explains why the model of the run at `path` is unreliable. It is empty if the model is fit for use.
std::string warning_about(const Run& run, const std::string& path);

}  // namespace lgm
