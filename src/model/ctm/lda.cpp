#include "model/ctm/lda.hpp"

#include <bit>

#include "core/linalg.hpp"
#include "core/simd.hpp"

namespace lgm {
namespace {

constexpr double kTopicPseudoCount = 0.3;  // Added to each topic's count in a document.
constexpr Index kPackWidth = 4;
constexpr Index kWordGroup = 16;  // Words that take each step together, so that their divisions overlap.
// Eigen aligns every buffer, and the padding keeps each column aligned.
using Pack = double __attribute__((vector_size(kPackWidth * sizeof(double))));

const Pack* packs(const double* values) { return reinterpret_cast<const Pack*>(values); }
Pack* packs(double* values) { return reinterpret_cast<Pack*>(values); }
/// max(x, 0), by the sign bit: a comparison of packs would be compiled for the oldest instruction set.
void clamp_at_zero(Pack& pack) {
  using Bits = std::int64_t __attribute__((vector_size(sizeof(Pack))));
  const auto bits = reinterpret_cast<Bits>(pack);
  pack = reinterpret_cast<Pack>(bits & ~(bits >> 63));
}
double sum_of(const Pack& pack) { return (pack[0] + pack[2]) + (pack[1] + pack[3]); }

/// One document's pass. Each array has `size` packs, for each word where there are several.
struct LdaKernel {
  Index size;
  const Pack* counts;
  const Pack* inverse_totals;
  const Pack* in_document;
  const Pack* weights;  ///< in_document * inverse_totals
  Pack* fresh;
  Pack* shares;
  Pack* sums;  ///< Null if the counts do not hold this document.
  double rounder;

  /// At most kWordGroup words. `totals` gets their unnormalised probabilities.
  void update(Words words, double* totals) const {
    const Index count = std::ssize(words);
    std::array<double, kWordGroup> scales{};
    for (Index j = 0; j < count; ++j) {
      Pack total{};
      for (Index k = 0; k < size; ++k) total += counts[words[j].word * size + k] * weights[k];
      for (Index k = 0; sums != nullptr && k < size; k += 2) __builtin_prefetch(sums + words[j].word * size + k);
      totals[j] = sum_of(total);
      scales[j] = 1 / totals[j];
    }
    const double is_counted = sums != nullptr ? 1 : 0;
    for (Index j = 0; j < count; ++j) {
      Pack total{};
      for (Index k = 0; k < size; ++k) {
        const Pack of_all = counts[words[j].word * size + k];
        const Pack own = of_all * weights[k] * scales[j];
        Pack of_word = of_all - kWordPseudoCount - is_counted * own;
        Pack of_document = in_document[k] - kTopicPseudoCount - own;
        clamp_at_zero(of_word);
        clamp_at_zero(of_document);
        total += shares[j * size + k] =
            (of_word + kWordPseudoCount) * inverse_totals[k] * (of_document + kTopicPseudoCount);
      }
      scales[j] = words[j].count / sum_of(total);
    }
    for (Index k = 0; k < size; ++k) {
      Pack total{};
      for (Index j = 0; j < count; ++j) {
        const Pack tokens = shares[j * size + k] * scales[j];
        total += tokens;
        if (sums != nullptr) sums[words[j].word * size + k] += (tokens + rounder) - rounder;
      }
      fresh[k] += total;
    }
  }
};

}  // namespace

Index padded_size(Index topics) { return (topics + kPackWidth - 1) / kPackWidth * kPackWidth; }

TopicCounts::TopicCounts(Index topics, Index words, Index corpus_tokens)
    : values(Matrix::Zero(padded_size(topics), words)),
      rounder(3 * static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(corpus_tokens + 1)))) {}

LdaPass::LdaPass(const Matrix& padded, const Vector& inverse_totals)
    : counts_(padded), inverse_totals_(inverse_totals), work_(Matrix::Zero(padded.rows(), 3 + kWordGroup)) {}

double LdaPass::update(Words words, Vector& by_topic, TopicCounts* out, bool wants_loss) {
  const Index topics = by_topic.size();
  work_.col(0).head(topics) = by_topic.array() + kTopicPseudoCount;
  work_.col(1) = work_.col(0).cwiseProduct(inverse_totals_);
  work_.col(2).setZero();
  totals_.resize(std::ssize(words));
  const auto work = [&](Index column) { return packs(work_.col(column).data()); };
  const LdaKernel kernel{counts_.rows() / kPackWidth,
                         packs(counts_.data()),
                         packs(inverse_totals_.data()),
                         work(0),
                         work(1),
                         work(2),
                         work(3),
                         out != nullptr ? packs(out->values.data()) : nullptr,
                         out != nullptr ? out->rounder : 0};
  simd::dispatch([kernel, words, totals = totals_.data()] {
    for (Index first = 0; first < std::ssize(words); first += kWordGroup) {
      kernel.update(words.subspan(first, std::min(kWordGroup, std::ssize(words) - first)), totals + first);
    }
  });
  by_topic = work_.col(2).head(topics);
  if (!wants_loss) return 0;
  totals_ /= work_.col(0).sum();
  simd::log(entries(totals_));
  double value = 0;
  for (Index j = 0; j < totals_.size(); ++j) value -= words[j].count * totals_[j];
  return value;
}

double LdaPass::loss(Words words, const Vector& by_topic) const {
  const Index topics = by_topic.size();
  Vector weights = by_topic.array() + kTopicPseudoCount;
  weights = weights.cwiseProduct(inverse_totals_.head(topics)) / weights.sum();
  double value = 0;
  for (const auto& [word, count] : words) value -= count * std::log(counts_.col(word).head(topics).dot(weights));
  return value;
}

Vector logits_of(const Vector& by_topic) {
  const Index logits = by_topic.size() - 1;
  Vector ratios = (by_topic.head(logits).array() + kTopicPseudoCount) / (by_topic[logits] + kTopicPseudoCount);
  simd::log(entries(ratios));
  return ratios;
}

Vector tokens_by_topic(const Vector& logits, double tokens) {
  Vector shares = joined(logits, Vector::Zero(1));
  simd::exp(entries(shares));
  const double total = tokens + kTopicPseudoCount * static_cast<double>(shares.size());
  return (shares.array() * (total / shares.sum()) - kTopicPseudoCount).max(0);
}

Matrix covariance_of(const Vector& by_topic, const Matrix& prior_precision) {
  const Vector head = by_topic.head(by_topic.size() - 1);
  Matrix precision = prior_precision - head * (head / std::max(1.0, by_topic.sum())).transpose();
  precision.diagonal() += head;
  return invert(std::move(precision));
}

}  // namespace lgm
