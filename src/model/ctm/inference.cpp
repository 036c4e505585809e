#include "model/ctm/inference.hpp"

#include "core/spec.hpp"

namespace lgm {

PointBank inference_points(const Spec& spec) {
  const Index topics = spec.ctm.topics.value();
  return {spec.solver.points.value_or(std::max<Index>(128, spec.has_compact_documents() ? 0 : 4 * topics)), topics - 1,
          spec.solver.seed};
}

Inference::Inference(const TopicModel& model, const Spec& spec, TopicLoss loss)
    : model_(model),
      fit_(model, loss, spec.eta()),
      tolerance_(inference_tolerance(spec)),
      bank_(inference_points(spec)) {
  if (spec.has_compact_documents()) compact_.emplace(model, compact_inference_points(spec), spec.solver.seed);
}

Inference::Solver::Solver(const Inference& shared) : loss(shared.model_), shared_(shared), full_(shared.fit_) {
  if (shared.compact_) compact_.emplace(*shared.compact_, full_);
}

Gaussian Inference::Solver::solve(Words words, Vector prior_mean, Index key) {
  full_.set_prior_mean(std::move(prior_mean));
  loss.set_words(words);
  if (!compact_) return full_.solve(loss, points(key), shared_.tolerance_);
  compact_->set_words(words, key);
  const CompactQ q = compact_->solve(shared_.tolerance_);
  return compact_->as_gaussian(q);
}

}  // namespace lgm
