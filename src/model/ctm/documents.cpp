#include "model/ctm/documents.hpp"

#include <list>
#include <mutex>

#include "core/linalg.hpp"
#include "core/random.hpp"
#include "model/panel_sums.hpp"

namespace lgm {
namespace {

constexpr Index kFewestForValidation = 200;
constexpr Index kMostValidation = 2000;

/// What the threads of one pass share.
struct Shared {
  Shared(const CorpusQuery& asked, const TopicModel& of, const Spec& spec)
      : query(asked), model(of), fit(of, asked.loss, spec.eta()) {
    const bool steps = query.sweep == Sweep::step;
    totals = layout.add(true, 5);
    by_topic = layout.add(true, model.size());
    means = layout.add(steps, model.logits());
    squares = layout.add(steps, triangle_size(model.logits()));
    if (query.sweep != Sweep::lda) return;
    padded.setZero(padded_size(model.size()), model.topics.cols());
    padded.topRows(model.size()) = model.topics;
    inverse_totals.setZero(padded.rows());
    inverse_totals.head(model.size()) = (model.topics * Vector::Ones(padded.cols())).cwiseInverse();
  }

  enum Total { kDocuments, kLoss, kDivergence, kHiddenLoss, kHiddenTokens };

  CorpusQuery query;
  const TopicModel& model;
  DocumentFit fit;
  Layout layout;
  Part totals;
  Part by_topic;
  Part means;
  Part squares;
  Matrix padded;
  Vector inverse_totals;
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

double tokens_in(Words words) {
  double total = 0;
  for (const Entry& entry : words) total += entry.count;
  return total;
}

}  // namespace

/// One thread's part of a pass.
class Documents::Worker {
 public:
  Worker(Documents& all, const Shared& shared, Index words)
      : counts(shared.model.size(), words, all.corpus_.tokens),
        all_(all),
        shared_(shared),
        loss_(shared.model),
        lda_(shared.padded, shared.inverse_totals) {}

  void add_block(const Rows& rows, Sums sums) {
    block_.setZero(shared_.layout.size());
    for (Index local = rows.first(); local < rows.first() + rows.count(); ++local) {
      const bool is_held_out = shared_.query.holds_out && all_.is_validation_[local];
      if (is_held_out) halves_.split(all_.corpus_, local);
      const Words words = is_held_out ? Words(halves_.observed) : all_.corpus_.words(local);
      if (shared_.query.sweep == Sweep::step || shared_.query.sweep == Sweep::solve) {
        update_q(local, words, is_held_out);
      } else {
        update_lda(local, words, is_held_out);
      }
    }
    add_each(sums, entries(block_));
  }

  TopicCounts counts;

 private:
  auto part(Part which) { return block_.segment(which.first, which.size); }
  double& total(Shared::Total which) { return block_[shared_.totals.first + which]; }

  void update_lda(Index local, Words words, bool is_held_out) {
    const CorpusQuery& query = shared_.query;
    Vector by_topic = tokens_by_topic(all_.means_.col(local), tokens_in(words));
    if (query.sweep == Sweep::hand_over)
      return all_.set_covariance(local, covariance_of(by_topic, shared_.fit.precision()));
    if (query.sweep == Sweep::scatter) {
      by_topic.setZero();
      const std::uint64_t key =
          Random(all_.spec_.solver.seed, Purpose::topics).bits(all_.corpus_.shard.first_row() + local);
      for (const auto& [word, count] : words) {
        const auto topic = static_cast<Index>(split_mix(key + word) % by_topic.size());
        by_topic[topic] += count;
        if (!is_held_out) counts.add(topic, word, count);
      }
    } else {
      total(Shared::kLoss) +=
          lda_.update(words, by_topic, is_held_out ? nullptr : &counts, query.wants_loss && !is_held_out);
    }
    all_.means_.col(local) = logits_of(by_topic);
    if (!is_held_out) part(shared_.by_topic) += by_topic;
    if (!is_held_out || !query.wants_loss || query.sweep != Sweep::lda) return;
    total(Shared::kHiddenLoss) += lda_.loss(halves_.hidden, by_topic);
    total(Shared::kHiddenTokens) += tokens_in(halves_.hidden);
  }

  void update_q(Index local, Words words, bool is_held_out) {
    const DocumentFit& fit = shared_.fit;
    const bool steps = shared_.query.sweep == Sweep::step;
    const Matrix& points =
        (steps ? all_.training_points_ : all_.inference_points_.value()).of(all_.corpus_.shard.first_row() + local);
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
    if (is_held_out) {
      loss_.set_words(halves_.hidden);
      total(Shared::kHiddenLoss) += loss_.evaluate(TopicLoss::direct, q, points);
      total(Shared::kHiddenTokens) += loss_.tokens();
      return;
    }
    total(Shared::kLoss) += value;
    total(Shared::kDivergence) += fit.divergence(q);
    part(shared_.by_topic) += loss_.tokens() * loss_.mean_proportions();
    if (keeps_q) add_statistics(local);
  }

  void add_statistics(Index local) {
    const auto mean = all_.means_.col(local);
    total(Shared::kDocuments) += 1;
    part(shared_.means) += mean;
    part(shared_.squares) += all_.triangles_.col(local);
    for (Index j = 0; j < mean.size(); ++j) {
      part(shared_.squares).segment(triangle_index(mean.size(), j, j), mean.size() - j) +=
          mean[j] * mean.tail(mean.size() - j);
    }
    const Matrix& assignments = loss_.assignments();
    for (Index j = 0; j < assignments.cols(); ++j) {
      for (Index k = 0; k < assignments.rows(); ++k) counts.add(k, loss_.words()[j], assignments(k, j));
    }
  }

  Documents& all_;
  const Shared& shared_;
  DocumentLoss loss_;
  LdaPass lda_;
  Halves halves_;
  TopicSlopes slopes_;
  Vector block_;
};

PointBank training_points(const Spec& spec) {
  return {spec.solver.points.value_or(40), spec.ctm.topics.value() - 1, spec.solver.seed};
}

PointBank inference_points(const Spec& spec) {
  return {spec.solver.points.value_or(std::max<Index>(128, 4 * spec.ctm.topics.value())), spec.ctm.topics.value() - 1,
          spec.solver.seed};
}

bool has_validation(const Corpus& corpus) {
  return corpus.documents() - corpus.empty_documents >= kFewestForValidation;
}

Documents::Documents(const Corpus& corpus, const Spec& spec)
    : corpus_(corpus),
      spec_(spec),
      training_points_(training_points(spec)),
      means_(Matrix::Zero(spec.ctm.topics.value() - 1, corpus.shard.local_rows())),
      triangles_(Matrix::Zero(triangle_size(spec.ctm.topics.value() - 1), corpus.shard.local_rows())) {
  const Random random(spec.solver.seed, Purpose::sample);
  for (Index local = 0; local < corpus.shard.local_rows(); ++local) {
    const Index place = random.permuted(corpus.shard.first_row() + local, corpus.documents());
    is_validation_.push_back(place < std::min(corpus.documents() / 10, kMostValidation));
  }
}

CorpusSums Documents::pass(Cluster& cluster, const CorpusQuery& query, const TopicModel& model, int threads,
                           const Record& begun) {
  const Ledger::Entry computing(cluster.ledger(), Activity::compute);
  const bool counts_words = query.sweep != Sweep::solve && query.sweep != Sweep::hand_over;
  const Index words = counts_words ? model.topics.cols() : 0;
  if (!inference_points_ && query.sweep == Sweep::solve) inference_points_.emplace(inference_points(spec_));
  const Shared shared(query, model, spec_);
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
  if (begun.has("is_done")) counts += begun.matrix("counts");
  if (unfinished) return {.unfinished = unfinished->set_matrix("counts", std::move(counts))};
  const ConstSpan all = totals.values;
  const ConstSpan total = shared.totals.of(all);
  return {counts.topRows(model.size()),
          as_vector(shared.by_topic.of(all)),
          as_vector(shared.means.of(all)),
          unpack_triangle(shared.squares.of(all), shared.means.size),
          total[Shared::kDocuments],
          total[Shared::kLoss],
          total[Shared::kDivergence],
          total[Shared::kHiddenLoss] / total[Shared::kHiddenTokens],
          totals.stop_wanted};
}

Matrix Documents::covariance(Index local) const {
  return unpack_triangle({triangles_.col(local).data(), static_cast<std::size_t>(triangles_.rows())}, means_.rows());
}

void Documents::set_covariance(Index local, const ConstMatrixRef& covariance) {
  const Index order = means_.rows();
  for (Index j = 0; j < order; ++j)
    triangles_.col(local).segment(triangle_index(order, j, j), order - j) = covariance.col(j).tail(order - j);
}

std::pair<Index, Index> Documents::local_range(Index first, Index count) const {
  const auto local = [&](Index document) {
    return std::clamp<Index>(document - corpus_.shard.first_row(), 0, means_.cols());
  };
  return {local(first), local(first + count)};
}

std::vector<double> Documents::copy_out(bool of_covariance, Index first, Index count) const {
  std::vector<double> values;
  for (auto [local, end] = local_range(first, count); local < end; ++local) {
    const Matrix one = of_covariance ? covariance(local) : Matrix(means_.col(local));
    values.insert(values.end(), one.data(), one.data() + one.size());
  }
  return values;
}

void Documents::copy_in(bool of_covariance, Index first, ConstSpan values) {
  const Index each = width(of_covariance);
  for (auto [local, end] = local_range(first, std::ssize(values) / each); local < end; ++local) {
    const Eigen::Map<const Matrix> one(&values[(corpus_.shard.first_row() + local - first) * each], means_.rows(),
                                       each / means_.rows());
    if (of_covariance) set_covariance(local, one);
    if (!of_covariance) means_.col(local) = one;
  }
}

}  // namespace lgm
