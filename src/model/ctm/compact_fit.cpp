#include "model/ctm/compact_fit.hpp"

#include "core/random.hpp"
#include "core/simd.hpp"
#include "loss/special.hpp"

namespace lgm {
namespace {

constexpr Index kShuffles = 1024;
// With these, 1 / probability and its square stay within the range of a float.
constexpr double kLeastLogShare = -25;
constexpr float kLeastCompactProbability = 1e-15F;

}  // namespace

Matrix compact_precision_factor(const Vector& curvature, const Matrix& prior_precision) {
  const auto head = curvature.head(curvature.size() - 1);
  Matrix precision = prior_precision;
  precision.noalias() -= head * (head / std::max(1e-300, curvature.sum())).transpose();
  precision.diagonal() += head;
  std::optional<Matrix> lower = cholesky(std::move(precision));
  if (!lower) throw std::runtime_error("a document's precision is not positive definite.");
  return std::move(*lower);
}

CompactModel::CompactModel(const TopicModel& model, Index points, std::uint64_t seed)
    : topics(model.topics.cast<float>()), shuffles_((points + 3) / 4 * 4, kShuffles) {
  for (Index word = 0; word < topics.cols(); ++word) is_known.push_back(model.knows(word));
  const Index half = shuffles_.rows() / 2;
  Vector quantiles = Vector::NullaryExpr(half, [&](Index s) {
    return normal_quantile(0.5 + (static_cast<double>(s) + 0.5) / static_cast<double>(2 * half));
  });
  quantiles *= std::sqrt(static_cast<double>(half)) / quantiles.norm();
  std::uint64_t bits = Random(seed, Purpose::points).bits(0);
  for (auto column : shuffles_.colwise()) {
    for (Index s = 0; s < half; ++s) {
      bits = split_mix(bits);
      column[s] = static_cast<float>(bits >> 63 == 0 ? quantiles[s] : -quantiles[s]);
      std::swap(column[s], column[static_cast<Index>(bits % (s + 1))]);
    }
    column.tail(half) = -column.head(half);
  }
}

void CompactModel::points_for(std::uint64_t key, MatrixOf<float>& out) const {
  out.resize(shuffles_.rows(), topics.rows() - 1);
  const std::uint64_t bits = split_mix(key);
  // An odd stride visits each shuffle once.
  for (Index k = 0; k < out.cols(); ++k)
    out.col(k) = shuffles_.col(static_cast<Index>((bits + k * (bits >> 32 | 1)) % kShuffles));
}

void CompactFit::set_words(Words words, std::uint64_t key) {
  words_.clear();
  counts_.resize(std::ssize(words));
  tokens_ = 0;
  for (const auto& [word, count] : words) {
    if (word >= model_.topics.cols() || !model_.is_known[word]) continue;
    counts_[std::ssize(words_)] = static_cast<float>(count);
    words_.push_back(word);
    tokens_ += count;
  }
  counts_.conservativeResize(std::ssize(words_));
  beta_.resize(model_.topics.rows(), counts_.size());
  for (Index j = 0; j < counts_.size(); ++j)
    std::copy_n(model_.topics.col(words_[j]).data(), beta_.rows(), beta_.col(j).data());
  model_.points_for(key, points_);
}

void CompactFit::draw_proportions(const CompactQ& q) {
  const Index logits = q.mean.size();
  theta_.resize(points_.rows(), logits + 1);
  multiply(points_, Op::plain, MatrixOf<float>(root_.cast<float>()), Op::plain, theta_.leftCols(logits));
  theta_.col(logits).setZero();
  Matrix w = theta_.cast<double>();
  Vector per_point = Vector::Zero(w.rows());
  for (Index k = 0; k < logits; ++k) per_point = per_point.cwiseMax((w.col(k).array() += q.mean[k]).matrix());
  w = (w.colwise() - per_point).cwiseMax(kLeastLogShare);
  simd::exp(entries(w));
  per_point.setZero();
  for (Index k = 0; k <= logits; ++k) per_point += w.col(k);
  w = per_point.cwiseInverse().asDiagonal() * w;
  mean_theta_ = w.colwise().mean();
  curvature_ = -tokens_ * w.cwiseAbs2().colwise().mean();
  theta_ = w.cast<float>();
}

/// With phi the share of a token that a topic explains, the Hessian's diagonal is gradient + sum c phi^2 - N theta^2.
double CompactFit::evaluate(const CompactQ& q) {
  const simd::SubnormalsOff<float> flushing;
  covariance_ = root_ = invert_lower(compact_precision_factor(q.curvature, full_.precision()));
  square_lower(covariance_);
  draw_proportions(q);
  const Index points = theta_.rows();
  const Index topics = theta_.cols();
  const Index words = counts_.size();
  inverses_.resize(points, words);
  assignments_.resize(topics, words);
  squares_.resize(topics, words);
  gradient_ = tokens_ * mean_theta_;
  if (words == 0) return 0;
  multiply(theta_, Op::plain, beta_, Op::plain, inverses_);
  simd::each(inverses_.size(), [p = inverses_.data()](Index i) { p[i] = 1 / (p[i] + kLeastCompactProbability); });
  // Up to sixteen points share one logarithm.
  const Index groups = (points + 15) / 16;
  Matrix logs(groups, words);
  simd::dispatch([=, all = inverses_.data(), products = logs.data()] {
    for (Index g = 0; g < groups * words; ++g) {
      const Index first = g % groups * 16;
      const float* p = all + g / groups * points + first;
      double product = 1;
      for (Index s = 0; s < std::min<Index>(16, points - first); s += 4)
        product *= (double{p[s]} * p[s + 1]) * (double{p[s + 2]} * p[s + 3]);
      products[g] = product;
    }
  });
  simd::log(entries(logs));
  MatrixOf<float> by_topic = theta_.transpose();
  multiply(by_topic, Op::plain, inverses_, Op::plain, assignments_);
  by_topic = by_topic.cwiseAbs2();
  simd::each(inverses_.size(), [p = inverses_.data()](Index i) { p[i] *= p[i]; });
  multiply(by_topic, Op::plain, inverses_, Op::plain, squares_);
  MatrixOf<float> totals = MatrixOf<float>::Zero(topics, 2);
  simd::dispatch([=, counts = counts_.data(), beta = beta_.data(), tokens = assignments_.data(),
                  squares = squares_.data(), sums = totals.data()] {
    for (Index j = 0; j < words; ++j) {
      const float each = counts[j] / static_cast<float>(points);
#pragma omp simd
      for (Index k = 0; k < topics; ++k) {
        const Index i = j * topics + k;
        sums[k] += tokens[i] = each * (beta[i] * tokens[i]);
        sums[topics + k] += each * (beta[i] * (beta[i] * squares[i]));
      }
    }
  });
  gradient_ -= totals.col(0).cast<double>();
  curvature_ += gradient_ + totals.col(1).cast<double>();
  // The term of rank one takes a_k^2 / sum(a), which is about N theta_k^2, off the diagonal again.
  curvature_ =
      (curvature_.cwiseMax(0).array() / (1 - mean_theta_.array()).max(1e-3)).min(tokens_ * mean_theta_.array());
  return logs.colwise().sum().dot(counts_.cast<double>()) / static_cast<double>(points);
}

/// V times the gradient can overshoot where topics share words, so the step ends where the loss's own curvature along
/// it puts the minimum.
CompactQ CompactFit::stepped(const CompactQ& q, double length) const {
  constexpr double kLongestLogitMove = 2;
  const Index logits = q.mean.size();
  const Vector gradient = full_.precision() * (q.mean - full_.prior().mean) + full_.eta() * gradient_.head(logits);
  const Vector move = covariance_.selfadjointView<Eigen::Lower>() * gradient;
  const Vector all = joined(move, Vector::Zero(1));
  const VectorOf<float> centred = (all.array() - all.dot(mean_theta_)).cast<float>();
  VectorOf<float> along(counts_.size());
  multiply_vector(assignments_, Op::transposed, centred.data(), along.data());
  const double bend = move.dot(full_.precision() * move) +
                      full_.eta() * ((along.array().square() / counts_.array()).sum() +
                                     std::max(0.0, gradient_.dot(centred.cast<double>().cwiseAbs2())));
  const double share = std::min({1.0, gradient.dot(move) / std::max(bend, 1e-300),
                                 kLongestLogitMove / std::max(move.cwiseAbs().maxCoeff(), 1e-300)});
  return {q.mean - length * share * move, q.curvature + length / 2 * (full_.eta() * curvature_ - q.curvature)};
}

double CompactFit::divergence(const CompactQ& q) const {
  const Matrix& precision = full_.precision();
  const Vector offset = q.mean - full_.prior().mean;
  double trace = -precision.diagonal().dot(covariance_.diagonal());
  for (Index j = 0; j < offset.size(); ++j)
    trace += 2 * precision.col(j).tail(offset.size() - j).dot(covariance_.col(j).tail(offset.size() - j));
  Vector ratios = full_.prior().cov_factor.diagonal().cwiseQuotient(root_.diagonal());
  simd::log(entries(ratios));
  return (trace + offset.dot(precision * offset) - static_cast<double>(offset.size())) / 2 + ratios.sum();
}

CompactQ CompactFit::solve(double tolerance) {
  constexpr Index kMostCompactSteps = 100;
  constexpr double kShortestCompactStep = 0.2;
  const Index topics = model_.topics.rows();
  CompactQ q{full_.prior().mean, Vector::Constant(topics, full_.eta() * tokens_ / static_cast<double>(topics))};
  const auto objective_at = [&](const CompactQ& at) {
    const double loss = evaluate(at);
    return loss + divergence(at) / full_.eta();
  };
  double objective = objective_at(q);
  double length = 1;
  // The curvature's step is not one of descent, so a step that gains nothing only shortens the later ones.
  for (Index step = 0, small_gains = 0;
       tokens_ > 0 && step < kMostCompactSteps && small_gains < 2 && length > kShortestCompactStep; ++step) {
    q = stepped(q, length);
    const double found = objective_at(q);
    const double gain = std::exchange(objective, found) - found;
    small_gains = std::abs(gain) < tolerance * static_cast<double>(topics) / 4 ? small_gains + 1 : 0;
    if (gain < 0) length *= 0.7;
  }
  return q;
}

}  // namespace lgm
