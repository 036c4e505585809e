#include <cstring>
#include <map>
#include <mutex>
#include "core/decay.hpp"
#include "core/simd.hpp"
#include "loss/points.hpp"
#include "loss/softmax.hpp"

namespace lgm {
namespace {

constexpr Index kPackRows = 8;
constexpr Index kPointsAtOnce = 4;

/// One number for each of a few rows.
struct alignas(64) RowPack : std::array<double, kPackRows> {};

template <class Body>
[[gnu::always_inline]] inline void each_in_pack(Body body) {
#pragma omp simd simdlen(kPackRows)
  for (Index i = 0; i < kPackRows; ++i) body(i);
}

/// A copy of a known length needs no call.
void copy_rows(const double* from, Index count, double* to) {
  count == kPackRows ? std::memcpy(to, from, sizeof(RowPack)) : std::memcpy(to, from, count * sizeof(double));
}

/// One of each pair of opposite points, as columns.
const Matrix& softmax_points(Index count, Index dimension) {
  static std::mutex mutex;
  static std::map<std::pair<Index, Index>, Matrix> known;
  const std::scoped_lock lock(mutex);
  Matrix& half = known[{count, dimension}];
  const Index pairs = (std::max(count / 2, dimension + 1) + kPointsAtOnce - 1) / kPointsAtOnce * kPointsAtOnce;
  if (half.size() == 0) half = normal_points(2 * pairs, dimension, 0).topRows(pairs).transpose();
  return half;
}

/// The logits are mean + Lz, with LL' their covariance. Lower triangles are held row by row.
class SoftmaxAtPoints {
 public:
  SoftmaxAtPoints(const VectorMarginals& latent, const Matrix& points, bool is_bayes)
      : latent_(latent),
        points_(points),
        is_bayes_(is_bayes),
        size_(latent.functions()),
        factor_(triangle_size(size_)),
        pulls_(factor_.size()),
        bases_(size_),
        is_own_(size_),
        chances_(size_),
        odds_(2 * kPointsAtOnce * size_),
        totals_(points.cols()) {}

  void run(const double* classes, Index first, VectorSlopes& out) {
    const Index count = std::min(kPackRows, latent_.means.rows() - first);
    const bool is_certain = load(classes, first, count);
    simd::dispatch([&] {
      if (is_certain) return at_mean();
      factorize();
      for (Index point = 0; point < points_.cols(); point += kPointsAtOnce) add_points(point);
      for (std::vector<RowPack>* sums : {&chances_, &pulls_}) {
        for (RowPack& sum : *sums) each_in_pack([&](Index i) { sum[i] /= mass_[i]; });
      }
      through_factor();
    });
    const auto used = static_cast<double>(is_certain ? 2 : 2 * points_.cols());
    const Span totals(totals_[0].data(), is_certain ? kPackRows : kPackRows * totals_.size());
    simd::log(totals);
    for (Index i = 0; i < count; ++i) {
      double sum = 0;
      for (std::size_t at = i; at < totals.size(); at += kPackRows) sum += totals[at];
      out.values[first + i] = is_bayes_ && !is_certain
                                  ? std::max(own_gap_[i] - kLargestGap, 0.0) - std::log(mass_[i] / used)
                                  : sum / used + own_gap_[i];
      if (is_certain) out.values[first + i] += second_order_[i];
    }
    store(first, count, out);
  }

 private:
  static constexpr double kLargestGap = 300;

  static Index at(Index k, Index l) { return triangle_size(k) + l; }

  /// Returns whether the covariances are so small that a second-order expansion is exact.
  bool load(const double* classes, Index first, Index count) {
    const auto gather = [&](const Matrix& from, Index column, RowPack& to) {
      if (count < kPackRows) to.fill(from(first, column));
      copy_rows(&from(first, column), count, to.data());
    };
    RowPack top{};
    double widest = 0;
    for (Index k = 0; k < size_; ++k) {
      gather(latent_.means, k, bases_[k]);
      for (Index l = 0; l <= k; ++l) gather(latent_.covariances, latent_.place(k, l), factor_[at(k, l)]);
      for (Index i = 0; i < kPackRows; ++i) {
        top[i] = std::max(top[i], bases_[k][i]);
        widest = std::max(widest, factor_[at(k, k)][i]);
        is_own_[k][i] = classes[first + (i < count ? i : 0)] == static_cast<double>(k + 1) ? 1 : 0;
      }
    }
    own_gap_ = top;
    is_reference_.fill(1);
    simd::dispatch([&] {
      const auto base = [](double gap) { return decay(gap < kLargestGap ? gap : kLargestGap); };
      each_in_pack([&](Index i) { reference_[i] = base(top[i]); });
      for (Index k = 0; k < size_; ++k) {
        each_in_pack([&](Index i) {
          own_gap_[i] -= is_own_[k][i] * bases_[k][i];
          is_reference_[i] -= is_own_[k][i];
          bases_[k][i] = base(top[i] - bases_[k][i]);
        });
      }
    });
    mass_ = {};
    std::ranges::fill(chances_, RowPack{});
    std::ranges::fill(pulls_, RowPack{});
    return widest < 1e-7;
  }

  void at_mean() {
    RowPack total = reference_;
    for (const RowPack& base : bases_) each_in_pack([&](Index i) { total[i] += base[i]; });
    each_in_pack([&](Index i) { totals_[0][i] = square(total[i]); });
    second_order_ = {};
    for (Index k = 0; k < size_; ++k) {
      each_in_pack([&](Index i) { chances_[k][i] = bases_[k][i] / total[i]; });
      for (Index l = 0; l <= k; ++l) {
        each_in_pack([&, same = k == l ? 1.0 : 0.0, spread = is_bayes_ ? 1.0 : 0.0](Index i) {
          const double lambda = chances_[k][i] * (same - chances_[l][i]) -
                                spread * (chances_[k][i] - is_own_[k][i]) * (chances_[l][i] - is_own_[l][i]);
          pulls_[at(k, l)][i] = lambda;
          second_order_[i] += lambda * factor_[at(k, l)][i] * (1 - same / 2);
        });
      }
    }
  }

  /// Rounding can leave a pivot that is not positive, so each gains a little of its variance.
  void factorize() {
    for (Index k = 0; k < size_; ++k) {
      RowPack* row = &factor_[at(k, 0)];
      for (Index l = 0; l <= k; ++l) {
        const RowPack* other = &factor_[at(l, 0)];
        RowPack rest = row[l];
        for (Index m = 0; m < l; ++m) each_in_pack([&](Index i) { rest[i] -= row[m][i] * other[m][i]; });
        if (l < k) each_in_pack([&](Index i) { row[l][i] = rest[i] / other[l][i]; });
        if (l == k)
          each_in_pack([&](Index i) { row[l][i] = std::sqrt((rest[i] > 0 ? rest[i] : 0) + 1e-12 * (1 + row[l][i])); });
      }
    }
  }

  /// A point weighs 1 under the Gibbs loss, and its own class's probability under the Bayes loss.
  void add_points(Index first) {
    constexpr double kLargestShift = 100;
    constexpr Index kBoth = 2 * kPointsAtOnce;
    const double* z = &points_(0, first);
    std::array<RowPack, kBoth> totals;
    std::array<RowPack, kBoth> weights;
    totals.fill(reference_);
    for (RowPack& each : weights) each_in_pack([&](Index i) { each[i] = is_reference_[i] * reference_[i]; });
    for (Index k = 0; k < size_; ++k) {
      const RowPack* row = &factor_[at(k, 0)];
      std::array<RowPack, kPointsAtOnce> shifts{};
      for (Index m = 0; m <= k; ++m) {
#pragma GCC unroll 4
        for (Index s = 0; s < kPointsAtOnce; ++s)
          each_in_pack([&, by = z[s * size_ + m]](Index i) { shifts[s][i] += by * row[m][i]; });
      }
      RowPack* odds = &odds_[k * kBoth];
      for (Index s = 0; s < kPointsAtOnce; ++s) {
        each_in_pack([&](Index i) {
          const double shift = shifts[s][i];
          const double shrunk =
              decay(shift > kLargestShift ? kLargestShift : (shift < -kLargestShift ? -kLargestShift : shift));
          odds[s][i] = bases_[k][i] / shrunk;
          odds[s + kPointsAtOnce][i] = bases_[k][i] * shrunk;
        });
      }
      for (Index s = 0; s < kBoth; ++s) {
        each_in_pack([&](Index i) {
          totals[s][i] += odds[s][i];
          weights[s][i] += is_own_[k][i] * odds[s][i];
        });
      }
    }
    for (Index s = 0; s < kPointsAtOnce; ++s)
      each_in_pack([&](Index i) { totals_[first + s][i] = totals[s][i] * totals[s + kPointsAtOnce][i]; });
    for (Index s = 0; s < kBoth; ++s) {
      if (is_bayes_) each_in_pack([&](Index i) { weights[s][i] /= totals[s][i]; });
      if (!is_bayes_) weights[s].fill(1);
      each_in_pack([&](Index i) {
        mass_[i] += weights[s][i];
        totals[s][i] = weights[s][i] / totals[s][i];
      });
    }
    for (Index k = 0; k < size_; ++k) {
      const RowPack* odds = &odds_[k * kBoth];
      std::array<RowPack, kPointsAtOnce> differences;
      for (Index s = 0; s < kPointsAtOnce; ++s) {
        each_in_pack([&, t = s + kPointsAtOnce](Index i) {
          const double ahead = odds[s][i] * totals[s][i];
          const double behind = odds[t][i] * totals[t][i];
          chances_[k][i] += ahead + behind;
          differences[s][i] = ahead - behind - is_own_[k][i] * (weights[s][i] - weights[t][i]);
        });
      }
      RowPack* row = &pulls_[at(k, 0)];
      for (Index m = 0; m <= k; ++m) {
        each_in_pack([&, a = z[m], b = z[size_ + m], c = z[2 * size_ + m], d = z[3 * size_ + m]](Index i) {
          row[m][i] += a * differences[0][i] + b * differences[1][i] + c * differences[2][i] + d * differences[3][i];
        });
      }
    }
  }

  /// Turns the gradient in L into lambda, by taking the steps of `factorize` backwards.
  void through_factor() {
    for (Index k = size_ - 1; k >= 0; --k) {
      const RowPack* row = &factor_[at(k, 0)];
      RowPack* pull = &pulls_[at(k, 0)];
      for (Index l = k; l >= 0; --l) {
        const RowPack* other = &factor_[at(l, 0)];
        RowPack* others_pull = &pulls_[at(l, 0)];
        RowPack lambda;
        each_in_pack([&](Index i) { lambda[i] = pull[l][i] / other[l][i]; });
        pull[l] = lambda;
        for (Index m = 0; m < l; ++m) each_in_pack([&](Index i) { pull[m][i] -= lambda[i] * other[m][i]; });
        for (Index m = 0; l < k && m <= l; ++m)
          each_in_pack([&](Index i) { others_pull[m][i] -= lambda[i] * row[m][i]; });
      }
    }
  }

  void store(Index first, Index count, VectorSlopes& out) const {
    for (Index k = 0; k < size_; ++k) {
      for (Index i = 0; i < count; ++i) out.slopes(first + i, k) = chances_[k][i] - is_own_[k][i];
      for (Index l = 0; l <= k; ++l) {
        copy_rows(pulls_[at(k, l)].data(), count, &out.lambdas(first, latent_.place(k, l)));
        for (Index i = 0; is_bayes_ && i < count; ++i)
          out.curvatures(first + i, latent_.place(k, l)) = chances_[k][i] * ((k == l ? 1 : 0) - chances_[l][i]);
      }
    }
  }

  RowPack reference_{};  ///< The entry of `bases_` for class 0.
  RowPack is_reference_{};
  RowPack own_gap_{};  ///< How far the mean of the row's own logit is below the largest.
  RowPack mass_{};
  RowPack second_order_{};
  const VectorMarginals& latent_;
  const Matrix& points_;
  bool is_bayes_;
  Index size_;
  std::vector<RowPack> factor_;
  std::vector<RowPack> pulls_;
  std::vector<RowPack> bases_;  ///< exp(mean - the largest mean)
  std::vector<RowPack> is_own_;
  std::vector<RowPack> chances_;
  std::vector<RowPack> odds_;
  std::vector<RowPack> totals_;  ///< For each pair of points, the product of their two normalisers.
};

}  // namespace

void correlated_softmax(const double* classes, const VectorMarginals& latent, Index points, bool is_bayes,
                        VectorSlopes& out) {
  out.resize(latent, is_bayes);
  SoftmaxAtPoints work(latent, softmax_points(points, latent.functions()), is_bayes);
  for (Index first = 0; first < latent.means.rows(); first += kPackRows) work.run(classes, first, out);
}

}  // namespace lgm
