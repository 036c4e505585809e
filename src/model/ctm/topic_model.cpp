#include "model/ctm/topic_model.hpp"

#include "core/linalg.hpp"
#include "core/serialize.hpp"
#include "core/simd.hpp"

namespace lgm {

std::optional<Gaussian> Gaussian::from(Vector mean, Matrix covariance) {
  auto cov_factor = cholesky(std::move(covariance));
  if (!cov_factor || !mean.allFinite()) return std::nullopt;
  return Gaussian{std::move(mean), std::move(*cov_factor)};
}

TopicModel TopicModel::with_topics(Matrix topics) {
  const Index size = topics.rows();
  return {std::move(topics), Vector::Zero(size - 1), 4 * (Matrix::Identity(size - 1, size - 1).array() + 1),
          Vector::Constant(size, 1 / static_cast<double>(size))};
}

Gaussian TopicModel::prior() const {
  auto found = Gaussian::from(prior_mean, prior_covariance);
  if (!found) throw std::runtime_error("the topics' covariance is not positive definite.");
  return std::move(*found);
}

Matrix TopicModel::correlations() const {
  const Matrix centring = Matrix::Identity(logits(), size()).array() - 1 / static_cast<double>(size());
  const Matrix covariance = congruence(centring, prior_covariance);
  const Vector scale = covariance.diagonal().cwiseSqrt().cwiseInverse();
  return scale.asDiagonal() * covariance * scale.asDiagonal();
}

void TopicModel::save(Record& record) const {
  record.set_matrix("topics", topics, "topic", "word").set_vector("topic_shares", shares, "topic");
  record.set_vector("prior_mean", prior_mean, "logit")
      .set_matrix("prior_covariance", prior_covariance, "logit", "logit2");
  if (prevalence.coefficients.size() > 0) record.set_group("prevalence", to_record(prevalence));
}

TopicModel TopicModel::load(const Record& record) {
  return {record.matrix("topics"), record.vector("prior_mean"), record.matrix("prior_covariance"),
          record.vector("topic_shares"),
          record.has("prevalence") ? from_record<Prevalence>(record.group("prevalence")) : Prevalence()};
}

Matrix normalised(Matrix weights) {
  const Vector scale = (weights * Vector::Ones(weights.cols())).cwiseInverse();
  for (auto column : weights.colwise()) column.array() *= scale.array();
  return weights;
}

void proportions_at(const Gaussian& q, const Matrix& points, Matrix& out) {
  const Index count = points.rows();
  const Index logits = q.mean.size();
  out.resize(count, logits + 1);
  multiply(points, Op::plain, q.cov_factor, Op::transposed, out.leftCols(logits));
  Vector per_point = Vector::Zero(count);
  for (Index k = 0; k < logits; ++k) per_point = per_point.cwiseMax((out.col(k).array() += q.mean[k]).matrix());
  out.col(logits).setZero();
  out.colwise() -= per_point;
  simd::exp(entries(out));
  per_point.setZero();
  for (Index k = 0; k <= logits; ++k) per_point += out.col(k);
  per_point = per_point.cwiseInverse();
  out = per_point.asDiagonal() * out;
}

Vector TopicModel::prior_mean_of(const Matrix& covariates, Index document) const {
  return prevalence.coefficients.size() > 0 ? prevalence.coefficients.transpose() * covariates.col(document)
                                            : prior_mean;
}

}  // namespace lgm
