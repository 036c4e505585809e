// The correlated topic model. A document draws w ~ N(mu, Sigma), and its words from the topics in the proportions
// theta = softmax(w, 0).
#pragma once

#include <optional>

#include "core/record.hpp"

namespace lgm {

struct Gaussian {
  Vector mean;
  Matrix cov_factor;  ///< A root of the covariance. DocumentFit needs the lower Cholesky factor.

  /// Nothing unless the covariance is positive definite.
  static std::optional<Gaussian> from(Vector mean, Matrix covariance);
};

/// What has been learned of the covariates. Without any, or before the first update, it is empty.
struct Prevalence {
  Matrix coefficients;  ///< Gamma has a row for each column of the model matrix.
  Vector theta;         ///< That of the formula's terms.
  // These two give the coefficients' uncertainty.
  Matrix gram;
  Matrix mean_covariance;  ///< The mean of the documents' V.

  static void fields(auto& self, auto visit) {
    visit("coefficients", self.coefficients);
    visit("theta", self.theta);
    visit("gram", self.gram);
    visit("mean_covariance", self.mean_covariance);
  }
};

struct TopicModel {
  static constexpr Index kMostTopics = 500;

  Matrix topics;  ///< A row for each topic and a column for each word. A word that the model does not know has zeros.
  Vector prior_mean;
  Matrix prior_covariance;
  Vector shares;  ///< Each topic's share of the training tokens.

  Prevalence prevalence = {};  ///< With it, `prior_mean` is the mean over the training documents.

  /// With mu = 0 and the Sigma of K independent logits of variance 4.
  static TopicModel with_topics(Matrix topics);

  [[nodiscard]] Index size() const { return topics.rows(); }
  [[nodiscard]] Index logits() const { return size() - 1; }
  [[nodiscard]] bool knows(Index word) const { return word < topics.cols() && topics.col(word).sum() > 0; }
  [[nodiscard]] Gaussian prior() const;
  /// That of one document, given the covariates of all.
  [[nodiscard]] Vector prior_mean_of(const Matrix& covariates, Index document) const;
  /// The correlations of the K logits after their mean is subtracted, which treats all topics alike.
  [[nodiscard]] Matrix correlations() const;

  /// Sets its entries in a record, which may hold others.
  void save(Record& record) const;
  static TopicModel load(const Record& record);
};

/// Divides each row by its sum.
Matrix normalised(Matrix weights);

/// softmax(w, 0) for each row w = mean + cov_factor z of the points z.
void proportions_at(const Gaussian& q, const Matrix& points, Matrix& out);

}  // namespace lgm
