#pragma once

#include "model/terms/glm.hpp"
#include "profile/stored_precision.hpp"
#include "profile/uncertainty.hpp"
#include "train/leg.hpp"
#include "train/schedules/optimizer_schedule.hpp"

namespace lgm {

struct ProfileRequest;

/// The schedule of a GLM. Its stage of Newton's method learns theta with the best Gaussian q, which is usually
/// the whole run. Otherwise that q becomes the dense start of the stages that follow.
///
/// The ranks hold parts of a Profile's q, so they all take each of those steps together, and the root's request only
/// names the task. Their State has just theta, the figures and the optimiser's memory. A resume finds q in the model.
class GlmSchedule final : public LatentSchedule, private ObjectiveFunction {
 public:
  GlmSchedule(DistributedObjective& objective, const Model& model, const StoredModel& stored, Columns sample,
              Cluster& cluster, ProfileData data, Observer& observer);

  State start(const Stage& stage, const State& before) override;
  Progress step(const Stage& stage, State& state) override;
  void conclude(const State& state) override;
  Record assess(const State& state) override;
  [[nodiscard]] double evidence(const State& state) const override;
  void publish(const State& state, StoredModel& stored) override;
  Record describe(const Run& run) override;
  void release(StoredModel& stored, bool is_used) override;

 private:
  struct Answer;
  /// This rank's part of the fit. Arranging the rows and ordering the factor take long, so the first task does that.
  struct Fit {
    Fit(Cluster& cluster, const Model& model, const Vector& theta, const ProfileData& data);
    Profile profile;
    Newton optimizer;
    std::optional<ReportedFit> reported;    ///< Once the last stage has ended.
    std::optional<ListedPrecision> listed;  ///< From a gather until the next step.
  };

  ObjectiveFunction& function_at(const State& state) override;
  /// Evaluates the Profile's present q, on any rows but without a gradient.
  Evaluation evaluate(const Query& query, const Point& point) override;
  /// The start's theta, and those that a search proposes for the kernels.
  [[nodiscard]] std::vector<Vector> starting_thetas(const Vector& theta) const;
  /// The moments need the factor of the present point, and a stop may leave no time to restore that.
  FitMoments moments_in_time(const State& state);

  /// The Record of the precision that the latest gather listed, whose Slabs ask the ranks for their entries.
  Record listed_precision();

  Answer ask(ProfileRequest request, const State& state);
  Answer perform(const ProfileRequest& request);
  void prepare(const ProfileRequest& request);
  Evaluation evaluate_whole(const ProfileRequest& request);

  const Glm& glm_;
  Cluster& cluster_;
  ProfileData data_;
  Observer& observer_;
  /// The Profile's q as the run stopped, with its `mean` and `precision`. It is empty once that has been read.
  Record stopped_;
  std::unique_ptr<Fit> fit_;
  const State* evaluated_ = nullptr;  ///< That of the latest `function_at`.
};

}  // namespace lgm
