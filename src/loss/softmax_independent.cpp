#include <numbers>
#include <numeric>
#include "core/decay.hpp"
#include "core/simd.hpp"
#include "loss/quadrature.hpp"
#include "loss/softmax.hpp"

namespace lgm {
namespace {

constexpr double kLattice = 0.45;
constexpr Index kChunk = 16;
constexpr double kLargestLogitSd = 20;
constexpr double kLargestLogitGap = 300;
constexpr double kUnderflow = 1e-200;

/// exp(-t) and its three derivatives in log t.
std::array<double, 4> gumbel_terms(double log_t) {
  const double t = decay(log_t > 6 ? -6 : (log_t < -400 ? 400 : -log_t));
  const double f = decay(t);
  return {f, -t * f, t * (t - 1) * f, t * (t * (3 - t) - 1) * f};
}

/// Those terms at log t = (phase / kPhases - k) kLattice, for k from -kReach on.
struct GumbelTable {
  static constexpr Index kReach = 3072;
  static constexpr Index kPhases = 8;

  GumbelTable() {
    for (Index phase = 0; phase < kPhases; ++phase) {
      for (Index k = -kReach; k < kReach; ++k) {
        const std::array<double, 4> at =
            gumbel_terms((static_cast<double>(phase) / kPhases - static_cast<double>(k)) * kLattice);
        for (Index d = 0; d < 4; ++d) terms(kReach + k, 4 * phase + d) = std::abs(at[d]) < 1e-170 ? 0 : at[d];
      }
    }
  }

  static constexpr Index kRows = 2 * kReach + 136;  // The padding keeps the columns apart in the cache.
  Matrix terms = Matrix::Zero(kRows, 4 * kPhases);
};

/// One row at a time. A class wins if its logit plus a Gumbel variable is the largest. With F_k the distribution of
/// that sum, the largest has the distribution prod F_k, and the mean E logsumexp + gamma. So both losses are integrals
/// over one variable x, which the trapezoid rule takes on a lattice.
class GumbelRace {
 public:
  /// `shrink` scales the logits down where they are so wide that the softmax is an argmax.
  void run(Vector mean, Vector sd, Index y, bool is_bayes) {
    shrink_ = std::min(1.0, kLargestLogitSd / sd.maxCoeff());
    mean = (mean.array() - mean.maxCoeff()) * shrink_;
    sd *= shrink_;
    const double own = y < 0 ? 0 : mean[y];
    mean = mean.cwiseMax(-kLargestLogitGap);
    // A Bayes loss draws the logits together, by at most their variances.
    const double gap = is_bayes ? -mean[y] : 0;
    const Eigen::ArrayXd pull = sd.array().square().min(gap);
    const Eigen::ArrayXd rise = (sd.array() < 6).select(sd.array().square() / 2 + 18, 6 * sd.array() + 2);
    first_ = static_cast<Index>(std::floor(((mean.array() - pull - 6 * sd.array()).maxCoeff() - 3.5) / kLattice));
    count_ = (static_cast<Index>((mean.array() + rise).maxCoeff() / kLattice) - first_) / kChunk * kChunk + kChunk;
    for (Matrix& each : ratios_) each.resize(count_, mean.size());
    product_.setOnes(count_);
    for (Index k = 0; k < mean.size(); ++k) {
      // Beyond its own rise a class's F is 1. But a Bayes loss may lie in any tail.
      const Index points = (static_cast<Index>((mean[k] + rise[k]) / kLattice) - first_ + kChunk) / kChunk * kChunk;
      if (is_bayes && k == y) {
        add_class<4>(k, mean[k], sd[k], pull[k], count_);
      } else {
        add_class<3>(k, mean[k], sd[k], pull[k], is_bayes ? count_ : std::clamp<Index>(points, 0, count_));
      }
    }

    if (!is_bayes) {
      const double end = (static_cast<double>(first_ + count_) - 0.5) * kLattice;
      value = (end - std::numbers::egamma - kLattice * product_.sum() - own) / shrink_;
      slopes = -kLattice * ratios_[1].transpose().lazyProduct(product_);
      lambdas = -kLattice * shrink_ * ratios_[2].transpose().lazyProduct(product_);
      if (y >= 0) slopes[y] -= 1;
      return;
    }
    const Vector density = -product_.cwiseProduct(ratios_[1].col(y));
    const double mass = density.sum() + kUnderflow;
    value = mean[y] - own - std::log(kLattice * mass);
    slopes = -ratios_[1].transpose().lazyProduct(density);
    lambdas = -ratios_[2].transpose().lazyProduct(density);
    slopes[y] = product_.dot(ratios_[2].col(y));
    lambdas[y] = product_.dot(ratios_[3].col(y));
    slopes *= shrink_ / mass;
    lambdas *= square(shrink_) / mass;
  }

  double value = 0;
  Vector slopes;
  Vector lambdas;

 private:
  /// F_k(x) = E exp(-e^(f - x)). Unless f is very narrow, its nodes lie on a finer lattice, so that a table serves.
  /// It computes the first `kTerms` of `ratios_` at the first `points` of the lattice.
  template <Index kTerms>
  void add_class(Index k, double mean, double sd, double pull, Index points) {
    const double spacing = 1 / std::sqrt(1 / square(0.85 * sd) + 1 / square(0.48));
    const auto stride = static_cast<Index>(spacing / kLattice * GumbelTable::kPhases);
    const std::array sums{&ratios_[0](0, k), &ratios_[1](0, k), &ratios_[2](0, k), &ratios_[3](0, k)};
    for (double* each : sums) std::fill_n(each, count_, 0.0);
    if (points == 0) return;
    if (stride > 0) {
      convolve<kTerms>(mean, sd, pull, stride, points, sums);
    } else {
      each_normal_node(square(sd / 0.5), 0, [&](double z, double weight) {
        simd::each(points, [=, log_t = mean + sd * z - static_cast<double>(first_) * kLattice](Index j) {
          const std::array<double, 4> at = gumbel_terms(log_t - static_cast<double>(static_cast<int>(j)) * kLattice);
          sums[0][j] += weight * at[0];
          sums[1][j] += weight * at[1];
          sums[2][j] += weight * at[2];
          if constexpr (kTerms > 3) sums[3][j] += weight * at[3];
        });
      });
    }
    simd::each(points, [=, product = product_.data()](Index j) {
      const double inverse = 1 / (sums[0][j] + kUnderflow);
      product[j] = product[j] * sums[0][j] > kUnderflow ? product[j] * sums[0][j] : 0;
      sums[1][j] *= inverse;
      sums[2][j] *= inverse;
      if constexpr (kTerms > 3) sums[3][j] *= inverse;
    });
  }

  template <Index kTerms>
  void convolve(double mean, double sd, double pull, Index stride, Index points, const std::array<double*, 4>& sums) {
    static const GumbelTable kTable;
    constexpr double kFine = kLattice / GumbelTable::kPhases;
    const double reach = 6.2 * sd + pull;
    const auto lowest = static_cast<Index>(std::floor((mean - reach) / kFine));
    const Index nodes = static_cast<Index>(2 * reach / kFine) / stride + 2;
    weights_.resize(nodes);
    starts_.resize(nodes);
    for (Index i = 0; i < nodes; ++i) {
      const Index node = lowest + i * stride;
      const Index phase = node & (GumbelTable::kPhases - 1);
      weights_[i] = -square((static_cast<double>(node) * kFine - mean) / sd) / 2;
      starts_[i] = &kTable.terms(GumbelTable::kReach + first_ - (node - phase) / GumbelTable::kPhases, 4 * phase);
    }
    simd::exp(weights_);
    const double total = std::reduce(weights_.begin(), weights_.end());
    for (double& each : weights_) each /= total;
    simd::dispatch([&, nodes, points, weights = weights_.data(), starts = starts_.data()] {
      for (Index first = 0; first < points; first += kChunk) {
        std::array<std::array<double, kChunk>, kTerms> found{};
        for (Index i = 0; i < nodes; ++i) {
#pragma GCC unroll 4
          for (Index d = 0; d < kTerms; ++d) {
#pragma omp simd simdlen(kChunk)
            for (Index j = 0; j < kChunk; ++j)
              found[d][j] += weights[i] * starts[i][d * GumbelTable::kRows + first + j];
          }
        }
        for (std::size_t d = 0; d < found.size(); ++d) std::ranges::copy(found[d], sums[d] + first);
      }
    });
  }

  double shrink_ = 1;
  Index first_ = 0;  ///< The lattice has `count_` points from this multiple of kLattice on.
  Index count_ = 0;
  std::array<Matrix, 4> ratios_;  ///< F_k, and then each of its derivatives in the mean over F_k.
  Vector product_;
  std::vector<double> weights_;
  std::vector<const double*> starts_;
};

}  // namespace

void independent_softmax(const double* classes, const VectorMarginals& latent, bool is_bayes, VectorSlopes& out) {
  out.resize(latent, is_bayes);
  GumbelRace race;
  for (Index i = 0; i < latent.means.rows(); ++i) {
    const bool is_finite = std::isfinite(latent.means.row(i).sum() + latent.covariances.row(i).sum());
    const Index count = latent.functions();
    race.run(is_finite ? Vector(latent.means.row(i)) : Vector::Zero(count),
             is_finite ? Vector(latent.covariances.row(i).cwiseSqrt()) : Vector::Zero(count),
             static_cast<Index>(classes[i]), is_bayes);
    out.values[i] = is_finite ? race.value : kInfinity;
    out.slopes.row(i) = race.slopes;
    out.lambdas.row(i) = race.lambdas;
    if (is_bayes) out.curvatures.row(i) = (race.lambdas + race.slopes.cwiseAbs2()).cwiseMax(0);
  }
}

}  // namespace lgm
