#include "model/ctm/lda.hpp"

#include <bit>
#include <cstring>

#include "core/linalg.hpp"
#include "core/simd.hpp"

namespace lgm {
namespace {

constexpr Index kPackWidth = 16;
constexpr Index kWordGroup = 16;  // Words that take each step together, so that their divisions overlap.

// NOLINTBEGIN(modernize-use-using): GCC ignores the attribute in an alias that depends on a template's parameter.
template <int kBytes>
struct LdaPacks {
  typedef float Floats __attribute__((vector_size(kBytes)));

  typedef std::int32_t Integers __attribute__((vector_size(kBytes)));
};
// NOLINTEND(modernize-use-using)

/// One document's pass. Each array has `size` numbers, for each word where there are several. Eigen aligns every
/// buffer, and the padding keeps each column aligned.
template <int kBytes>
struct LdaKernel {
  static constexpr Index kLanes = kBytes / sizeof(float);
  using Pack = typename LdaPacks<kBytes>::Floats;

  using Bits = typename LdaPacks<kBytes>::Integers;

  Index size;
  const float* counts;
  const float* inverse_totals;
  float* work;   ///< The document's counts, those times `inverse_totals`, its new counts, and the words' shares.
  double* sums;  ///< Null if the counts do not hold this document.
  float rounder;
  float weight;
  const float* of_topics;

  [[gnu::always_inline]] static const Pack& at(const float* values, Index k) {
    return *reinterpret_cast<const Pack*>(values + k);
  }
  [[gnu::always_inline]] static Pack& at(float* values, Index k) { return *reinterpret_cast<Pack*>(values + k); }

  /// max(x, 0), by the sign bit: a comparison of packs would be compiled for the oldest instruction set.
  [[gnu::always_inline]] static void clamp_at_zero(Pack& pack) {
    const auto bits = reinterpret_cast<Bits>(pack);
    pack = reinterpret_cast<Pack>(bits & ~(bits >> 31));
  }

  [[gnu::always_inline]] static float sum_of(const Pack& pack) {
    using Quad = float __attribute__((vector_size(16)));
    std::array<float, kLanes> lanes{};
    std::memcpy(lanes.data(), &pack, sizeof pack);
    Quad total{lanes[0], lanes[1], lanes[2], lanes[3]};
    for (Index k = 4; k < kLanes; k += 4) total += Quad{lanes[k], lanes[k + 1], lanes[k + 2], lanes[k + 3]};
    return (total[0] + total[2]) + (total[1] + total[3]);
  }

  /// At most kWordGroup words. `totals` gets their unnormalised probabilities.
  [[gnu::always_inline]] void update(Words words, double* totals) const {
    constexpr auto kOfWord = static_cast<float>(kWordPseudoCount);

    const Index count = std::ssize(words);
    const float* weights = work + size;
    float* shares = work + 3 * size;
    std::array<float, kWordGroup> scales{};
    for (Index j = 0; j < count; ++j) {
      Pack total{};
      for (Index k = 0; k < size; k += kLanes) total += at(counts, words[j].word * size + k) * at(weights, k);
      for (Index k = 0; sums != nullptr && k < size; k += 8) __builtin_prefetch(sums + words[j].word * size + k);
      totals[j] = sum_of(total);
      scales[j] = 1 / sum_of(total);
    }
    const float is_counted = sums != nullptr ? 1 : 0;
    for (Index j = 0; j < count; ++j) {
      Pack total{};
      for (Index k = 0; k < size; k += kLanes) {
        const Pack of_all = at(counts, words[j].word * size + k);
        const Pack own = of_all * at(weights, k) * scales[j];
        Pack of_word = of_all - kOfWord - is_counted * own;
        Pack of_document = at(work, k) - own;
        clamp_at_zero(of_word);
        clamp_at_zero(of_document);
        total += at(shares, j * size + k) =
            (of_word + kOfWord) * at(inverse_totals, k) * (of_document + at(of_topics, k));
      }
      scales[j] = weight * static_cast<float>(words[j].count) / sum_of(total);
    }
    for (Index k = 0; k < size; k += kLanes) {
      Pack total{};
      for (Index j = 0; j < count; ++j) {
        const Pack tokens = at(shares, j * size + k) * scales[j];
        total += tokens;
        if (sums == nullptr) continue;
        const Pack rounded = (tokens + rounder) - rounder;
        double* to = sums + words[j].word * size + k;
#pragma omp simd
        for (Index lane = 0; lane < kLanes; ++lane) to[lane] += rounded[lane];
      }
      at(work, 2 * size + k) += total;
    }
  }
};

}  // namespace

Index padded_size(Index topics) { return (topics + kPackWidth - 1) / kPackWidth * kPackWidth; }

/// Under a symmetric Dirichlet(a) the probability is (a + 1) / (K a + 1). This gives twice that a, which is nearer to
/// the logistic normal in the small shares.
double topic_pseudo_count_for(double coincidence, Index topics) {
  constexpr double kLargest = 1.5;
  return std::clamp(2 * (1 - coincidence) / std::max(1e-9, static_cast<double>(topics) * coincidence - 1),
                    kTopicPseudoCount, kLargest);
}

Vector prior_proportions_of(const Matrix& counts) {
  constexpr double kPower = 2.5;
  constexpr double kFloor = 0.1;  // Of the mean weight. It keeps a small topic alive.
  Vector weights = (counts * Vector::Ones(counts.cols())).array().pow(kPower);
  weights.array() += kFloor * weights.mean();
  return weights / weights.sum();
}

Vector topic_pseudo_counts_of(double mean, const Vector& proportions) {
  return mean + kTopicPseudoCount * (static_cast<double>(proportions.size()) * proportions.array() - 1);
}

TopicCounts::TopicCounts(Index topics, Index words, Index corpus_tokens)
    : values(Matrix::Zero(padded_size(topics), words)),
      rounder(3 * static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(corpus_tokens + 1)))) {}

void TopicCounts::add(Index word, std::span<const float> tokens) {
  simd::each(std::ssize(tokens), [to = values.col(word).data(), from = tokens.data(), grid = rounder](Index k) {
    to[k] += (from[k] + grid) - grid;
  });
}

LdaCounts::LdaCounts(const Matrix& counts, const Vector& of_topics)
    : padded(MatrixOf<float>::Zero(padded_size(counts.rows()), counts.cols())),
      inverse_totals(VectorOf<float>::Zero(padded.rows())),
      topic_pseudo_counts(VectorOf<float>::Zero(padded.rows())) {
  topic_pseudo_counts.head(counts.rows()) = of_topics.cast<float>();
  padded.topRows(counts.rows()) = counts.cast<float>();
  inverse_totals.head(counts.rows()) = (counts * Vector::Ones(counts.cols())).cwiseInverse().cast<float>();
}

LdaPass::LdaPass(const LdaCounts& counts)
    : counts_(counts), work_(MatrixOf<float>::Zero(counts.padded.rows(), 3 + kWordGroup)) {}

double LdaPass::update(Words words, double weight, Eigen::Ref<Vector> by_topic, TopicCounts* out, bool wants_loss) {
  const Index topics = by_topic.size();

  work_.col(0).head(topics) = by_topic.cast<float>();
  work_.col(1) = (work_.col(0) + counts_.topic_pseudo_counts).cwiseProduct(counts_.inverse_totals);
  work_.col(2).setZero();
  totals_.resize(std::ssize(words));
  // A float has 29 bits fewer than a double, so this rounds to the same grid as the double does.
  const auto rounder = static_cast<float>(out != nullptr ? out->rounder * 0x1p-29 : 0);
  simd::dispatch_by_bytes(
      simd::kWidest, [&](auto bytes) __attribute__((always_inline)) {
        const LdaKernel<bytes()> kernel{work_.rows(),
                                        counts_.padded.data(),
                                        counts_.inverse_totals.data(),
                                        work_.data(),
                                        out != nullptr ? out->values.data() : nullptr,
                                        rounder,
                                        static_cast<float>(weight),
                                        counts_.topic_pseudo_counts.data()};
        for (Index first = 0; first < std::ssize(words); first += kWordGroup)
          kernel.update(words.subspan(first, std::min(kWordGroup, std::ssize(words) - first)), totals_.data() + first);
      });
  const double total = by_topic.sum() + counts_.topic_pseudo_counts.sum();
  by_topic = work_.col(2).head(topics).cast<double>();
  if (!wants_loss) return 0;
  totals_ /= total;
  simd::log(entries(totals_));
  double value = 0;
  for (Index j = 0; j < totals_.size(); ++j) value -= words[j].count * totals_[j];
  return value;
}

double LdaPass::loss(Words words, const Vector& by_topic) const {
  const Index topics = by_topic.size();
  Vector weights = by_topic + counts_.topic_pseudo_counts.head(topics).cast<double>();
  weights = weights.cwiseProduct(counts_.inverse_totals.head(topics).cast<double>()) / weights.sum();
  double value = 0;
  for (const auto& [word, count] : words)
    value -= count * std::log(counts_.padded.col(word).head(topics).cast<double>().dot(weights));
  return value;
}

/// A logit's variance is about 1 / (n + 1 / 4) at first, and it raises the topic's expected share by half of that.
Vector mean_logits_of(const Vector& by_topic, const Vector& pseudo_counts) {
  Vector logs = by_topic + pseudo_counts;
  simd::log(entries(logs));
  logs.array() -= 0.5 / (by_topic.array() + 0.25);
  return logs.head(logs.size() - 1).array() - logs[logs.size() - 1];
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
