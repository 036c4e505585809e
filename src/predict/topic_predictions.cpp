#include "predict/topic_predictions.hpp"

#include <fmt/format.h>

#include "core/threads.hpp"
#include "model/ctm/inference.hpp"

namespace lgm {
namespace {

/// One thread's workspace, which fits q to half of a document and scores the other half.
class Completer {
 public:
  Completer(const TopicModel& model, const Inference& inference) : model_(model), solver_(inference) {}

  /// The hidden tokens, and their Bayes, Gibbs and 2A losses.
  Eigen::Array4d operator()(const Corpus& corpus, Index local) {
    const Index document = corpus.shard.first_row() + local;
    halves_.split(corpus, local);
    const Gaussian q = solver_.solve(halves_.observed, model_.prior_mean_of(corpus.covariates, local), document);
    solver_.loss.set_words(halves_.hidden);
    const Risks risks = solver_.loss.risks(q, solver_.points(document));
    return {solver_.loss.tokens(), risks.bayes, risks.gibbs, risks.two_a};
  }

 private:
  const TopicModel& model_;
  Inference::Solver solver_;
  Halves halves_;
};

}  // namespace

TopicPredictor::TopicPredictor(const TopicModel& model, const Spec& spec)
    : model_(model),
      inference_(model, spec, topic_loss_of(spec.objective.kind)),
      many_points_(
          normal_points(std::max<Index>(1024, spec.solver.points.value_or(0)), model.logits(), spec.solver.seed)) {}

Strings TopicPredictor::names() const {
  Strings all{"tokens"};
  for (const char* moment : {"mean", "sd"}) {
    for (Index k = 0; k < model_.size(); ++k) all.push_back(fmt::format("topic{}_{}", k + 1, moment));
  }
  return all;
}

Matrix TopicPredictor::predict(const Corpus& corpus, Index first, Index count, int threads) const {
  Matrix out(count, 1 + 2 * model_.size());
  parallel_for(threads, count, [&](int /*thread*/) -> ItemTask {
    return [&, solver = std::make_shared<Inference::Solver>(inference_)](Index i) {
      // Every document uses the same points, so that its result does not depend on its place in the file.
      Matrix theta;
      proportions_at(solver->solve(corpus.words(first + i), model_.prior_mean_of(corpus.covariates, first + i), 0),
                     many_points_, theta);
      const Eigen::RowVectorXd mean = theta.colwise().mean();
      out.row(i) << solver->loss.tokens(), mean, (theta.rowwise() - mean).cwiseAbs2().colwise().mean().cwiseSqrt();
    };
  });
  return out;
}

Risks completion_risks(Cluster& cluster, const TopicModel& model, const Spec& spec, TopicLoss loss,
                       const Corpus& corpus, int threads) {
  const Inference inference(model, spec, loss);
  const auto make_task = [&]() -> BlockTask {
    return [&, complete = std::make_shared<Completer>(model, inference)](const Rows& rows, Sums sums) {
      Eigen::Array4d block = Eigen::Array4d::Zero();
      for (Index i = 0; i < rows.count(); ++i) block += (*complete)(corpus, rows.first() + i);
      add_each(sums, entries(block));
    };
  };
  const std::vector<double> totals =
      sum_over(cluster, corpus.shard, corpus.shard.own_blocks(), threads, {4, make_task, true}).values;
  const auto risk = [&](double total) { return std::isnan(total) ? kInfinity : total / totals[0]; };
  return {risk(totals[1]), risk(totals[2]), risk(totals[3])};
}

BinnedLosses binned_completion(Cluster& cluster, const TopicModel& model, const Spec& spec, const Corpus& corpus,
                               int threads) {
  const Inference inference(model, spec, topic_loss_of(spec.objective.kind));
  return BinnedLosses::over(cluster, corpus.shard, threads, [&]() -> BlockTask {
    return [&, complete = std::make_shared<Completer>(model, inference)](const Rows& rows, Sums sums) {
      for (Index i = 0; i < rows.count(); ++i) {
        const Eigen::Array4d hidden = (*complete)(corpus, rows.first() + i);
        BinnedLosses::add(sums, rows.global_number(i), hidden[1], hidden[0]);
      }
    };
  });
}

TokenCounts count_tokens(Cluster& cluster, const TopicModel& model, const Corpus& corpus) {
  std::array<std::uint64_t, 3> counts{};
  Halves halves;
  for (Index local = 0; local < corpus.shard.local_rows(); ++local) {
    halves.split(corpus, local);
    for (const auto& [word, count] : halves.hidden) counts[model.knows(word) ? 0 : 2] += count;
    for (const auto& [word, count] : halves.observed) counts[model.knows(word) ? 1 : 2] += count;
  }
  cluster.sum(counts);
  return {static_cast<Index>(counts[0]), static_cast<Index>(counts[1]),
          static_cast<Index>(counts[2]) + corpus.unlisted_tokens};
}

}  // namespace lgm
