#include "model/additive/evaluators.hpp"

namespace lgm {
namespace {

struct SparseEvaluator final : LatentEvaluator {
  SparseEvaluator(const AdditivePredictor& of, const Point& point, std::shared_ptr<const SparseCovariance> spread,
                  PredictorPart wanted)
      : predictor(of),
        mean(of.with_prior_mean(point.mean)),
        theta(point.theta),
        covariance(std::move(spread)),
        part(std::move(wanted)) {}

  [[nodiscard]] Index sum_count() const override { return 0; }
  [[nodiscard]] std::unique_ptr<Panel> make_panel() const override;
  bool try_single(double /*resolution*/) override { return false; }
  void finish(ConstSpan /*totals*/, Evaluation& /*out*/) const override {}

  const AdditivePredictor& predictor;
  Vector mean;
  Vector theta;
  std::shared_ptr<const SparseCovariance> covariance;
  PredictorPart part;
};

class SparsePanel final : public Panel {
 public:
  explicit SparsePanel(const SparseEvaluator& evaluator) : evaluator_(evaluator) {}

  void forward(const Rows& rows, Marginals& out) override {
    const RowEntries found =
        evaluator_.predictor.entries(rows, entries(evaluator_.theta), evaluator_.part.groups, evaluator_.part.only);
    out = {Vector::Zero(rows.count()), found.unseen, found.conditional};
    for (Index i = 0; i < rows.count(); ++i) {
      weights_.clear();
      values_.clear();
      for (Index slot = 0; slot < found.values.cols(); ++slot) {
        if (found.values(i, slot) == 0) continue;
        out.mean[i] += values_.emplace_back(found.values(i, slot)) *
                       evaluator_.mean[weights_.emplace_back(found.weights(i, slot))];
      }
      out.variance[i] += evaluator_.covariance->variance(weights_, values_, work_);
    }
  }

  void backward(const RowSlopes& /*slopes*/, Sums /*sums*/) override {
    throw std::logic_error("a sparse q has no dense gradient");
  }

 private:
  const SparseEvaluator& evaluator_;
  std::vector<Index> weights_;
  std::vector<double> values_;
  SparseCovariance::Workspace work_;
};

std::unique_ptr<Panel> SparseEvaluator::make_panel() const { return std::make_unique<SparsePanel>(*this); }

}  // namespace

std::unique_ptr<LatentEvaluator> evaluate_sparse(const AdditivePredictor& predictor, const Point& point,
                                                 std::shared_ptr<const SparseCovariance> covariance,
                                                 PredictorPart part) {
  return std::make_unique<SparseEvaluator>(predictor, point, std::move(covariance), std::move(part));
}

}  // namespace lgm
