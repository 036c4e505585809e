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
  enum class Task { start, step, test_risks, test_scores, gather, moments };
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
                 bool is_new, int threads, Observer& observer)
      : Coordinator(cluster, training.blocks.rows),
        model_(model),
        stored_(stored),
        structure_(stored.structure),
        training_(std::move(training)),
        test_(test),
        threads_(threads),
        has_stored_q_(!is_new && structure_.group("precision").has("curvature")),
        observer_(observer) {
    structure_.erase("precision");
    structure_.erase("moments");
  }

  [[nodiscard]] std::vector<Stage> make_plan() const override {
    return {{.name = name_of(model_.spec().objective.kind),
             .method = Method::sparse_newton,
             .problem = final_problem(model_.spec())}};
  }

  State start(const Stage& /*stage*/, const State& /*before*/) override {
    ask({SparseRequest::Task::start});
    return {fit_->optimizer.figures(), to_record(SparseNewtonMemory())};
  }

  Progress step(const Stage& stage, State& state) override {
    const Answer answer =
        ask({SparseRequest::Task::step, from_record<SparseNewtonMemory>(state.memory), stage.problem.tolerance});
    state = {fit_->optimizer.figures(), to_record(answer.memory)};
    return answer.progress;
  }

  Risks test_risks(const State& /*state*/) override { return ask({SparseRequest::Task::test_risks}).on_test.risks; }

  /// Scoring needs a Shard, and the training rows are held as ChunkedRows, so it scores only test rows.
  Record assess(const State& /*state*/) override {
    moments_ = ask({SparseRequest::Task::moments}).moments;  // A run does not end without them.
    if (test_ == nullptr) return {};
    return fit_record(scores_of(model_, ask({SparseRequest::Task::test_scores}).on_test), true);
  }

  void publish(const State& /*state*/, StoredModel& stored) override {
    if (fit_ && fit_->optimizer.present()) {
      stored.structure = {};
      Answer answer = ask({SparseRequest::Task::gather});
      stored.structure = std::move(answer.structure);
      stored.structure.set_group("moments", to_record(moments_ ? *moments_ : moments_in_time()));
      stored.point = std::move(answer.point);
    } else if (has_stored_q_) {
      // The stored q is still the latest, but it has lost the names of its dimensions in being read.
      stored.structure.set_group("precision", SparseQ::load(stored.structure.group("precision")).save());
    } else {
      stored.structure.set_group("precision", SparseQ::spherical(stored.point.size(), Additive::kStartingSd).save());
      stored.structure.set_group("moments", to_record(FitMoments::unknown(as_additive(model_)->predictor())));
    }
  }

  Record describe(const Run& run) override { return describe_additive_model(run.model, model_, !run.has_ended()); }

  [[nodiscard]] double evidence(const State& state) const override {
    return -state.objective() - state.at.rows * model_.observation({.theta = state.point.theta}).warp().log_scale();
  }

 private:
  struct Answer {
    SparseNewtonMemory memory;
    Progress progress = Progress::moving;
    Evaluation on_test;
    Record structure;
    Point point;
    FitMoments moments;
  };

  /// This rank's part of the fit. Arranging the rows and ordering the factor take long, so the first task does that.
  struct Fit {
    Fit(Cluster& cluster, const Model& model, const Point& point, Shard training, const std::optional<SparseQ>& stopped,
        int threads)
        : objective(cluster, model, point.theta, std::move(training), threads,
                    stopped ? std::optional(stopped->factor_starts) : std::nullopt),
          optimizer(objective, own_part(objective, point, stopped ? &*stopped : nullptr)) {}

    SparseObjective objective;
    SparseNewton optimizer;
  };

  void prepare() {
    std::optional<SparseQ> stopped;
    if (has_stored_q_) stopped = SparseQ::load(stored_.structure.group("precision"));
    fit_ = std::make_unique<Fit>(cluster_, model_, stored_.point, std::move(training_), stopped, threads_);
    if (cluster_.is_root() && !fit_->objective.precision.factor_starts().empty())
      observer_.on_note(
          "q is factorized between the largest crossed groups: its mean is exact, and its sds are close.");
  }

  /// The moments need the factor of the present point, and a stop may leave no time to restore that.
  FitMoments moments_in_time() {
    try {
      return ask({SparseRequest::Task::moments}).moments;
    } catch (const Interrupted& interruption) {
      cluster_.agree_on(interruption);
      return FitMoments::unknown(as_additive(model_)->predictor());
    }
  }

  Answer ask(const SparseRequest& request) {
    announce([&] { return pack(request); });
    if (fit_) fit_->objective.passes = 0;
    Answer answer = perform(request);
    count(fit_->objective.passes * fit_->objective.rows.total_rows, fit_->objective.rows.stop_wanted);
    return answer;
  }

  void serve(std::string_view request) override { perform(unpack<SparseRequest>(request)); }

  Answer perform(const SparseRequest& request) {
    using Task = SparseRequest::Task;
    std::optional<InterruptibleScope> scope;
    if (request.task != Task::gather)
      scope.emplace(cluster_.stop(), request.task == Task::moments ? kPatienceInSummary : kPatienceInStep);
    if (!fit_) prepare();
    auto& [objective, optimizer] = *fit_;
    if (request.task != Task::start && !optimizer.present()) optimizer.resume();
    Answer answer{request.memory};
    if (request.task == Task::start) {
      optimizer.start();
    } else if (request.task == Task::step) {
      answer.progress = optimizer.step(answer.memory, request.tolerance);
    } else if (request.task == Task::moments) {
      answer.moments = gather_moments(objective, optimizer);
    } else {
      const SparsePoint& point = optimizer.point();
      answer.point = {CovarianceForm::full, gather_mean(objective, point), Matrix(model_.latent().size(), 0),
                      point.theta};
      answer.structure = structure_;
      answer.structure.set_group("precision", gather_precision(objective, point).save());
      if (request.task != Task::gather) answer.on_test = on_test_rows(answer, request.task == Task::test_scores);
    }
    cluster_.together([] {});  // The root learns here of an interruption after the task's last exchange.
    return answer;
  }

  /// Test rows pair weights in ways that no training row did, so each rank factorises the whole precision.
  Evaluation on_test_rows(const Answer& gathered, bool with_scores) {
    const Model whole(model_.spec(), model_.schema(), cluster_.from_root([&] { return gathered.structure; }));
    const Point point = cluster_.from_root([&] { return gathered.point; });
    const Pass pass = with_scores ? begin_scoring(whole, point) : whole.begin({{.output = Output::risks}, point});

    return pass.finish(sum_over(cluster_, *test_, test_->own_blocks(), threads_, pass.summation).values);
  }

  const Model& model_;
  const StoredModel& stored_;
  Record structure_;
  Shard training_;  ///< The rows, until `fit_` takes them.
  const Shard* test_;
  int threads_;
  bool has_stored_q_;  ///< Whether `stored_` has the q of a run that had begun.
  Observer& observer_;
  std::unique_ptr<Fit> fit_;
  std::optional<FitMoments> moments_;  ///< Those of the final point.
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
  const std::vector<PlacedTerm>& terms = as_additive(model)->predictor().terms();
  const bool has_two_groupings =
      terms.size() > 2 && terms.back()->copies() > 1 && terms[terms.size() - 2]->copies() > 1;
  if (model.spec().glm.posterior == Posterior::factorized && !has_two_groupings)
    refuse_option("posterior",
                  "factorized needs the two largest terms to be grouping factors, as in (1 | g) + (1 | h).");
  SparseSchedule schedule(cluster, run.model, model, std::move(training), test, is_new, threads, observer);
  if (cluster.is_root()) observer.on_start(run, false);
  return run_training_loop(cluster, run, schedule, schedule, checkpoints, observer);
}

}  // namespace lgm
