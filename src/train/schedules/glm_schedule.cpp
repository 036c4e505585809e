#include "train/schedules/glm_schedule.hpp"

#include "core/error.hpp"
#include "model/terms/inducing_basis.hpp"
#include "predict/scores.hpp"
#include "profile/whole_posterior.hpp"
#include "store/glm_run.hpp"
#include "train/data/row_sets.hpp"
#include "train/schedules/gp_search.hpp"
#include "train/schedules/plan.hpp"

namespace lgm {

struct ProfileRequest {
  enum class Task { start, step, report, evaluate, gather, gather_to_evaluate, entries, moments };

  Task task = Task::start;
  Query query = {};
  // The mean and the candidate thetas of Task::start, or the mean and the one theta of Task::evaluate.
  Vector mean = {};
  std::vector<Vector> thetas = {};
  NewtonMemory memory = {};
  Record precision = {};  ///< That of Task::evaluate.
  // What Task::entries gathers.
  Index array = 0;
  Part entries = {};

  static void fields(auto& self, auto visit) {
    visit("task", self.task);
    visit("query", self.query);
    visit("mean", self.mean);
    visit("thetas", self.thetas);
    visit("memory", self.memory);
    visit("precision", self.precision);
    visit("array", self.array);
    visit("entries", self.entries);
  }
};

struct GlmSchedule::Answer {
  NewtonMemory memory;
  Progress progress = Progress::moving;
  Evaluation evaluation = {};
  Point point = {};
  FitMoments moments = {};
};

namespace {

using Task = ProfileRequest::Task;

bool is_of_profile(const State& state) { return state.point.size() == 0; }

}  // namespace

GlmSchedule::Fit::Fit(Cluster& cluster, const Model& model, const Vector& theta, const ProfileData& data)
    : profile(cluster, model, variational_problem(model.spec()), theta, data), optimizer(profile, theta) {}

GlmSchedule::GlmSchedule(DistributedObjective& objective, const Model& model, const StoredModel& stored, Columns sample,
                         Cluster& cluster, ProfileData data, Observer& observer)
    : LatentSchedule(objective, model, stored, std::move(sample), cluster.stop()),
      glm_(*as_glm(model)),
      cluster_(cluster),
      data_(std::move(data)),
      observer_(observer) {
  const std::vector<PlacedTerm>& terms = glm_.predictor().terms();
  const bool has_two_groupings = terms.size() > 2 && terms.back().is_grouping() &&
                                 terms[terms.size() - 2].is_grouping() && !glm_.predictor().has_implicit_prior();
  if (model.spec().glm.posterior == PosteriorForm::solves && !has_two_groupings)
    refuse_option("posterior", "solves needs the two largest terms to be grouping factors, as in (1 | g) + (1 | h).");
  if (structure_.has("unfinished")) stopped_ = structure_.group("unfinished");
  if (structure_.has("precision"))
    stopped_.set_group("precision", structure_.group("precision")).set_vector("mean", stored.point.mean);
  for (const char* name : {"unfinished", "precision"}) structure_.erase(name);
  objective.serve_task = [this](std::string_view bytes) {
    const auto request = unpack<ProfileRequest>(bytes);
    if (request.task == Task::entries) {
      std::ignore = fit_->listed.value().gather(request.array, request.entries);
    } else {
      perform(request);
    }
  };
}

std::vector<Vector> GlmSchedule::starting_thetas(const Vector& theta) const {
  // The search takes the other terms for noise, and its inputs resolve more than a few inducing ones can.
  const double least_noise = std::log(0.05 * variance_of_z(model_.spec(), model_.schema()));
  const bool is_real = likelihood_of(model_.spec()).support == Support::real;
  std::vector<Vector> all{theta};
  for (const PlacedTerm& term : glm_.predictor().terms()) {
    if (!term.gp || term.function > 0 || model_.spec().starts_warm() || model_.spec().is_categorical()) continue;
    const GpSearch search(model_,
                          {term.gp->kernel(),
                           term.gp->inputs_of(Rows(sample_)),
                           model_.observation_size() + term.theta.first,
                           {},
                           InducingBasis::kRelativeJitter,
                           false},
                          Rows(sample_), theta, 1, stop_);
    Vector found = is_real ? search.best_optimum() : search.shorter_start().value_or(theta);
    if (is_real && found[0] != theta[0]) found[0] = std::max(found[0], least_noise);
    if (found != theta) all.push_back(std::move(found));
  }
  return all;
}

State GlmSchedule::start(const Stage& stage, const State& before) {
  if (stage.method == Method::newton) {
    ask({Task::start, {}, glm_.deviations(model_.latent_point(before.point)), starting_thetas(before.point.theta)}, {});
    return {fit_->optimizer.figures(),
            to_record(NewtonMemory{.refinements = fit_->optimizer.present().value().point.refinements})};
  }
  if (!is_of_profile(before)) return OptimizerSchedule::start(stage, before);
  structure_.set_group("moments", to_record<ThetaUncertainty>(ask({Task::moments}, before).moments));
  const Answer whole = ask({Task::gather}, before);
  Point point =
      glm_.densified(model_.latent_point(whole.point), SparseQ::load(SparseQ::held(listed_precision())), stage.form);
  point.theta = whole.point.theta;
  return OptimizerSchedule::start(stage, {{std::move(point)}});
}

Progress GlmSchedule::step(const Stage& stage, State& state) {
  if (stage.method != Method::newton) return OptimizerSchedule::step(stage, state);
  const Answer answer = ask({Task::step}, state);
  state = {fit_->optimizer.figures(), to_record(answer.memory)};
  return answer.progress;
}

ObjectiveFunction& GlmSchedule::function_at(const State& state) {
  evaluated_ = &state;
  if (is_of_profile(state)) return *this;
  return objective_;
}

Evaluation GlmSchedule::evaluate(const Query& query, const Point& /*point*/) {
  Point whole = ask({Task::gather_to_evaluate}, *evaluated_).point;
  Record precision = listed_precision();
  precision.erase("curvature");
  return ask({Task::evaluate, query, std::move(whole.mean), {whole.theta}, {}, SparseQ::held(std::move(precision))},
             *evaluated_)
      .evaluation;
}

void GlmSchedule::conclude(const State& state) {
  if (is_of_profile(state)) ask({Task::report}, state);
}

/// A sparse run has given its training rows to the Profile, so it scores only test rows.
Record GlmSchedule::assess(const State& state) {
  return glm_.is_sparse() && model_.spec().data.test.empty() ? Record() : LatentSchedule::assess(state);
}

double GlmSchedule::evidence(const State& state) const {
  return LatentSchedule::evidence(state) + (is_of_profile(state) ? ThetaPrior(model_).penalty(state.point.theta) : 0);
}

FitMoments GlmSchedule::moments_in_time(const State& state) {
  try {
    return ask({Task::moments}, state).moments;
  } catch (const Interrupted& interruption) {
    cluster_.agree_on(interruption);
    return FitMoments::unknown(glm_.predictor());
  }
}

void GlmSchedule::publish(const State& state, StoredModel& stored) {
  const CovarianceForm form = model_.spec().objective.covariance;
  if (!is_of_profile(state)) {
    stored.structure = structure_;
    if (!glm_.is_sparse()) return static_cast<void>(stored.point = state.point.in_form(form));
    stored.structure.set_group("precision", SparseQ::spherical(glm_.size(), Glm::kStartingSd).save());
    stored.structure.set_group("moments", to_record(FitMoments::unknown(glm_.predictor())));
  } else if (!fit_ || !fit_->optimizer.present()) {
    // The stored q is still the latest, but it has lost the names of its dimensions in being read.
    Record& holder = glm_.is_sparse() ? stored.structure : stored.structure.open_group("unfinished");
    holder.set_group("precision", SparseQ::renamed(holder.group("precision")));
  } else {
    stored.structure = structure_;
    Point whole = ask({Task::gather}, state).point;
    if (glm_.is_sparse()) {
      stored.structure.set_group("precision", listed_precision());
      stored.structure.set_group(
          "moments", fit_->reported ? to_record(fit_->reported->moments) : to_record(moments_in_time(state)));
      stored.point = std::move(whole);
      return;
    }
    const Record precision = SparseQ::held(listed_precision());
    if (fit_->reported) {
      stored.structure.set_group("moments", to_record<ThetaUncertainty>(fit_->reported->moments));
    } else {
      stored.structure.open_group("unfinished").set_vector("mean", whole.mean).set_group("precision", precision);
    }
    stored.point = glm_.densified(model_.latent_point(whole), SparseQ::load(precision), form);
    stored.point.theta = whole.theta;
  }
}

Record GlmSchedule::describe(const Run& run) { return describe_glm(run.model, model_, !run.has_ended()); }

void GlmSchedule::release(StoredModel& stored, bool is_used) {
  if (!stored.structure.has("precision")) return;
  Record& precision = stored.structure.open_group("precision");
  precision.erase("curvature");
  precision = is_used ? SparseQ::held(precision) : SparseQ::outline(precision);
}

Record GlmSchedule::listed_precision() {
  return fit_->listed.value().save([this](Index array, Part wanted) {
    objective_.announce_task(
        [&] { return pack(ProfileRequest{.task = Task::entries, .array = array, .entries = wanted}); });
    return fit_->listed.value().gather(array, wanted);
  });
}

GlmSchedule::Answer GlmSchedule::ask(ProfileRequest request, const State& state) {
  if (request.task != Task::start) request.memory = from_record<NewtonMemory>(state.memory);
  objective_.announce_task([&] { return pack(request); });
  if (fit_) fit_->profile.passes = 0;
  Answer answer = perform(request);
  objective_.count(fit_->profile.passes * fit_->profile.rows.total_rows, fit_->profile.rows.stop_wanted);
  return answer;
}

void GlmSchedule::prepare(const ProfileRequest& request) {
  if (fit_ && (request.task == Task::start || fit_->optimizer.present())) return;

  if (!fit_) {
    fit_ = std::make_unique<Fit>(cluster_, model_, theta_, data_);
    if (cluster_.is_root() && !fit_->profile.precision.solved_starts().empty())
      observer_.on_note("the crossed groups are too many for a factor, so q is fitted by solves.");
  }
  if (const Profile& profile = fit_->profile; request.task != Task::start)
    fit_->optimizer.resume({theta_, own_part(profile.rows, stopped_.vector("mean").transpose()),
                            profile.knows_curvature() ? nullptr : own_curvature(profile, stopped_.group("precision"))},
                           request.memory);
  stopped_ = {};
}

GlmSchedule::Answer GlmSchedule::perform(const ProfileRequest& request) {
  std::optional<InterruptibleScope> scope;
  if (request.task != Task::gather)
    scope.emplace(stop_, request.task == Task::moments ? kPatienceInSummary : kPatienceInStep);
  prepare(request);
  auto& [profile, optimizer, reported, listed] = *fit_;
  if (request.task == Task::step) listed.reset();
  Answer answer{request.memory};
  if (request.task == Task::start) {
    optimizer.start(own_part(profile.rows, request.mean.transpose()), request.thetas);
  } else if (request.task == Task::step) {
    // The copy leaves the optimiser as it was, if the step is interrupted.
    Newton next = optimizer;
    answer.progress = next.step(answer.memory);
    cluster_.together([] {});
    optimizer.adopt(next);
  } else if (request.task == Task::report) {
    ReportedFit found = report_fit(profile, optimizer);
    cluster_.together([] {});
    reported = std::move(found);
  } else if (request.task == Task::moments) {
    answer.moments = gather_moments(profile, optimizer);
  } else if (request.task == Task::evaluate) {
    answer.evaluation = evaluate_whole(request);
  } else {
    const ProfilePoint& point = reported ? reported->point : optimizer.present().value().point;
    answer.point = {CovarianceForm::full, gather_vectors(profile.rows, point.mean).transpose(), Matrix(glm_.size(), 0),
                    point.theta};
    // A resume needs all of a curvature that no pass can make again.
    const bool factorizes = optimizer.present().value().nearly_factorizes && glm_.is_sparse() &&
                            profile.rows.shared > kMostSharedForOneFactor &&
                            (reported || profile.knows_curvature() || request.task == Task::gather_to_evaluate);
    listed.emplace(profile, point, factorizes);
  }
  cluster_.together([] {});  // The root learns here of an interruption after the task's last exchange.
  return answer;
}

/// Other rows pair weights in ways that no training row did, so each rank factorises the whole precision.
Evaluation GlmSchedule::evaluate_whole(const ProfileRequest& request) {
  const Query& query = request.query;
  Record structure = structure_;
  structure.set("is_sparse", Index{1}).set_group("precision", request.precision);
  structure.erase("moments");
  if (fit_->reported)
    structure.set_group("moments",
                        cluster_.from_root([&] { return to_record<ThetaUncertainty>(fit_->reported->moments); }));
  const Model whole(model_.spec(), model_.schema(), structure);
  const Point point{CovarianceForm::full, request.mean, Matrix(glm_.size(), 0), request.thetas[0]};
  const Pass pass = query.output == Output::scores ? begin_scoring(whole, point) : whole.begin({query, point});
  const Shards& shards = objective_.shards();
  const Shard& shard = query.rows == RowSet::test ? shards.test.value() : shards.training;
  const Selection selection = select_blocks(shard.blocks, query.rows, query.batch, model_.spec().solver.seed);
  return pass.finish(sum_over(cluster_, shard, selection.blocks, data_.threads, pass.summation).values);
}

}  // namespace lgm
