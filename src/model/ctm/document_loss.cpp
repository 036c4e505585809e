#include "model/ctm/document_loss.hpp"

#include "core/linalg.hpp"
#include "core/simd.hpp"

namespace lgm {
namespace {

constexpr double kLeastProbability = 1e-70;  // Keeps a count / a product of four probabilities finite.

}  // namespace

TopicLoss topic_loss_of(Objective objective) {
  if (objective == Objective::elbo) return TopicLoss::elbo;
  if (objective == Objective::direct) return TopicLoss::direct;
  return objective == Objective::mean_field ? TopicLoss::mean_field : TopicLoss::collapsed;
}

void DocumentLoss::set_words(Words words) {
  words_.clear();
  counts_.resize(std::ssize(words));
  for (const auto& [word, count] : words) {
    if (!model_.knows(word)) continue;
    counts_[std::ssize(words_)] = count;
    words_.push_back(word);
  }
  counts_.conservativeResize(std::ssize(words_));
  beta_.resize(model_.size(), counts_.size());
  for (Index j = 0; j < counts_.size(); ++j) beta_.col(j) = model_.topics.col(words_[j]);
}

/// -sum_y c_y E log beta_y' theta
double DocumentLoss::collapsed(bool wants_slopes) {
  const Index points = theta_.rows();
  const Index quarter = points / 4;
  const Index words = counts_.size();
  ratios_.resize(points, words);
  logs_.resize(quarter, words);
  multiply(theta_, Op::plain, beta_, Op::plain, ratios_);
  // Four points share one logarithm and one division.
  simd::dispatch([=, all = ratios_.data(), products = logs_.data(), counts = counts_.data()] {
    for (Index j = 0; j < words; ++j) {
      double* p = all + j * points;
#pragma omp simd
      for (Index s = 0; s < quarter; ++s) {
        const double a = p[s] + kLeastProbability;
        const double b = p[s + quarter] + kLeastProbability;
        const double c = p[s + 2 * quarter] + kLeastProbability;
        const double d = p[s + 3 * quarter] + kLeastProbability;
        products[j * quarter + s] = (a * b) * (c * d);
        const double share = counts[j] / ((a * b) * (c * d));
        p[s] = share * (c * d) * b;
        p[s + quarter] = share * (c * d) * a;
        p[s + 2 * quarter] = share * (a * b) * d;
        p[s + 3 * quarter] = share * (a * b) * c;
      }
    }
  });
  simd::log(entries(logs_));
  if (wants_slopes) multiply(ratios_, Op::plain, beta_, Op::transposed, pull_);
  return -logs_.colwise().sum().dot(counts_) / static_cast<double>(points);
}

/// `elbo`: -sum_y c_y E[theta]' log beta_y. `direct`: -sum_y c_y log beta_y' E[theta].
double DocumentLoss::through_mean(TopicSlopes* slopes) {
  Vector pull(model_.size());
  double value = 0;
  if (latest_ == TopicLoss::elbo) {
    logs_ = beta_.array() + kLeastProbability;
    simd::log(entries(logs_));
    multiply_vector(logs_, Op::plain, counts_.data(), pull.data());
    value = -pull.dot(mean_theta_);
  } else {
    logs_.resize(counts_.size(), 1);
    multiply_vector(beta_, Op::transposed, mean_theta_.data(), logs_.data());
    ratios_ = counts_.array() / (logs_.array() += kLeastProbability);
    simd::log(entries(logs_));
    multiply_vector(beta_, Op::plain, ratios_.data(), pull.data());
    value = -logs_.col(0).dot(counts_);
  }
  if (slopes == nullptr) return value;
  pull_.rowwise() = pull.transpose();
  if (latest_ == TopicLoss::elbo) return value;
  // The slope of E[theta] in the mean is E[diag theta - theta theta'].
  Matrix jacobian = inner_product(theta_, theta_) / -static_cast<double>(theta_.rows());
  jacobian.diagonal() += mean_theta_;
  const Vector scale = ratios_.array() / counts_.array().sqrt();
  slopes->curvature = outer_square(product(jacobian.topRows(model_.logits()), beta_ * scale.asDiagonal()));
  return value;
}

/// -sum_y c_y log beta_y' exp(m) + N log sum exp(m + v / 2)
double DocumentLoss::mean_field(const Gaussian& q, TopicSlopes* slopes) {
  const Index logits = model_.logits();
  const auto softmax = [&](const Vector& w, Vector& out) {
    out = joined(w, Vector::Zero(1));
    const double top = out.maxCoeff();
    out.array() -= top;
    simd::exp(entries(out));
    const double total = out.sum();
    out /= total;
    return top + std::log(total);
  };
  Vector spread;
  const double gap = softmax(q.mean + q.cov_factor.diagonal().cwiseAbs2() / 2, spread) - softmax(q.mean, mean_theta_);
  const double value = through_mean(nullptr) + tokens() * gap;
  if (slopes == nullptr) return value;
  const Vector expected = tokens() * spread.head(logits);
  slopes->mean = expected - mean_theta_.cwiseProduct(product(beta_, ratios_)).head(logits);
  slopes->cov_factor = expected.cwiseProduct(q.cov_factor.diagonal()).asDiagonal();
  slopes->curvature = Matrix(expected.asDiagonal()) - expected * spread.head(logits).transpose();
  return value;
}

/// If u is the gradient in the proportions theta, the gradient in the logits w is theta * (u - theta'u).
void DocumentLoss::chain_to_q(const Matrix& points, TopicSlopes& slopes) {
  const Index logits = model_.logits();
  Vector level = Vector::Zero(points.rows());
  for (Index k = 0; k <= logits; ++k) level += theta_.col(k).cwiseProduct(pull_.col(k));
  const double each = 1 / static_cast<double>(points.rows());
  for (Index k = 0; k < logits; ++k) pull_.col(k) = each * theta_.col(k).cwiseProduct(level - pull_.col(k));
  slopes.mean = pull_.leftCols(logits).colwise().sum();
  slopes.cov_factor = inner_product(pull_.leftCols(logits), points);
}

double DocumentLoss::evaluate(TopicLoss loss, const Gaussian& q, const Matrix& points, TopicSlopes* slopes) {
  latest_ = loss;
  if (loss == TopicLoss::mean_field && !words_.empty()) return mean_field(q, slopes);
  proportions_at(q, points, theta_);
  mean_theta_ = theta_.colwise().mean();
  pull_.setZero(theta_.rows(), theta_.cols());
  if (slopes != nullptr) slopes->curvature.resize(0, 0);
  double value = 0;
  if (!words_.empty()) value = loss == TopicLoss::collapsed ? collapsed(slopes != nullptr) : through_mean(slopes);
  if (slopes != nullptr) chain_to_q(points, *slopes);
  return value;
}

Risks DocumentLoss::risks(const Gaussian& q, const Matrix& points) {
  const double two_a = evaluate(TopicLoss::elbo, q, points);
  if (words_.empty()) return {0, 0, 0};
  latest_ = TopicLoss::direct;
  const double bayes = through_mean(nullptr);
  latest_ = TopicLoss::collapsed;
  const double gibbs = collapsed(false);
  return {bayes, gibbs, beta_.minCoeff() > 0 ? two_a : kInfinity};
}

const Matrix& DocumentLoss::assignments() {
  assignments_.resize(model_.size(), counts_.size());
  if (words_.empty()) return assignments_;
  if (latest_ == TopicLoss::collapsed) {
    multiply(theta_, Op::transposed, ratios_, Op::plain, assignments_);
    assignments_.array() *= beta_.array() * (1 / static_cast<double>(theta_.rows()));
  } else if (latest_ == TopicLoss::elbo) {
    assignments_ = mean_theta_ * counts_.transpose();
  } else {
    assignments_ = mean_theta_.asDiagonal() * beta_ * ratios_.col(0).asDiagonal();
  }
  return assignments_;
}

}  // namespace lgm
