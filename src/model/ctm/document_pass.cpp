// One pass over a rank's documents.
#include "model/ctm/documents.hpp"

#include <list>
#include <mutex>

#include "core/linalg.hpp"
#include "core/random.hpp"
#include "core/simd.hpp"
#include "model/ctm/inference.hpp"
#include "model/ctm/own_tokens.hpp"
#include "model/panel_sums.hpp"

namespace lgm {
namespace {

constexpr Index kCompactTrainingPoints = 16;

/// What the threads of one pass share.
struct Shared {
  Shared(const CorpusQuery& asked, const TopicModel& of, const Spec& spec, const Corpus& corpus)
      : query(asked), model(of), fit(of, asked.loss, spec.eta()) {
    const bool steps = query.sweep == Sweep::step;
    const Index logits = model.prior_mean.size();
    const Index covariates = corpus.covariates.rows();
    totals = layout.add(true, 5);
    by_topic = layout.add(true, model.size());
    means = layout.add(steps, logits);
    squares = layout.add(steps, triangle_size(logits));
    plain_loss = layout.add(true, 2);
    gram = layout.add(steps, covariates * covariates);
    cross = layout.add(steps, covariates * logits);
    spread = layout.add(steps && covariates > 0, triangle_size(logits));
    coincidence = layout.add(true, 1);
    if (query.sweep == Sweep::lda || query.sweep == Sweep::hand_over)
      topic_pseudo_counts = topic_pseudo_counts_of(query.topic_pseudo_count, model.shares);
    if (query.sweep == Sweep::lda) lda.emplace(model.topics, topic_pseudo_counts);
    if (steps) own_tokens.emplace(model, corpus.tokens);
    if (spec.has_compact_documents() && (steps || query.sweep == Sweep::solve))
      compact.emplace(model,
                      steps ? spec.solver.points.value_or(kCompactTrainingPoints) : compact_inference_points(spec),
                      spec.solver.seed);
  }

  enum Total { kDocuments, kLoss, kDivergence, kHiddenLoss, kHiddenTokens };
  CorpusQuery query;
  const TopicModel& model;
  DocumentFit fit;
  // A stopped run stores the sums in this layout, so a new part goes at its end.
  Layout layout;
  Part totals;
  Part by_topic;
  Part means;
  Part squares;
  Part plain_loss;  ///< The sum of CorpusSums::loss_per_token, and its tokens.
  Part gram;
  Part cross;
  Part spread;
  Part coincidence;  ///< Each document counts by its tokens.
  Vector topic_pseudo_counts;
  std::optional<LdaCounts> lda;
  std::optional<OwnTokens> own_tokens;
  std::optional<CompactModel> compact;
};

// Exact sums as 32-bit words, which a Record's doubles hold without loss.
using SumWords = std::array<std::uint32_t, sizeof(ExactSum) / sizeof(std::uint32_t)>;

Vector words_of_sums(const std::vector<ExactSum>& sums) {
  std::vector<double> words;
  for (const ExactSum& sum : sums) std::ranges::copy(std::bit_cast<SumWords>(sum), std::back_inserter(words));
  return as_vector(words);
}

std::vector<ExactSum> sums_from_words(const Vector& words) {
  std::vector<ExactSum> sums;
  SumWords one{};
  for (Index k = 0; k < words.size(); ++k) {
    one.at(k % one.size()) = static_cast<std::uint32_t>(words[k]);
    if ((k + 1) % one.size() == 0) sums.push_back(std::bit_cast<ExactSum>(one));
  }
  return sums;
}

}  // namespace

/// One thread's part of a pass.
class Documents::Worker {
 public:
  Worker(Documents& all, const Shared& shared, Index words)
      : counts(shared.model.size(), words, all.corpus_.tokens),
        all_(all),
        shared_(shared),
        fit_(shared.fit),
        loss_(shared.model) {
    if (shared.lda) lda_.emplace(*shared.lda);
    if (shared.compact) compact_.emplace(*shared.compact, fit_);
  }

  void add_block(const Rows& rows, Sums sums) {
    block_.setZero(shared_.layout.size());
    for (Index local = rows.first(); local < rows.first() + rows.count(); ++local) {
      const bool is_held_out = shared_.query.holds_out && all_.is_validation_[local];
      if (is_held_out) halves_.split(all_.corpus_, local);
      const Words words = is_held_out ? Words(halves_.observed) : all_.corpus_.words(local);
      if (shared_.query.sweep == Sweep::hand_over) {
        hand_over(local);
      } else if (shared_.query.sweep == Sweep::scatter || shared_.query.sweep == Sweep::lda) {
        update_lda(local, words, is_held_out);
      } else {
        fit_.set_prior_mean(shared_.model.prior_mean_of(all_.corpus_.covariates, local));
        compact_ ? update_compact(local, words, is_held_out) : update_q(local, words, is_held_out);
      }
    }
    add_each(sums, entries(block_));
  }

  TopicCounts counts;

 private:
  auto part(Part which) { return block_.segment(which.first, which.size); }
  double& total(Shared::Total which) { return block_[shared_.totals.first + which]; }

  /// One very long document tells no more than a few others of which words go together, but would outweigh them all. So
  /// in LDA it counts as if it had only some times the usual length.
  [[nodiscard]] double lda_weight(Index local) const {
    constexpr double kMostLengths = 8;
    const Corpus& corpus = all_.corpus_;
    return std::min(
        1.0, kMostLengths * corpus.usual_length /
                 static_cast<double>(std::max<Index>(1, corpus.first_tokens[local + 1] - corpus.first_tokens[local])));
  }

  void hand_over(Index local) {
    const Vector by_topic = shared_.model.topics * all_.lda_tokens_.col(local) / lda_weight(local);
    all_.means_.col(local) = mean_logits_of(by_topic, shared_.topic_pseudo_counts);
    if (all_.spec_.has_compact_documents()) {
      all_.spreads_.col(local) = by_topic;
    } else {
      all_.set_covariance(local, covariance_of(by_topic, fit_.precision()));
    }
  }

  void update_lda(Index local, Words words, bool is_held_out) {
    const CorpusQuery& query = shared_.query;
    auto by_topic = all_.lda_tokens_.col(local);
    const double weight = lda_weight(local);
    if (query.sweep == Sweep::scatter) {
      by_topic.setZero();
      const std::uint64_t key =
          Random(all_.spec_.solver.seed, Purpose::topics).bits(all_.corpus_.shard.first_row() + local);
      for (const auto& [word, count] : words) {
        const auto topic = static_cast<Index>(split_mix(key + word) % by_topic.size());
        by_topic[topic] += weight * count;
        if (!is_held_out) counts.add(topic, word, weight * count);
      }
    } else {
      const double loss = lda_.value().update(words, weight, by_topic, is_held_out ? nullptr : &counts,
                                              query.wants_loss && !is_held_out);
      total(Shared::kLoss) += weight * loss;
      if (query.wants_loss && !is_held_out) part(shared_.plain_loss) += Eigen::Vector2d(loss, tokens_in(words));
    }
    if (!is_held_out) part(shared_.by_topic) += by_topic;
    if (!is_held_out) part(shared_.coincidence)[0] += by_topic.squaredNorm() / std::max(1.0, by_topic.sum());
    if (!is_held_out || !query.wants_loss || query.sweep != Sweep::lda) return;
    total(Shared::kHiddenLoss) += lda_.value().loss(halves_.hidden, by_topic);
    total(Shared::kHiddenTokens) += tokens_in(halves_.hidden);
  }

  void update_q(Index local, Words words, bool is_held_out) {
    const DocumentFit& fit = fit_;
    const bool steps = shared_.query.sweep == Sweep::step;
    const Matrix& points =
        (steps ? all_.training_points_ : all_.inference_points_).value().of(all_.corpus_.shard.first_row() + local);
    loss_.set_words(words);
    const bool keeps_q = steps && !loss_.words().empty();
    std::optional<Gaussian> kept;
    if (keeps_q)
      kept = Gaussian::from(all_.means_.col(local), fit.loss() == TopicLoss::mean_field
                                                        ? Matrix(all_.covariance(local).diagonal().asDiagonal())
                                                        : all_.covariance(local));
    const Gaussian q = kept ? std::move(*kept) : fit.solve(loss_, points, inference_tolerance(all_.spec_));
    const double value = loss_.evaluate(fit.loss(), q, points, keeps_q ? &slopes_ : nullptr);
    const MeanAndCovariance next =
        keeps_q ? fit.stepped(q, slopes_, 1) : MeanAndCovariance{q.mean, outer_square(q.cov_factor)};
    all_.means_.col(local) = next.mean;
    all_.set_covariance(local, next.covariance);
    if (is_held_out) return add_plain_loss(halves_.hidden, loss_.mean_proportions(), true);
    add_plain_loss(words, loss_.mean_proportions(), false);
    total(Shared::kLoss) += value;
    total(Shared::kDivergence) += fit.divergence(q);
    part(shared_.by_topic) += loss_.tokens() * loss_.mean_proportions();
    if (!keeps_q) return;
    add_statistics(local, next.covariance);
    add_counts(loss_.words(), loss_.assignments().cast<float>());
  }

  void update_compact(Index local, Words words, bool is_held_out) {
    CompactFit& fit = compact_.value();
    fit.set_words(words, all_.corpus_.shard.first_row() + local);
    const bool keeps_q = shared_.query.sweep == Sweep::step && !fit.words().empty();
    const CompactQ q = keeps_q ? CompactQ{all_.means_.col(local), all_.spreads_.col(local)}
                               : fit.solve(inference_tolerance(all_.spec_));
    const double value = fit.evaluate(q);
    const CompactQ next = keeps_q ? fit.stepped(q, 1) : q;
    all_.means_.col(local) = next.mean;
    all_.spreads_.col(local) = next.curvature;
    add_plain_loss(is_held_out ? Words(halves_.hidden) : words, fit.mean_proportions(), is_held_out);
    if (is_held_out) return;
    total(Shared::kLoss) += value;
    total(Shared::kDivergence) += fit.divergence(q);
    part(shared_.by_topic) += fit.tokens() * fit.mean_proportions();
    if (!keeps_q) return;
    add_statistics(local, fit.covariance());
    add_counts(fit.words(), fit.assignments());
  }

  void add_counts(const std::vector<Index>& words, const MatrixOf<float>& assignments) {
    for (Index j = 0; j < assignments.cols(); ++j) {
      of_word_ = assignments.col(j);
      shared_.own_tokens.value().leave_out(words[j], entries(of_word_));
      counts.add(words[j], entries(of_word_));
    }
  }

  void add_plain_loss(Words words, const Vector& proportions, bool is_hidden) {
    const Matrix& topics = shared_.model.topics;
    Vector logs = Vector::Ones(std::ssize(words));
    Vector tokens = Vector::Zero(logs.size());
    simd::dispatch([words, size = topics.rows(), known = topics.cols(), beta = topics.data(),
                    theta = proportions.data(), p = logs.data(), c = tokens.data()] {
      for (Index j = 0; j < std::ssize(words) && words[j].word < known; ++j) {
        double probability = 0;
#pragma omp simd reduction(+ : probability)
        for (Index k = 0; k < size; ++k) probability += beta[words[j].word * size + k] * theta[k];
        if (probability > 0) std::tie(p[j], c[j]) = std::pair(probability, words[j].count);
      }
    });
    simd::log(entries(logs));
    part(is_hidden ? Part{shared_.totals.first + Shared::kHiddenLoss, 2} : shared_.plain_loss) +=
        Eigen::Vector2d(-logs.dot(tokens), tokens.sum());
  }

  /// Only the lower triangle of `covariance` is read.
  void add_statistics(Index local, const Matrix& covariance) {
    const auto mean = all_.means_.col(local);
    total(Shared::kDocuments) += 1;
    part(shared_.means) += mean;
    for (Index j = 0, rest = mean.size(); rest > 0; ++j, --rest) {
      const Index first = triangle_index(mean.size(), j, j);
      part(shared_.squares).segment(first, rest) += covariance.col(j).tail(rest) + mean[j] * mean.tail(rest);
      if (shared_.spread.size > 0) part(shared_.spread).segment(first, rest) += covariance.col(j).tail(rest);
    }
    if (shared_.gram.size == 0) return;
    const auto x = all_.corpus_.covariates.col(local);
    for (Index j = 0; j < x.size(); ++j) part(shared_.gram).segment(j * x.size(), x.size()) += x[j] * x;
    for (Index j = 0; j < mean.size(); ++j) part(shared_.cross).segment(j * x.size(), x.size()) += mean[j] * x;
  }

  Documents& all_;
  const Shared& shared_;
  DocumentFit fit_;
  DocumentLoss loss_;
  std::optional<LdaPass> lda_;
  std::optional<CompactFit> compact_;
  Halves halves_;
  TopicSlopes slopes_;
  Vector block_;
  VectorOf<float> of_word_;
};

CorpusSums Documents::pass(Cluster& cluster, const CorpusQuery& query, const TopicModel& model, int threads,
                           const Record& begun) {
  const Ledger::Entry computing(cluster.ledger(), Activity::compute);
  const bool counts_words = query.sweep != Sweep::solve && query.sweep != Sweep::hand_over;
  const Index words = counts_words ? model.topics.cols() : 0;
  if (query.sweep == Sweep::merge) {
    Matrix merged(model.size(), lda_tokens_.cols());
    for (Index local = 0; local < merged.cols(); ++local) merged.col(local) = model.topics * lda_tokens_.col(local);
    lda_tokens_ = std::move(merged);
    return {};
  }
  if ((query.sweep == Sweep::scatter || query.sweep == Sweep::lda) && lda_tokens_.rows() != model.size())
    start_lda(model.size());
  if (!spec_.has_compact_documents()) {
    if (!inference_points_ && query.sweep == Sweep::solve) inference_points_.emplace(inference_points(spec_));
    if (!training_points_ && query.sweep == Sweep::step)
      training_points_.emplace(spec_.solver.points.value_or(40), means_.rows(), spec_.solver.seed);
  }
  const Shared shared(query, model, spec_, corpus_);
  std::list<Worker> workers;
  std::mutex mutex;
  const Blocks& blocks = corpus_.shard.blocks;
  Vector is_done = Vector::Zero(blocks.count());
  const auto make_task = [&]() -> BlockTask {
    const std::lock_guard lock(mutex);
    return [&, worker = &workers.emplace_back(*this, shared, words)](const Rows& rows, Sums sums) {
      worker->add_block(rows, sums);
      is_done[rows.global_number(0) / blocks.block_rows] = 1;
    };
  };
  const bool is_quick = query.sweep == Sweep::scatter || query.sweep == Sweep::hand_over;
  Summation summation{shared.layout.size(), make_task, !is_quick};
  summation.keeps_finished_blocks = true;
  std::vector<Index> left = corpus_.shard.own_blocks();
  if (begun.has("is_done")) {
    std::erase_if(left, [&](Index block) { return begun.vector("is_done")[block] > 0; });
    summation.so_far = sums_from_words(begun.vector("sums"));
  }
  Totals totals;
  std::optional<Record> unfinished;
  try {
    totals = sum_over(cluster, corpus_.shard, left, threads, summation);
  } catch (const Interrupted& interrupted) {
    cluster.sum_exact_terms(entries(is_done));
    if (begun.has("is_done")) is_done += begun.vector("is_done");
    unfinished = Record().set_vector("is_done", is_done).set_vector("sums", words_of_sums(interrupted.sums));
  }
  Matrix counts =
      workers.empty() ? Matrix::Zero(padded_size(model.size()), words) : std::move(workers.front().counts.values);
  for (const Worker& worker : workers) {
    if (&worker != &workers.front()) counts += worker.counts.values;
  }
  cluster.sum_exact_terms(entries(counts));
  if (begun.has("is_done")) counts.topRows(model.size()) += begun.matrix("counts").topRows(model.size());
  if (unfinished) return {.unfinished = unfinished->set_matrix("counts", std::move(counts))};
  const ConstSpan all = totals.values;
  const ConstSpan total = shared.totals.of(all);
  CorpusSums sums{counts.topRows(model.size()),
                  as_vector(shared.by_topic.of(all)),
                  as_vector(shared.means.of(all)),
                  unpack_triangle(shared.squares.of(all), shared.means.size),
                  total[Shared::kDocuments],
                  total[Shared::kLoss],
                  total[Shared::kDivergence],
                  total[Shared::kHiddenLoss] / total[Shared::kHiddenTokens],
                  totals.stop_wanted,
                  shared.plain_loss.of(all)[0] / shared.plain_loss.of(all)[1]};
  sums.coincidence = shared.coincidence.of(all)[0] / sums.tokens_by_topic.sum();
  if (shared.gram.size == 0) return sums;
  const Index size = corpus_.covariates.rows();
  sums.prevalence = {as_vector(shared.gram.of(all)).reshaped(size, size),
                     as_vector(shared.cross.of(all)).reshaped(size, means_.rows()), sums.squares,
                     unpack_triangle(shared.spread.of(all), means_.rows()), sums.documents};
  return sums;
}

}  // namespace lgm
