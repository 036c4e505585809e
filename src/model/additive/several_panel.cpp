// The panel of a GLM whose rows have several latent functions under one joint q.
#include "model/additive/dense_evaluator.hpp"
#include "model/panel_sums.hpp"

namespace lgm {
namespace {

/// Calls visit(row, column, place) for the lower triangle.
template <class Visit>
void each_pair(Index order, Visit visit) {
  for (Index column = 0, place = 0; column < order; ++column) {
    for (Index row = column; row < order; ++row) visit(row, column, place++);
  }
}

/// The functions k and l of a row have the covariance a_k' V a_l, where a_k is the row of A for function k.
class SeveralPanel final : public Panel {
 public:
  explicit SeveralPanel(const DenseEvaluator& evaluator)
      : evaluator_(evaluator),
        functions_(evaluator.predictor.functions()),
        sums_(evaluator.sums_pairs ? 0 : evaluator.layout.size(), 1) {}

  void forward(const Rows& rows, Marginals& marginals) override {
    const AdditivePredictor& predictor = evaluator_.predictor;
    found_.clear();
    for (Index k = 0; k < functions_; ++k) {
      // Only the variance of a new group depends on the function.
      if (k == 1 && evaluator_.sums_pairs && found_[0].unseen.isZero(0)) break;
      found_.push_back(
          predictor.entries(rows, entries(evaluator_.point.theta), evaluator_.part.groups, evaluator_.part.only, k));
    }
    VectorMarginals& out = marginals.several;
    out.means.setZero(rows.count(), functions_);
    out.covariances.resize(rows.count(), triangle_size(functions_));
    evaluator_.sums_pairs ? forward_by_pairs(out) : forward_by_entries(out);
    for (Index k = 0; k < functions_; ++k) {
      auto variance = out.covariances.col(out.place(k, k));
      variance = variance.cwiseMax(0) + found_[k < std::ssize(found_) ? k : 0].unseen;
    }
  }

  void backward(const RowSlopes& slopes, Sums /*sums*/) override {
    const VectorSlopes& of = slopes.several;
    if (evaluator_.through_entries) std::ranges::for_each(found_, require_weights_for);
    if (evaluator_.sums_pairs) {
      const auto add = [&](Part part, const Matrix& columns, const Matrix& factors) {
        multiply(columns, Op::transposed, factors, Op::plain,
                 Eigen::Map<Matrix>(&block_sums_[part.first], columns.cols(), factors.cols()), 1);
      };
      add(evaluator_.gradient, dense_, of.slopes);
      add(evaluator_.curvature, pairs_, of.lambdas);
      if (evaluator_.mean_curvature) add(evaluator_.mean_curvature, pairs_, of.curvatures_in_mean());
      return;
    }
    for (Index k = 0; k < functions_; ++k) {
      for (Index a = 0; a < found_[k].values.cols(); ++a) {
        for (Index i = 0; i < of.slopes.rows(); ++i)
          *sums_[evaluator_.gradient.first + found_[k].weights(i, a)] += of.slopes(i, k) * found_[k].values(i, a);
      }
    }
    add_squares(of.lambdas, evaluator_.curvature);
    if (evaluator_.mean_curvature) add_squares(of.curvatures_in_mean(), evaluator_.mean_curvature);
  }

  /// A strip's covariances stay in the cache, and its columns are no power of 2 apart.
  Index begin_block(Index rows) override {
    constexpr Index kStripRows = 104;
    block_sums_.setZero(evaluator_.sums_pairs ? evaluator_.layout.size() : 0);
    return evaluator_.sums_pairs ? kStripRows : rows;
  }

  void end_block(Sums sums) override {
    add_each(sums, entries(block_sums_));
    sums_.flush([&](Index k, Index /*place*/, double value) { sums[k].add(value); });
  }

 private:
  void forward_by_pairs(VectorMarginals& out) {
    const RowEntries& first = found_[0];
    const Index columns = evaluator_.predictor.size() / functions_;
    dense_.setZero(first.values.rows(), columns);
    for (Index a = 0; a < first.values.cols(); ++a) {
      for (Index i = 0; i < dense_.rows(); ++i) dense_(i, first.weights(i, a)) += first.values(i, a);
    }
    pairs_.resize(dense_.rows(), triangle_size(columns));
    each_pair(columns,
              [&](Index a, Index b, Index place) { pairs_.col(place) = dense_.col(a).cwiseProduct(dense_.col(b)); });
    multiply(dense_, Op::plain, Eigen::Map<const Matrix>(evaluator_.mean.data(), columns, functions_), Op::plain,
             out.means);
    if (evaluator_.by_pairs.size() == 0) return static_cast<void>(out.covariances.setZero());
    multiply(pairs_, Op::plain, evaluator_.by_pairs, Op::plain, out.covariances);
  }

  void forward_by_entries(VectorMarginals& out) const {
    out.covariances.setZero();
    each_pair(functions_, [&](Index k, Index l, Index place) {
      const RowEntries& one = found_[k];
      const RowEntries& other = found_[l];
      for (Index a = 0; a < one.values.cols(); ++a) {
        for (Index i = 0; k == l && i < one.values.rows(); ++i)
          out.means(i, k) += one.values(i, a) * evaluator_.mean[one.weights(i, a)];
        for (Index b = 0; b < other.values.cols(); ++b) {
          for (Index i = 0; i < one.values.rows(); ++i)
            out.covariances(i, place) +=
                one.values(i, a) * other.values(i, b) * evaluator_.covariance(one.weights(i, a), other.weights(i, b));
        }
      }
    });
  }

  void add_squares(const Matrix& factors, Part part) {
    const Index size = evaluator_.predictor.size();
    each_pair(functions_, [&](Index k, Index l, Index place) {
      const RowEntries& one = found_[k];
      const RowEntries& other = found_[l];
      for (Index a = 0; a < one.values.cols(); ++a) {
        for (Index b = 0; b < (k == l ? a + 1 : other.values.cols()); ++b) {
          for (Index i = 0; i < factors.rows(); ++i) {
            const auto [column, row] = std::minmax(one.weights(i, a), other.weights(i, b));
            *sums_[part.first + triangle_index(size, row, column)] +=
                factors(i, place) * one.values(i, a) * other.values(i, b);
          }
        }
      }
    });
  }

  const DenseEvaluator& evaluator_;
  Index functions_;
  std::vector<RowEntries> found_;
  Matrix dense_;  ///< The rows of A for any one function.
  Matrix pairs_;  ///< The products of each pair of those columns.
  // One of these has a block's sums.
  Vector block_sums_;
  Scatter sums_;
};

}  // namespace

std::unique_ptr<Panel> make_several_panel(const DenseEvaluator& evaluator) {
  return std::make_unique<SeveralPanel>(evaluator);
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
