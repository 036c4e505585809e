// The ranks hold parts of a sparse q, so they all take each step together, and the root's request only names the task.
// The State has just the figures and the optimiser's memory. A resume finds q in the stored model.
#include "train/sparse_schedule.hpp"

#include "risk/scores.hpp"
#include "sparse/whole_posterior.hpp"
#include "store/additive_run.hpp"
#include "train/plan.hpp"
#include "train/trainer.hpp"

namespace lgm {
namespace {

struct SparseRequest {
  enum class Task { start, step, test_risks, publish, test_scores };
  Task task = Task::start;
  SparseNewtonMemory memory;
  double tolerance = 0;

  static void fields(auto& self, auto visit) {
    visit("task", self.task);
    visit("memory", self.memory);
    visit("tolerance", self.tolerance);
  }
};

class SparseSchedule final : public Schedule, public Coordinator {
 public:
  SparseSchedule(Cluster& cluster, const StoredModel& stored, const Model& model, Shard training, const Shard* test,
                 const std::optional<SparseQ>& stopped, int threads)
      : Coordinator(cluster, training.blocks.rows),
        model_(model),
        structure_(stored.structure),
        test_(test),
        threads_(threads),
        is_resumed_(stopped.has_value()),
        objective_(cluster, model, stored.point.theta, std::move(training), threads,
                   stopped ? std::optional(stopped->factor_starts) : std::nullopt),
        optimizer_(objective_, own_part(objective_, stored.point, stopped ? &*stopped : nullptr)) {
    structure_.erase("precision");
    structure_.erase("moments");
  }

  [[nodiscard]] bool is_factorized() const { return !objective_.precision.factor_starts().empty(); }

  [[nodiscard]] std::vector<Stage> make_plan() const override {
    return {{.name = name_of(model_.spec().objective.kind),
             .method = Method::sparse_newton,
             .problem = final_problem(model_.spec())}};
  }

  State start(const Stage& /*stage*/, const State& /*before*/) override {
    ask({SparseRequest::Task::start});
    return {optimizer_.figures(), to_record(SparseNewtonMemory())};
  }

  Progress step(const Stage& stage, State& state) override {
    const Answer answer =
        ask({SparseRequest::Task::step, from_record<SparseNewtonMemory>(state.memory), stage.problem.tolerance});
    state = {optimizer_.figures(), to_record(answer.memory)};
    return answer.progress;
  }

  Risks test_risks(const State& /*state*/) override { return ask({SparseRequest::Task::test_risks}).on_test.risks; }

  /// Scoring needs a Shard, and the training rows are held as ChunkedRows, so it scores only test rows.
  Record assess(const State& /*state*/) override {
    if (test_ == nullptr) return {};
    return fit_record(scores_of(model_, ask({SparseRequest::Task::test_scores}).on_test), true);
  }

  void publish(const State& /*state*/, StoredModel& stored) override {
    if (is_resumed_ && !optimizer_.present()) {
      // The stored q is still the latest, but it has lost the names of its dimensions in being read.
      stored.structure.set_group("precision", SparseQ::load(stored.structure.group("precision")).save());
      return;
    }
    stored.structure = {};
    Answer answer = ask({SparseRequest::Task::publish});
    stored.structure = std::move(answer.structure);
    stored.point = std::move(answer.point);
  }

  Record describe(const Run& run) override { return describe_additive_model(run.model, model_, !run.has_ended()); }

  [[nodiscard]] double evidence(const State& state) const override {
    return -state.objective() -
           state.at.rows * model_.observation({.theta = optimizer_.point().theta}).warp().log_scale();
  }

 private:
  struct Answer {
    SparseNewtonMemory memory;
    Progress progress = Progress::moving;
    Evaluation on_test;
    Record structure;
    Point point;
  };

  Answer ask(const SparseRequest& request) {
    announce([&] { return pack(request); });
    objective_.passes = 0;
    Answer answer = perform(request);
    count(objective_.passes * objective_.rows.total_rows, objective_.rows.stop_wanted);
    return answer;
  }

  void serve(std::string_view request) override { perform(unpack<SparseRequest>(request)); }

  Answer perform(const SparseRequest& request) {
    using Task = SparseRequest::Task;
    objective_.rows.is_interruptible = request.task != Task::publish;
    Answer answer{request.memory};
    if (request.task == Task::start) optimizer_.start();
    if (request.task == Task::start) return answer;
    if (request.task != Task::publish && !optimizer_.present()) optimizer_.resume();
    if (request.task == Task::step) answer.progress = optimizer_.step(answer.memory, request.tolerance);
    if (request.task == Task::step) return answer;

    const SparsePoint& point = optimizer_.point();
    answer.point = {CovarianceForm::full, gather_mean(objective_, point), Matrix(model_.latent().size(), 0),
                    point.theta};
    answer.structure = structure_;
    answer.structure.set_group("precision", gather_precision(objective_, point).save());
    if (request.task == Task::publish)
      answer.structure.set_group("moments", to_record(gather_moments(objective_, optimizer_)));
    if (request.task != Task::publish) answer.on_test = on_test_rows(answer, request.task == Task::test_scores);
    return answer;
  }

  /// Test rows pair weights in ways that no training row did, so each rank factorises the whole precision.
  Evaluation on_test_rows(const Answer& gathered, bool with_scores) {
    const Model whole(model_.spec(), model_.schema(), cluster_.from_root([&] { return gathered.structure; }));
    const Point point = cluster_.from_root([&] { return gathered.point; });
    Pass pass = with_scores ? begin_scoring(whole, point) : whole.begin({{.output = Output::risks}, point});
    pass.summation.is_interruptible = true;
    return pass.finish(sum_over(cluster_, *test_, test_->own_blocks(), threads_, pass.summation).values);
  }

  const Model& model_;
  Record structure_;
  const Shard* test_;
  int threads_;
  bool is_resumed_;
  SparseObjective objective_;
  SparseNewton optimizer_;
};

}  // namespace

Status fit_sparse(Cluster& cluster, Run& run, const Model& model, Shard training, const Shard* test, bool is_new,
                  int threads, Checkpoints& checkpoints, Observer& observer) {
  if (training.is_streamed()) {
    refuse(
        "{}: a sparse posterior needs its rows in memory, and these do not fit.\n"
        "Use more ranks or more memory. A dense posterior, --posterior dense, can stream them.",
        model.spec().data.name());
  }
  std::optional<SparseQ> stopped;
  if (!is_new) stopped = SparseQ::load(run.model.structure.group("precision"));
  SparseSchedule schedule(cluster, run.model, model, std::move(training), test, stopped, threads);
  stopped.reset();
  if (cluster.is_root()) observer.on_start(run, false);
  if (cluster.is_root() && schedule.is_factorized())
    observer.on_note("q is factorized between the largest crossed groups: its mean is exact, and its sds are close.");
  return run_training_loop(cluster, run, schedule, schedule, checkpoints, observer);
}

}  // namespace lgm
