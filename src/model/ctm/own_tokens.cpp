#include "model/ctm/own_tokens.hpp"

#include "core/simd.hpp"
#include "model/ctm/lda.hpp"

namespace lgm {

OwnTokens::OwnTokens(const TopicModel& model, Index corpus_tokens) {
  const Vector totals = static_cast<double>(corpus_tokens) * model.shares.array() +
                        kWordPseudoCount * static_cast<double>(model.topics.cols());
  inverse_counts_ = (totals.asDiagonal() * model.topics).cwiseMax(kWordPseudoCount).cast<float>().cwiseInverse();
}

void OwnTokens::leave_out(Index word, std::span<float> by_topic) const {
  constexpr float kMostLeftOut = 4;  // Or a very long document would lose the topics that it has mostly made itself.
  simd::dispatch([size = std::ssize(by_topic), tokens = by_topic.data(), inverse = &inverse_counts_(0, word)] {
    float before = 0;
#pragma omp simd reduction(+ : before)
    for (Index k = 0; k < size; ++k) before += tokens[k];
    if (!(before > 0)) return;

    const float share = before > kMostLeftOut ? kMostLeftOut / before : 1;
    float after = 0;
#pragma omp simd reduction(+ : after)
    for (Index k = 0; k < size; ++k) {
      tokens[k] *= std::max(1 - share * tokens[k] * inverse[k], static_cast<float>(kWordPseudoCount) * inverse[k]);
      after += tokens[k];
    }
#pragma omp simd
    for (Index k = 0; k < size; ++k) tokens[k] *= before / after;
  });
}

}  // namespace lgm
