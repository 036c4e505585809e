// The panel of a softmax whose functions all repeat the same nearly dense columns, under a dense q.
#include "model/panel_sums.hpp"
#include "model/terms/dense_evaluator.hpp"

namespace lgm {
namespace {

/// Calls visit(row, column, place) for the lower triangle.
template <class Visit>
void each_pair(Index order, Visit visit) {
  for (Index column = 0, place = 0; column < order; ++column) {
    for (Index row = column; row < order; ++row) visit(row, column, place++);
  }
}

/// The covariance of two functions is linear in the products of each pair of a row's columns, so one matrix product
/// gives it for all the pairs of functions.
class SoftmaxPanel final : public Panel {
 public:
  explicit SoftmaxPanel(const DenseEvaluator& evaluator)
      : evaluator_(evaluator),
        functions_(evaluator.functions.count),
        request_(evaluator.request),
        means_(evaluator.mean(evaluator.by_function).reshaped(Eigen::AutoSize, functions_)),
        column_of_(evaluator.predictor.size()) {
    request_.dense = std::min(request_.dense, evaluator.predictor.fixed().size());
    for (Index j = 0; j < means_.rows(); ++j) column_of_[evaluator.by_function[j]] = static_cast<std::int32_t>(j);
  }

  void forward(const Rows& rows, Marginals& marginals) override {
    read(rows, 0);
    for (std::int32_t& weight : design_.weights) weight = column_of_[weight];
    dense_ = design_.as_matrix(means_.rows());
    pairs_.resize(dense_.rows(), triangle_size(dense_.cols()));
    each_pair(dense_.cols(),
              [&](Index a, Index b, Index place) { pairs_.col(place) = dense_.col(a).cwiseProduct(dense_.col(b)); });
    VectorMarginals& out = marginals.several;
    out.means = product(dense_, means_);
    out.covariances.resize(rows.count(), triangle_size(functions_));
    if (evaluator_.by_pairs.size() == 0) out.covariances.setZero();
    if (evaluator_.by_pairs.size() > 0) multiply(pairs_, Op::plain, evaluator_.by_pairs, Op::plain, out.covariances);
    // Only the variance of a new group depends on the function.
    const bool has_unseen = !design_.unseen.isZero(0);
    for (Index k = 0; k < functions_; ++k) {
      if (k > 0 && has_unseen) read(rows, k);
      add_unweighted(marginals, true, k, design_, 0);
    }
  }

  void backward(const RowSlopes& slopes, Sums /*sums*/) override {
    const auto add = [&](Part part, const Matrix& columns, const Matrix& factors) {
      multiply(columns, Op::transposed, factors, Op::plain,
               Eigen::Map<Matrix>(&block_sums_[part.first], columns.cols(), factors.cols()), 1);
    };
    add(evaluator_.gradient, dense_, slopes.several.slopes);
    add(evaluator_.curvature, pairs_, slopes.several.lambdas);
    if (evaluator_.mean_curvature) add(evaluator_.mean_curvature, pairs_, slopes.several.curvatures_in_mean());
  }

  /// A strip's covariances stay in the cache, and its columns are no power of 2 apart.
  Index begin_block(Index /*rows*/) override {
    constexpr Index kStripRows = 104;
    block_sums_.setZero(evaluator_.layout.size());
    return kStripRows;
  }

  void end_block(Sums sums) override { add_each(sums, entries(block_sums_)); }

 private:
  void read(const Rows& rows, Index function) {
    request_.function = function;
    evaluator_.predictor.design(rows, entries(evaluator_.point.theta), request_, design_);
  }

  const DenseEvaluator& evaluator_;
  Index functions_;
  DesignRequest request_;
  Matrix means_;                         ///< A column for each function.
  std::vector<std::int32_t> column_of_;  ///< For each weight of the first function, its place among those.
  Design design_;
  Matrix dense_;  ///< The rows of A for any one function.
  Matrix pairs_;  ///< The products of each pair of those columns.
  Vector block_sums_;
};

}  // namespace

std::unique_ptr<Panel> make_softmax_panel(const DenseEvaluator& evaluator) {
  return std::make_unique<SoftmaxPanel>(evaluator);
}

Matrix arranged_by_pairs(const Matrix& covariance, Index functions) {
  const Index size = covariance.rows() / functions;
  Matrix out(triangle_size(size), triangle_size(functions));
  each_pair(functions, [&](Index k, Index l, Index column) {
    const auto block = covariance.block(k * size, l * size, size, size);
    each_pair(size, [&](Index a, Index b, Index row) { out(row, column) = block(a, b) + (a == b ? 0 : block(b, a)); });
  });
  return out;
}

Matrix arranged_by_weights(ConstSpan by_pairs, Index size, Index functions) {
  const Index each = size / functions;
  Matrix out(size, size);
  each_pair(functions, [&](Index k, Index l, Index column) {
    auto block = out.block(k * each, l * each, each, each);
    each_pair(each, [&](Index a, Index b, Index row) {
      block(a, b) = block(b, a) = by_pairs[column * triangle_size(each) + row];
    });
  });
  mirror_lower(out);
  return out;
}

}  // namespace lgm
