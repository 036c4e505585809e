#include "risk/topic_predictions.hpp"

#include <fmt/format.h>

#include "core/threads.hpp"

namespace lgm {
namespace {

/// One thread's workspace, which fits q to half of a document and scores the other half.
class Completer {
 public:
  Completer(const TopicModel& model, const Spec& spec, TopicLoss loss, const PointBank& bank)
      : fit_(model, loss, spec.eta()), bank_(bank), tolerance_(inference_tolerance(spec)), document_(model) {}

  /// The hidden tokens, and their Bayes, Gibbs and 2A losses.
  Eigen::Array4d operator()(const Corpus& corpus, Index local) {
    const Matrix& points = bank_.of(corpus.shard.first_row() + local);
    halves_.split(corpus, local);
    document_.set_words(halves_.observed);
    const Gaussian q = fit_.solve(document_, points, tolerance_);
    document_.set_words(halves_.hidden);
    const Risks risks = document_.risks(q, points);
    return {document_.tokens(), risks.bayes, risks.gibbs, risks.two_a};
  }

 private:
  DocumentFit fit_;
  const PointBank& bank_;
  double tolerance_;
  DocumentLoss document_;
  Halves halves_;
};

}  // namespace

Predictions predict_topics(const TopicModel& model, const Spec& spec, const Corpus& corpus, int threads) {
  const Index topics = model.size();
  Predictions out{{"tokens"}, Matrix(corpus.shard.local_rows(), 1 + 2 * topics)};
  for (const char* moment : {"mean", "sd"}) {
    for (Index k = 0; k < topics; ++k) out.names.push_back(fmt::format("topic{}_{}", k + 1, moment));
  }
  const DocumentFit fit(model, topic_loss_of(spec.objective.kind), spec.eta());
  const PointBank bank = inference_points(spec);
  const Matrix many_points =
      normal_points(std::max<Index>(1024, spec.solver.points.value_or(0)), model.logits(), spec.solver.seed);
  parallel_for(threads, out.values.rows(), [&](int /*thread*/) -> ItemTask {
    return [&, document = std::make_shared<DocumentLoss>(model)](Index local) {
      document->set_words(corpus.words(local));
      // Every document uses the same set of points, so that a document's result does not depend on its place in the
      // file.
      Matrix theta;
      proportions_at(fit.solve(*document, bank.of(0), inference_tolerance(spec)), many_points, theta);
      const Eigen::RowVectorXd mean = theta.colwise().mean();
      out.values.row(local) << document->tokens(), mean,
          (theta.rowwise() - mean).cwiseAbs2().colwise().mean().cwiseSqrt();
    };
  });
  return out;
}

Risks completion_risks(Cluster& cluster, const TopicModel& model, const Spec& spec, TopicLoss loss,
                       const Corpus& corpus, int threads) {
  const PointBank bank = inference_points(spec);
  const auto make_task = [&]() -> BlockTask {
    return [&, complete = std::make_shared<Completer>(model, spec, loss, bank)](const Rows& rows, Sums sums) {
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
  const PointBank bank = inference_points(spec);
  const TopicLoss loss = topic_loss_of(spec.objective.kind);
  return BinnedLosses::over(cluster, corpus.shard, threads, [&]() -> BlockTask {
    return [&, complete = std::make_shared<Completer>(model, spec, loss, bank)](const Rows& rows, Sums sums) {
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
  return {static_cast<Index>(counts[0]), static_cast<Index>(counts[1]), static_cast<Index>(counts[2])};
}

}  // namespace lgm
