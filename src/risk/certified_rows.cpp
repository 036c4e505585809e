#include "risk/certified_rows.hpp"

#include <mutex>

#include "loss/special.hpp"
#include "model/panel_sums.hpp"
#include "predict/row_losses.hpp"
#include "risk/pac_bayes.hpp"

namespace lgm {
namespace {

class CertifyingPass {
 public:
  CertifyingPass(const Model& model, const Point& point, const Split& certified, const std::vector<Loss>& losses)
      : observation_(model.observation(point)),
        certified_(certified),
        losses_(losses),
        of_q_(begin_forecasts(model, point)),
        // Under the prior a row's mean is b and its variance |a|^2.
        of_prior_(begin_forecasts(model, point.blocks() > 1
                                             ? point
                                             : Point{CovarianceForm::diagonal, Vector::Zero(point.size()),
                                                     Vector::Ones(point.size()), point.theta})),
        loss_sums_(layout_.add(true, std::ssize(losses))),
        error_(layout_.add(true, 1)),
        margins_(layout_.add(model.schema().target().domain == Domain::label, MarginLosses::kCount)) {}

  Summation summation() {
    return {layout_.size(), [this]() -> BlockTask {
              return [this, q = std::shared_ptr(of_q_->make_panel()), prior = std::shared_ptr(of_prior_->make_panel())](
                         const Rows& rows, Sums sums) { add_block(rows, *q, *prior, sums); };
            }};
  }

  /// Collective.
  CertifiedRows finish(Cluster& cluster, ConstSpan totals, double count) {
    cluster.maximum(largest_);
    const ConstSpan margins = margins_.of(totals);
    CertifiedRows found{
        count, {}, largest_[0], largest_[1], totals[error_.first] / count, {margins.begin(), margins.end()}};
    for (const double total : loss_sums_.of(totals)) found.mean_losses.push_back(total / count);
    return found;
  }

 private:
  void add_block(const Rows& rows, Panel& q, Panel& prior, Sums sums) {
    Marginals stored;
    Marginals unfitted;
    q.forward(rows, stored);
    if (!observation_.has_several_functions()) prior.forward(rows, unfitted);
    std::vector<Index> counted;
    for (Index i = 0; i < rows.count(); ++i) {
      if (certified_.has(rows.global_number(i))) counted.push_back(i);
    }
    if (counted.empty()) return;
    std::vector<double> block(layout_.size());
    Vector by_row;
    for (Index k = 0; k < loss_sums_.size; ++k) {
      losses_by_row(observation_, rows, stored, losses_[k], by_row);
      block[loss_sums_.first + k] = by_row(counted).sum();
    }
    for (const Index i : margins_ ? counted : std::vector<Index>()) {
      const double signed_mean =
          (2 * observation_.target(rows, i) - 1) * (stored.mean[i] + observation_.offset(rows, i));
      const double sd = std::sqrt(stored.variance[i] + stored.conditional[i]);
      block[error_.first] += sd > 0 ? normal_cdf(-signed_mean / sd) : (signed_mean > 0 ? 0 : 1);
      MarginLosses::add_row(signed_mean, std::sqrt(unfitted.variance[i]), margins_.of(std::span(block)));
    }
    add_each(sums, block);
    if (observation_.has_several_functions()) return;  // No bound that needs the rest applies.
    const Vector variances = unfitted.variance + unfitted.conditional;
    const Vector residuals = (observation_.targets(rows) - unfitted.mean).cwiseAbs();
    const std::scoped_lock lock(mutex_);
    largest_ = {std::max(largest_[0], variances(counted).maxCoeff()),
                std::max(largest_[1], residuals(counted).maxCoeff())};
  }

  Observation observation_;
  const Split& certified_;
  const std::vector<Loss>& losses_;
  std::unique_ptr<LatentEvaluator> of_q_;
  std::unique_ptr<LatentEvaluator> of_prior_;
  Layout layout_;
  Part loss_sums_;
  Part error_;
  Part margins_;
  std::mutex mutex_;
  std::array<double, 2> largest_{};
};

}  // namespace

CertifiedRows measure_rows(Cluster& cluster, const Model& model, const Point& point, const Shard& shard,
                           const Split& certified, const std::vector<Loss>& losses, int threads) {
  std::unique_ptr<CertifyingPass> pass;
  cluster.together([&] { pass = std::make_unique<CertifyingPass>(model, point, certified, losses); });
  const Totals totals = sum_over(cluster, shard, shard.own_blocks(), threads, pass->summation());
  return pass->finish(cluster, totals.values, static_cast<double>(certified.count_before(shard.blocks.rows)));
}

}  // namespace lgm
