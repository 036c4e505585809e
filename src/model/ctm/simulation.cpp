#include "model/ctm/simulation.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <numeric>

#include "core/linalg.hpp"
#include "core/random.hpp"
#include "loss/special.hpp"

namespace lgm {
namespace {

TopicModel draw_truth(Index topics, Index words, const Random& random) {
  constexpr double kConcentration = 0.1;
  constexpr double kVariance = 2;
  constexpr double kCorrelation = 0.7;
  const Matrix weights = Matrix::NullaryExpr(
      topics, words, [&](Index k, Index y) { return gamma_quantile(kConcentration, random.uniform(k, y)); });
  TopicModel truth = TopicModel::with_topics(normalised(weights));
  Matrix free_logits = Matrix::Identity(topics, topics);
  for (Index k = 0; k + 1 < topics; k += 2) free_logits(k, k + 1) = free_logits(k + 1, k) = kCorrelation;
  Matrix less_last = Matrix::Identity(topics, topics - 1);
  less_last.row(topics - 1).setConstant(-1);
  truth.prior_covariance = kVariance * congruence(less_last, free_logits);
  return truth;
}

/// The first place at which the running sum passes a uniform draw.
Index pick(ConstSpan cumulative, std::uint64_t bits) {
  const double level = static_cast<double>(bits >> 11) * 0x1p-53 * cumulative.back();
  return std::upper_bound(cumulative.begin(), cumulative.end() - 1, level) - cumulative.begin();
}

}  // namespace

CorpusSimulation::CorpusSimulation(Index topics, Index words, Index length, std::uint64_t seed)
    : length_(length),
      seed_(seed),
      truth_(draw_truth(topics, words, Random(seed, Purpose::truth))),
      prior_(truth_.prior()),
      cumulative_(truth_.topics.transpose()) {
  for (auto column : cumulative_.colwise()) std::partial_sum(column.begin(), column.end(), column.begin());
}

std::string CorpusSimulation::documents(Index first, Index count) const {
  const Random logits(seed_, Purpose::features);
  const Random tokens(seed_, Purpose::responses);
  fmt::memory_buffer text;
  Matrix theta;
  std::vector<Index> words(length_);
  for (Index document = first; document < first + count; ++document) {
    proportions_at(prior_,
                   Matrix::NullaryExpr(1, truth_.logits(), [&](Index, Index k) { return logits.normal(document, k); }),
                   theta);
    std::partial_sum(theta.data(), theta.data() + theta.size(), theta.data());
    for (Index t = 0; t < length_; ++t) {
      const std::uint64_t bits = tokens.bits(document, t);
      words[t] =
          pick({cumulative_.col(pick(entries(theta), bits)).data(), static_cast<std::size_t>(cumulative_.rows())},
               split_mix(bits));
    }
    std::ranges::sort(words);
    fmt::memory_buffer pairs;
    Index distinct = 0;
    for (auto run = words.begin(); run != words.end(); ++distinct) {
      const auto end = std::upper_bound(run, words.end(), *run);
      fmt::format_to(fmt::appender(pairs), FMT_COMPILE(" {}:{}"), *run, end - run);
      run = end;
    }
    fmt::format_to(fmt::appender(text), "{}{}\n", distinct, std::string_view(pairs.data(), pairs.size()));
  }
  return fmt::to_string(text);
}

}  // namespace lgm
