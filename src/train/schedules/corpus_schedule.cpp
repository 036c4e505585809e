#include "train/schedules/corpus_schedule.hpp"

#include "core/linalg.hpp"
#include "model/ctm/spare_topics.hpp"
#include "store/topic_run.hpp"

namespace lgm {
namespace {

constexpr Index kLdaPasses = 10;   // The passes in one iteration of the LDA stage.
constexpr double kMomentum = 0.7;  // Extrapolates the topic-word counts from one LDA pass to the next.
constexpr Index kFewestLdaIterations = 3;
constexpr Index kMostLdaIterations = 50;
// The topic correlations need this many passes, although they hardly affect perplexity. Without validation documents
// learning stops here, because the prior covariance Sigma would grow without bound.
constexpr Index kFewestLearningPasses = 8;
constexpr Index kPassesOnAllDocuments = 3;
// With spare topics, LDA need only find each true topic. The next stage refines them.
constexpr double kRoughnessWithSpares = 4;
constexpr Index kSparesForLastMerge = 3;
// With spare topics, so large a pseudo-count keeps the documents from settling on topics that are still noise.
constexpr double kPseudoCountWithSpares = 1;

CorpusMemory memory_of(const Record& stored) {
  auto memory = from_record<CorpusMemory>(stored);
  memory.model.prevalence = std::exchange(memory.prevalence, std::nullopt).value_or(Prevalence());
  return memory;
}

Record as_stored(CorpusMemory memory) {
  if (memory.model.prevalence.coefficients.size() > 0) memory.prevalence = memory.model.prevalence;
  return to_record(memory);
}

/// A model whose topics are some other matrix, for a sweep that takes one.
TopicModel with_matrix(const TopicModel& model, Matrix matrix, Vector shares = {}) {
  return {std::move(matrix), model.prior_mean, model.prior_covariance, std::move(shares)};
}

}  // namespace

CorpusSchedule::CorpusSchedule(const StoredModel& stored, const Corpus& corpus, DistributedCorpus& documents)
    : spec_(stored.spec),
      rule_{spec_.solver.tolerance},
      initial_(TopicModel::load(stored.structure)),
      pseudo_counts_(kWordPseudoCount * initial_.topics.colwise().sum().cwiseSign()),
      tokens_(static_cast<double>(corpus.tokens)),
      holds_out_(has_validation(corpus)),
      learning_loss_(spec_.objective.kind == Objective::mean_field ? TopicLoss::mean_field : TopicLoss::collapsed),
      documents_(documents),
      schema_(stored.schema) {
  if (spec_.has_formula()) terms_.emplace(spec_, schema_, stored.structure.group("terms"));
}

std::vector<Stage> CorpusSchedule::make_plan() const {
  std::vector<Stage> plan;
  const bool learns = !spec_.is_fixed(Fixed::topics) || !spec_.is_fixed(Fixed::prior);
  if (learns) {
    const bool has_topics = !spec_.ctm.topics_init.empty() || !spec_.solver.init.empty();
    if (!has_topics && !spec_.solver.follows_candidate) plan.push_back({"lda, spare topics", Method::lda_with_spares});
    plan.push_back(has_topics ? Stage{"warm start", Method::documents_at_start} : Stage{"lda", Method::lda});
    plan.push_back({learning_loss_ == TopicLoss::collapsed ? "collapsed" : "mean-field", Method::topics_validated});
    if (holds_out_) plan.push_back({"all documents", Method::topics_on_all});
  }
  if (!learns || topic_loss_of(spec_.objective.kind) != learning_loss_)
    plan.push_back({name_of(spec_.objective.kind), Method::documents_at_end});
  return plan;
}

Matrix CorpusSchedule::smoothed(const Matrix& counts) const { return counts.rowwise() + pseudo_counts_; }

Matrix CorpusSchedule::merging_for(const Matrix& counts, Index wanted) {
  return counts.rows() == wanted ? Matrix::Identity(wanted, wanted)
                                 : merging_of(counts, documents_.sample_of_lda_tokens(), wanted);
}

Matrix CorpusSchedule::merged(const Matrix& counts, const Matrix& merging) const {
  return smoothed(product(merging, counts.rowwise() - pseudo_counts_).cwiseMax(0));
}

Matrix CorpusSchedule::dissolve_spares(const Matrix& counts, Index wanted) {
  const Matrix merging = merging_for(counts, wanted);
  documents_.sweep({Sweep::merge}, with_matrix(initial_, merging));
  return merged(counts, merging);
}

TopicModel CorpusSchedule::current_model(const CorpusMemory& memory) {
  TopicModel model = memory.model;
  if (!memory.lda_counts) return model;
  const Matrix merging = merging_for(*memory.lda_counts, model.size());
  const Matrix counts = merged(*memory.lda_counts, merging);
  documents_.sweep({Sweep::hand_over, learning_loss_, holds_out_, true, memory.topic_pseudo_count},
                   with_matrix(model, merging, prior_proportions_of(counts)));
  if (merging.cols() == model.size()) return model;
  model.topics = normalised(counts);
  model.shares = counts.rowwise().sum() / counts.sum();
  return model;
}

State CorpusSchedule::start(const Stage& stage, const State& before) {
  const bool is_first = before.memory.values().empty();
  const CorpusMemory earlier = is_first ? CorpusMemory{initial_} : memory_of(before.memory);
  const bool is_lda = stage.method == Method::lda || stage.method == Method::lda_with_spares;
  CorpusMemory memory{is_lda ? earlier.model : current_model(earlier)};
  const TopicModel& model = memory.model;
  if (is_lda && earlier.lda_counts) {
    memory.topic_pseudo_count = earlier.topic_pseudo_count;
    memory.lda_counts = dissolve_spares(*earlier.lda_counts, model.size());
    memory.model.topics = normalised(*memory.lda_counts);
  } else if (is_lda && spec_.solver.follows_candidate) {
    memory.lda_counts = smoothed((tokens_ * model.shares).asDiagonal() * model.topics);
  } else if (is_lda) {
    const Index topics = stage.method == Method::lda ? model.size() : with_spare_topics(model.size());
    memory.lda_counts = smoothed(documents_
                                     .sweep({Sweep::scatter, learning_loss_, holds_out_},
                                            with_matrix(model, Matrix::Zero(topics, model.topics.cols())))
                                     .counts);
  }
  return {{}, as_stored(std::move(memory))};
}

Progress CorpusSchedule::step(const Stage& stage, State& state) {
  CorpusMemory memory = memory_of(std::exchange(state.memory, {}));
  Progress progress{};
  try {
    if (memory.lda_counts) {
      progress = step_lda(state, memory, stage.method == Method::lda_with_spares);
    } else if (stage.method == Method::topics_validated || stage.method == Method::topics_on_all) {
      progress = step_topics(state, memory, stage.method == Method::topics_validated);
    } else {
      progress = fit_documents(state, memory, stage.method == Method::documents_at_end);
    }
  } catch (const Interrupted&) {
    state.memory = as_stored(std::move(memory));
    throw;
  }
  state.memory = as_stored(std::move(memory));
  return progress;
}

void CorpusSchedule::finish_step(Iterate& iterate, CorpusMemory& memory, const CorpusSums& sums) const {
  if (sums.tokens_by_topic.size() == memory.model.size())
    memory.model.shares = sums.tokens_by_topic / sums.tokens_by_topic.sum();
  memory.loss_per_token = sums.loss_per_token;
  iterate.validation_loss = sums.validation_risk;
  ++memory.steps;
  iterate.at.loss = sums.loss;
  iterate.regularizer = sums.divergence / spec_.eta();
}

CorpusSums CorpusSchedule::sweep(CorpusMemory& memory, const CorpusQuery& query, const TopicModel& model) {
  CorpusSums sums = documents_.sweep(query, model, memory.unfinished.value_or(Record()));
  memory.unfinished = sums.unfinished;
  if (sums.unfinished) throw Interrupted();
  return sums;
}

Progress CorpusSchedule::step_lda(Iterate& iterate, CorpusMemory& memory, bool has_spares) {
  Matrix& counts = memory.lda_counts.value();
  const auto spares = [&] { return counts.rows() - initial_.size(); };
  // The topics that are left need some passes to take up the words of those that went.
  if (memory.is_dissolving && !memory.lda_pass) counts = dissolve_spares(counts, initial_.size() + spares() / 2);
  TopicModel ahead = with_matrix(memory.model, std::exchange(memory.lda_extrapolated, std::nullopt).value_or(counts));
  CorpusSums sums;
  for (Index pass = std::exchange(memory.lda_pass, std::nullopt).value_or(1); pass <= kLdaPasses; ++pass) {
    ahead.shares = has_spares ? Vector::Constant(counts.rows(), 1 / static_cast<double>(counts.rows()))
                              : prior_proportions_of(counts);
    try {
      sums = sweep(memory,
                   {Sweep::lda, learning_loss_, holds_out_, pass == kLdaPasses,
                    has_spares ? kPseudoCountWithSpares : memory.topic_pseudo_count},
                   ahead);
    } catch (const Interrupted&) {
      memory.lda_pass = pass;
      memory.lda_extrapolated = std::move(ahead.topics);
      throw;
    }
    for (Index word = 0; word < counts.cols(); ++word) {
      const auto next = sums.counts.col(word).array() + pseudo_counts_[word];
      ahead.topics.col(word) = (next + kMomentum * (next - counts.col(word).array())).max(next / 2);
      counts.col(word) = next;
    }
  }
  if (!has_spares) memory.model.topics = normalised(counts);
  memory.topic_pseudo_count = topic_pseudo_count_for(sums.coincidence, counts.rows());
  finish_step(iterate, memory, sums);
  const double score = holds_out_ ? sums.validation_risk : sums.loss / sums.tokens_by_topic.sum();
  const bool has_gained = rule_.is_worthwhile_for_lda((std::exchange(memory.score, score) - score) /
                                                      (has_spares ? kRoughnessWithSpares : 1));
  const bool goes_on = memory.steps < kFewestLdaIterations || (has_gained && memory.steps < kMostLdaIterations);
  if (!has_spares) return goes_on ? Progress::moving : Progress::converged;
  memory.is_dissolving = memory.is_dissolving || !goes_on;
  return memory.is_dissolving && spares() <= kSparesForLastMerge ? Progress::converged : Progress::moving;
}

Progress CorpusSchedule::step_topics(Iterate& iterate, CorpusMemory& memory, bool is_validated) {
  TopicModel& model = memory.model;
  const CorpusSums sums = sweep(memory, {Sweep::step, learning_loss_, holds_out_ && is_validated}, model);
  if (!spec_.is_fixed(Fixed::topics)) model.topics = normalised(smoothed(sums.counts));
  if (terms_ && !spec_.is_fixed(Fixed::prior)) {
    terms_->update(model, sums.prevalence.value());
  } else if (!spec_.is_fixed(Fixed::prior)) {
    model.prior_mean = sums.means / sums.documents;
    model.prior_covariance = sums.squares / sums.documents - model.prior_mean * model.prior_mean.transpose();
  }
  finish_step(iterate, memory, sums);
  // With many topics a pass costs as much as an iteration of LDA, and must gain as much.
  const double gain = std::exchange(memory.score, sums.validation_risk) - sums.validation_risk;
  const bool has_gained =
      is_validated && holds_out_ &&
      (spec_.has_compact_documents() ? rule_.is_worthwhile_for_lda(gain) : rule_.is_worthwhile(gain));
  const bool goes_on = has_gained || memory.steps < (is_validated ? kFewestLearningPasses : kPassesOnAllDocuments);
  return goes_on ? Progress::moving : Progress::converged;
}

Progress CorpusSchedule::fit_documents(Iterate& iterate, CorpusMemory& memory, bool is_last) {
  const TopicLoss loss = is_last ? topic_loss_of(spec_.objective.kind) : learning_loss_;
  finish_step(iterate, memory, sweep(memory, {Sweep::solve, loss, holds_out_ && !is_last}, memory.model));
  return Progress::converged;
}

Risks CorpusSchedule::test_risks(const State& state) {
  return documents_.test_risks(topic_loss_of(spec_.objective.kind), current_model(memory_of(state.memory)));
}

double CorpusSchedule::loss_per_token(const State& state) const {
  return state.memory.has("loss_per_token") ? state.memory.number("loss_per_token") : kNaN;
}

Index CorpusSchedule::lda_topics(const State& state) {
  return state.memory.has("lda_counts") ? state.memory.matrix("lda_counts").rows() : 0;
}

void CorpusSchedule::publish(const State& state, StoredModel& model) {
  if (state.memory.values().empty()) return;
  const TopicModel current = current_model(memory_of(state.memory));
  current.save(model.structure);
  documents_.read_topics(current, model.structure);
}

Record CorpusSchedule::describe(const Run& run) {
  return describe_topic_model(run.model).set_group("documents", documents_.documents(lda_topics(run.state) > 0));
}

}  // namespace lgm
