// Solves with a sparse factor. Vectors are rows. All the ranks of a shared front solve with the whole of it.
#include "cluster/parcels.hpp"
#include "core/linalg.hpp"
#include "posterior/supernodes.hpp"

namespace lgm {
namespace {

/// Up to this many multiplications in a front's solve, a call of the BLAS costs more than it saves.
constexpr Index kMostForPlainSolve = 1500;

}  // namespace

/// Each front leaves an update of the rows below it, which its parent adds.
class ForwardSolve {
 public:
  ForwardSolve(const Supernodes& factor, Matrix& vectors)
      : factor_(factor), tree_(factor.tree_), vectors_(vectors), updates_(tree_.count()) {}

  void run() {
    tree_.sweep_up(
        factor_.own_roots(),
        [this](Index child, Index parent) {
          if (const Matrix update = std::move(updates_[child]); update.size() > 0) add(child, update.data(), parent);
        },
        [this](Index number) { finish(number); });
    for (const std::vector<std::int32_t>& round : factor_.plan_.rounds) solve_shared(factor_.own_fronts(round));
  }

 private:
  /// An update that is still empty counts as 0, so that a sparse vector skips most fronts.
  Matrix& opened(Index number) {
    if (updates_[number].size() == 0) updates_[number].setZero(vectors_.rows(), tree_.front(number).below());
    return updates_[number];
  }

  void add(Index child, const double* update, Index parent) {
    const Front at = tree_.front(parent);
    const Index count = vectors_.rows();
    double* below = opened(parent).data();
    for (const Index place : tree_.front(child).in_parent) {
      double* out = place < at.width ? &vectors_(0, at.first + place) : below + (place - at.width) * count;
      for (Index k = 0; k < count; ++k) out[k] += *update++;
    }
  }

  void finish(Index number) {
    const Front at = tree_.front(number);
    const auto panel = factor_.panel(factor_.values, number);
    auto own = vectors_.middleCols(at.first, at.width);
    if ((own.array() == 0).all()) return;
    Matrix& update = opened(number);
    if (panel.size() * own.rows() > kMostForPlainSolve) {
      divide_by_lower(panel.topRows(at.width), Op::transposed, own);
      if (at.below() > 0) multiply(Matrix(-own), Op::plain, panel.bottomRows(at.below()), Op::transposed, update, 1);
      return;
    }
    for (Index j = 0; j < at.width; ++j) {
      for (Index k = 0; k < own.rows(); ++k) {
        const double solved = own(k, j) /= panel(j, j);
        for (Index i = j + 1; i < at.width; ++i) own(k, i) -= panel(i, j) * solved;
        for (Index i = 0; i < at.below(); ++i) update(k, i) -= panel(at.width + i, j) * solved;
      }
    }
  }

  void solve_shared(const std::vector<Index>& fronts) {
    const std::vector<RankGroup>& groups = factor_.plan_.groups;
    Parcels parcels(*factor_.cluster_);
    for (const Index parent : fronts) {
      for (const Index child : tree_.children(parent)) {
        for (int to = groups[parent].first; groups[child].first == factor_.rank_ && groups[parent].has(to); ++to)
          parcels.put(to, opened(child).data(), opened(child).size());
      }
    }
    parcels.exchange();
    for (const Index parent : fronts) {
      for (const Index child : tree_.children(parent))
        add(child, parcels.take(groups[child].first, vectors_.rows() * tree_.front(child).below()), parent);
      finish(parent);
    }
  }

  const Supernodes& factor_;
  const FrontTree& tree_;
  Matrix& vectors_;
  std::vector<Matrix> updates_;
};

Matrix Supernodes::half_solve(const Matrix& vectors) const {
  Matrix out(vectors.rows(), vectors.cols());
  out(Eigen::indexing::all, tree_.column_of) = vectors;
  if (out.rows() > 0) ForwardSolve(*this, out).run();
  return out;
}

Matrix Supernodes::colored(Matrix normals) const {
  if (normals.rows() == 0) return normals;
  const auto solve_front = [&](Index number) {
    const Front at = tree_.front(number);
    const auto l = panel(values, number);
    auto own = normals.middleCols(at.first, at.width);
    if (l.size() * normals.rows() <= kMostForPlainSolve) {
      for (Index j = at.width - 1; j >= 0; --j) {
        for (Index k = 0; k < normals.rows(); ++k) {
          double rest = own(k, j);
          for (Index i = j + 1; i < at.height(); ++i) rest -= l(i, j) * normals(k, at.rows[i]);
          own(k, j) = rest / l(j, j);
        }
      }
      return;
    }
    Matrix below(normals.rows(), at.below());
    for (Index i = 0; i < below.cols(); ++i) below.col(i) = -normals.col(at.rows[at.width + i]);
    if (at.below() > 0) multiply(below, Op::plain, l.bottomRows(at.below()), Op::plain, own, 1);
    divide_by_lower(l.topRows(at.width), Op::plain, own);
  };
  for (auto round = plan_.rounds.rbegin(); round != plan_.rounds.rend(); ++round)
    std::ranges::for_each(own_fronts(*round), solve_front);
  tree_.sweep_down(own_roots(), solve_front);
  if (cluster_ != nullptr) {
    for (Index number = 0; number < tree_.count(); ++number) {
      const Front at = tree_.front(number);
      if (plan_.groups[number].first != rank_) normals.middleCols(at.first, at.width).setZero();
    }
    unite(*cluster_, entries(normals));
  }
  return normals(Eigen::indexing::all, tree_.column_of);
}

}  // namespace lgm
