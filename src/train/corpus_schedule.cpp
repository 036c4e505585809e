#include "train/corpus_schedule.hpp"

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

}  // namespace

CorpusSchedule::CorpusSchedule(const StoredModel& stored, const Corpus& corpus, DistributedCorpus& documents)
    : spec_(stored.spec),
      rule_{spec_.solver.tolerance},
      initial_(TopicModel::load(stored.structure)),
      pseudo_counts_(kWordPseudoCount * initial_.topics.colwise().sum().cwiseSign()),
      tokens_(static_cast<double>(corpus.tokens)),
      holds_out_(has_validation(corpus)),
      learning_loss_(spec_.objective.kind == Objective::mean_field ? TopicLoss::mean_field : TopicLoss::collapsed),
      documents_(documents) {}

std::vector<Stage> CorpusSchedule::make_plan() const {
  std::vector<Stage> plan;
  const bool learns = !spec_.is_fixed(Fixed::topics) || !spec_.is_fixed(Fixed::prior);
  if (learns) {
    const bool has_topics = !spec_.ctm.topics_init.empty() || !spec_.solver.init.empty();
    plan.push_back(has_topics ? Stage{"warm start", Method::documents_at_start} : Stage{"lda", Method::lda});
    plan.push_back({learning_loss_ == TopicLoss::collapsed ? "collapsed" : "mean-field", Method::topics_validated});
    if (holds_out_) plan.push_back({"all documents", Method::topics_on_all});
  }
  if (!learns || topic_loss_of(spec_.objective.kind) != learning_loss_)
    plan.push_back({name_of(spec_.objective.kind), Method::documents_at_end});
  return plan;
}

Matrix CorpusSchedule::smoothed(const Matrix& counts) const { return counts.rowwise() + pseudo_counts_; }

void CorpusSchedule::leave_lda(const CorpusMemory& memory) {
  if (memory.lda_counts) documents_.sweep({Sweep::hand_over, learning_loss_, holds_out_}, memory.model);
}

State CorpusSchedule::start(const Stage& stage, const State& before) {
  const bool is_first = before.memory.values().empty();
  const CorpusMemory earlier = is_first ? CorpusMemory{initial_} : from_record<CorpusMemory>(before.memory);
  leave_lda(earlier);
  CorpusMemory memory{earlier.model};
  if (stage.method == Method::lda) {
    const TopicModel& model = memory.model;
    memory.lda_counts = smoothed(spec_.solver.follows_candidate
                                     ? Matrix((tokens_ * model.shares).asDiagonal() * model.topics)
                                     : documents_.sweep({Sweep::scatter, learning_loss_, holds_out_}, model).counts);
  }
  return {{}, to_record(memory)};
}

Progress CorpusSchedule::step(const Stage& stage, State& state) {
  auto memory = from_record<CorpusMemory>(std::exchange(state.memory, {}));
  Progress progress{};
  try {
    if (stage.method == Method::lda) {
      progress = step_lda(state, memory);
    } else if (stage.method == Method::topics_validated || stage.method == Method::topics_on_all) {
      progress = step_topics(state, memory, stage.method == Method::topics_validated);
    } else {
      progress = fit_documents(state, memory, stage.method == Method::documents_at_end);
    }
  } catch (const Interrupted&) {
    state.memory = to_record(memory);
    throw;
  }
  state.memory = to_record(memory);
  return progress;
}

void CorpusSchedule::finish_step(Iterate& iterate, CorpusMemory& memory, const CorpusSums& sums) const {
  memory.model.shares = sums.tokens_by_topic / sums.tokens_by_topic.sum();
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

Progress CorpusSchedule::step_lda(Iterate& iterate, CorpusMemory& memory) {
  Matrix& counts = memory.lda_counts.value();
  TopicModel ahead = memory.model;
  ahead.topics = std::exchange(memory.lda_extrapolated, std::nullopt).value_or(counts);
  CorpusSums sums;
  for (Index pass = std::exchange(memory.lda_pass, std::nullopt).value_or(1); pass <= kLdaPasses; ++pass) {
    try {
      sums = sweep(memory, {Sweep::lda, learning_loss_, holds_out_, pass == kLdaPasses}, ahead);
    } catch (const Interrupted&) {
      memory.lda_pass = pass;
      memory.lda_extrapolated = std::move(ahead.topics);
      throw;
    }
    const Matrix before = std::exchange(counts, smoothed(sums.counts));
    ahead.topics = (counts + kMomentum * (counts - before)).cwiseMax(counts / 2);
  }
  memory.model.topics = normalised(counts);
  finish_step(iterate, memory, sums);
  const double score = holds_out_ ? sums.validation_risk : sums.loss / sums.tokens_by_topic.sum();
  const bool has_gained = rule_.is_worthwhile_for_lda(std::exchange(memory.score, score) - score);
  const bool goes_on = memory.steps < kFewestLdaIterations || (has_gained && memory.steps < kMostLdaIterations);
  return goes_on ? Progress::moving : Progress::converged;
}

Progress CorpusSchedule::step_topics(Iterate& iterate, CorpusMemory& memory, bool is_validated) {
  TopicModel& model = memory.model;
  const CorpusSums sums = sweep(memory, {Sweep::step, learning_loss_, holds_out_ && is_validated}, model);
  if (!spec_.is_fixed(Fixed::topics)) model.topics = normalised(smoothed(sums.counts));
  if (!spec_.is_fixed(Fixed::prior)) {
    model.prior_mean = sums.means / sums.documents;
    model.prior_covariance = sums.squares / sums.documents - model.prior_mean * model.prior_mean.transpose();
  }
  finish_step(iterate, memory, sums);
  const bool has_gained = is_validated && holds_out_ &&
                          rule_.is_worthwhile(std::exchange(memory.score, sums.validation_risk) - sums.validation_risk);
  const bool goes_on = has_gained || memory.steps < (is_validated ? kFewestLearningPasses : kPassesOnAllDocuments);
  return goes_on ? Progress::moving : Progress::converged;
}

Progress CorpusSchedule::fit_documents(Iterate& iterate, CorpusMemory& memory, bool is_last) {
  const TopicLoss loss = is_last ? topic_loss_of(spec_.objective.kind) : learning_loss_;
  finish_step(iterate, memory, sweep(memory, {Sweep::solve, loss, holds_out_ && !is_last}, memory.model));
  return Progress::converged;
}

Risks CorpusSchedule::test_risks(const State& state) {
  return documents_.test_risks(topic_loss_of(spec_.objective.kind), from_record<CorpusMemory>(state.memory).model);
}

void CorpusSchedule::publish(const State& state, StoredModel& model) {
  if (!state.memory.values().empty()) from_record<CorpusMemory>(state.memory).model.save(model.structure);
}

Record CorpusSchedule::describe(const Run& run) {
  if (!run.state.memory.values().empty()) leave_lda(from_record<CorpusMemory>(run.state.memory));
  return describe_topic_model(run.model).set_group("documents", documents_.documents());
}

}  // namespace lgm
