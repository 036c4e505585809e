#include <fstream>
#include <nlohmann/json.hpp>

#include "core/random.hpp"
#include "loss/points.hpp"
#include "model/ctm/document_fit.hpp"
#include "model/ctm/lda.hpp"
#include "property.hpp"

namespace lgm {
namespace {

Matrix matrix_of(const nlohmann::json& json) {
  if (!json[0].is_array()) return as_vector(json.get<std::vector<double>>());
  return Matrix::NullaryExpr(std::ssize(json), std::ssize(json[0]),
                             [&](Index i, Index j) { return json[i][j].get<double>(); });
}

class TopicReference : public testing::TestWithParam<const char*> {
 protected:
  TopicReference() {
    for (const double count : input_["counts"])
      words_.push_back({static_cast<std::int32_t>(words_.size()), static_cast<std::int32_t>(count)});
    document_.set_words(words_);
  }
  static double distance(const Matrix& found, const nlohmann::json& expected) {
    return (found - matrix_of(expected)).cwiseAbs().maxCoeff();
  }

  nlohmann::json all_ = nlohmann::json::parse(std::ifstream(LGM_TEST_DATA "/topic_model.json"));
  nlohmann::json input_ = all_["input"];
  TopicModel model_{matrix_of(input_["beta"]), matrix_of(input_["mu"]), matrix_of(input_["Sigma"]), {}};
  TopicLoss loss_ = topic_loss_of(named<Objective>(GetParam()));
  DocumentFit fit_{model_, loss_, 1};
  std::vector<Entry> words_;
  DocumentLoss document_{model_};
  Matrix points_ = normal_points(1 << 16, 2, 0);
};

TEST_P(TopicReference, ValuesAndGradientsAtTheProbe) {
  const Gaussian q{matrix_of(input_["probe_m"]), matrix_of(input_["probe_L"])};
  const nlohmann::json& expected = all_[GetParam()]["probe"];
  TopicSlopes slopes;
  EXPECT_NEAR(document_.evaluate(loss_, q, points_, &slopes) + fit_.divergence(q), expected["objective"], 2e-4);
  EXPECT_LT(distance(slopes.mean + fit_.precision() * (q.mean - model_.prior_mean), expected["d_m"]), 1e-3);
  slopes.cov_factor += fit_.precision() * q.cov_factor;
  slopes.cov_factor.diagonal() -= q.cov_factor.diagonal().cwiseInverse();
  EXPECT_LT(distance(slopes.cov_factor.triangularView<Eigen::Lower>(), expected["d_L"]), 1e-3);
}

TEST_P(TopicReference, TheDocumentStepFindsTheOptimumAndItsStatistics) {
  const nlohmann::json& expected = all_[GetParam()];
  const Gaussian q = fit_.solve(document_, points_, 1e-12);
  EXPECT_LT(distance(q.mean, expected["m"]), 1e-3);
  EXPECT_LT(distance(q.cov_factor * q.cov_factor.transpose(), expected["V"]), 1e-3);
  EXPECT_NEAR(document_.evaluate(loss_, q, points_) + fit_.divergence(q), expected["objective"], 2e-4);
  EXPECT_LT(distance(document_.assignments(), expected["topic_word_statistics"]), 1e-3);
}

INSTANTIATE_TEST_SUITE_P(Objectives, TopicReference, testing::Values("elbo", "collapsed", "direct"));

TEST(TopicLoss, SlopesAreThoseOfTheValueAndTheBoundsAreInOrder) {
  for_all([] {
    const Index topics = between(2, 6);
    const Random random(between(0, 1000), Purpose::truth);
    const TopicModel model = TopicModel::with_topics(
        normalised(Matrix::NullaryExpr(topics, 7, [&](Index k, Index y) { return square(random.uniform(k, y)); })));
    const std::vector<Entry> words{{0, 3}, {2, 1}, {6, static_cast<std::int32_t>(between(1, 40))}};
    const Matrix points = normal_points(40, topics - 1, 0, between(0, 63));
    const Gaussian q{Vector::NullaryExpr(topics - 1, [&] { return uniform(-3, 3); }),
                     Matrix(Vector::NullaryExpr(topics - 1, [&] { return uniform(0.1, 2); }).asDiagonal())};
    DocumentLoss document(model);
    document.set_words(words);
    const auto loss = static_cast<TopicLoss>(between(0, 3));
    const Index j = between(0, topics - 2);
    const Index k = loss == TopicLoss::mean_field ? j : between(0, j);
    const auto shifted = [&](double of_mean, double of_root) {
      Gaussian at = q;
      at.mean[j] += of_mean;
      at.cov_factor(j, k) += of_root;
      return document.evaluate(loss, at, points);
    };
    TopicSlopes slopes;
    document.evaluate(loss, q, points, &slopes);
    RC_ASSERT(std::abs(document.assignments().sum() - document.tokens()) < 1e-9);
    RC_ASSERT(std::abs(slopes.mean[j] - (shifted(1e-5, 0) - shifted(-1e-5, 0)) / 2e-5) < 1e-6);
    RC_ASSERT(std::abs(slopes.cov_factor(j, k) - (shifted(0, 1e-5) - shifted(0, -1e-5)) / 2e-5) < 1e-6);
    const Risks risks = document.risks(q, points);
    RC_ASSERT(risks.bayes <= risks.gibbs && risks.gibbs <= risks.two_a);
  });
}

TEST(TopicCounts, DoNotDependOnTheOrder) {
  for_all([] {
    std::vector<double> terms(between(2, 50));
    for (double& term : terms) term = uniform(0, 20) / 7;
    TopicCounts forward(1, 1, 150);
    TopicCounts backward(1, 1, 150);
    for (std::size_t i = 0; i < terms.size(); ++i) {
      forward.add(0, 0, terms[i]);
      backward.add(0, 0, terms[terms.size() - 1 - i]);
    }
    RC_ASSERT(forward.values == backward.values && std::abs(forward.values(0, 0) - as_vector(terms).sum()) < 1e-10);
  });
}

}  // namespace
}  // namespace lgm
