#include "train/corpus_course.hpp"

#include "store/topic_run.hpp"

namespace lgm {
namespace {

constexpr Index kLdaPasses = 10;   // In one iteration.
constexpr double kMomentum = 0.7;  // Of the counts, between the passes of an iteration.
constexpr Index kFewestLdaIterations = 3;
constexpr Index kMostLdaIterations = 50;
// Correlations need these, though perplexity hardly sees them. Without validation they are all: Sigma would grow for
// ever.
constexpr Index kFewestLearningPasses = 8;
constexpr Index kPassesOnAllDocuments = 3;

}  // namespace

CorpusCourse::CorpusCourse(const Fitted& fitted, const Corpus& corpus, CorpusPasses& passes)
    : options_(fitted.options),
      initial_(TopicModel::load(fitted.structure)),
      pseudo_counts_(kWordPseudoCount * initial_.topics.colwise().sum().cwiseSign()),
      tokens_(static_cast<double>(corpus.tokens)),
      holds_out_(has_validation(corpus)),
      learning_loss_(options_.objective == "mean-field" ? TopicLoss::mean_field : TopicLoss::collapsed),
      passes_(passes) {
  const bool learns = !options_.holds("topics") || !options_.holds("prior");
  if (learns)
    kinds_ = {options_.topics_init.empty() && options_.init.empty() ? Kind::lda : Kind::warm_start, Kind::learning};
  if (learns && holds_out_) kinds_.push_back(Kind::all_documents);
  if (!learns || topic_loss_named(options_.objective) != learning_loss_) kinds_.push_back(Kind::inference);
}

std::vector<Course::Stage> CorpusCourse::stages() const {
  const Strings names{"lda", "warm start", learning_loss_ == TopicLoss::collapsed ? "collapsed" : "mean-field",
                      "all documents", options_.objective};
  std::vector<Stage> all;
  all.reserve(kinds_.size());
  for (const Kind kind : kinds_) all.push_back({names[static_cast<std::size_t>(kind)]});
  return all;
}

Matrix CorpusCourse::smoothed(const Matrix& counts) const { return counts.rowwise() + pseudo_counts_; }

State CorpusCourse::start(Index stage, const State& before) {
  State state;
  const TopicModel model = stage == 0 ? initial_ : TopicModel::load(before.memory);
  model.save(state.memory);
  state.memory.set("steps", Index{0}).set("score", kInfinity);
  if (before.memory.has("lda_counts")) passes_.sweep({Sweep::hand_over, learning_loss_, holds_out_}, model);
  if (kinds_[stage] != Kind::lda) return state;
  const Matrix counts = options_.follows_candidate
                            ? Matrix((tokens_ * model.shares).asDiagonal() * model.topics)
                            : passes_.sweep({Sweep::scatter, learning_loss_, holds_out_}, model).counts;
  state.memory.set_matrix("lda_counts", smoothed(counts));
  return state;
}

bool CorpusCourse::has_gained(State& state, double score, double wanted) {
  const double before = state.memory.number("score");
  state.memory.set("score", score);
  return before - score > wanted;
}

void CorpusCourse::take_totals(State& state, const CorpusSums& sums, TopicModel model) const {
  model.shares = sums.tokens_by_topic / sums.tokens_by_topic.sum();
  model.save(state.memory);
  state.memory.set("steps", state.memory.integer("steps") + 1);
  state.at.loss = sums.loss;
  state.regularizer = sums.divergence / options_.eta;
}

CorpusSums CorpusCourse::sweep(State& state, const CorpusQuery& query, const TopicModel& model) {
  const bool was_begun = state.memory.has("unfinished");
  CorpusSums sums = passes_.sweep(query, model, was_begun ? state.memory.group("unfinished") : Record());
  state.memory.erase("unfinished");
  if (!sums.unfinished) return sums;
  state.memory.set_group("unfinished", *sums.unfinished);
  throw Interrupted();
}

Progress CorpusCourse::step_lda(State& state) {
  Record& memory = state.memory;
  TopicModel model = TopicModel::load(memory);
  Matrix counts = memory.matrix("lda_counts");
  const bool was_begun = memory.has("lda_pass");
  model.topics = was_begun ? memory.matrix("lda_ahead") : counts;
  CorpusSums sums;
  for (Index pass = was_begun ? memory.integer("lda_pass") : 1; pass <= kLdaPasses; ++pass) {
    try {
      sums = sweep(state, {Sweep::lda, learning_loss_, holds_out_, pass == kLdaPasses}, model);
    } catch (const Interrupted&) {
      memory.set("lda_pass", pass).set_matrix("lda_counts", counts).set_matrix("lda_ahead", model.topics);
      throw;
    }
    const Matrix before = std::exchange(counts, smoothed(sums.counts));
    model.topics = (counts + kMomentum * (counts - before)).cwiseMax(counts / 2);
  }
  memory.erase("lda_pass");
  memory.erase("lda_ahead");
  memory.set_matrix("lda_counts", counts);
  model.topics = normalised(counts);
  take_totals(state, sums, std::move(model));
  const Index steps = state.memory.integer("steps");
  const bool gained = has_gained(state, holds_out_ ? sums.validation_risk : sums.loss / sums.tokens_by_topic.sum(),
                                 10 * options_.tolerance);
  return steps < kFewestLdaIterations || (gained && steps < kMostLdaIterations) ? Progress::moving
                                                                                : Progress::converged;
}

Progress CorpusCourse::step_learning(State& state, Kind kind) {
  TopicModel model = TopicModel::load(state.memory);
  const CorpusSums sums = sweep(state, {Sweep::step, learning_loss_, holds_out_ && kind == Kind::learning}, model);
  if (!options_.holds("topics")) model.topics = normalised(smoothed(sums.counts));
  if (!options_.holds("prior")) {
    model.prior_mean = sums.means / sums.documents;
    model.prior_covariance = sums.squares / sums.documents - model.prior_mean * model.prior_mean.transpose();
  }
  take_totals(state, sums, std::move(model));
  const Index steps = state.memory.integer("steps");
  bool goes_on = steps < (kind == Kind::all_documents ? kPassesOnAllDocuments : kFewestLearningPasses);
  if (kind == Kind::learning && holds_out_)
    goes_on = has_gained(state, sums.validation_risk, options_.tolerance) || goes_on;
  return goes_on ? Progress::moving : Progress::converged;
}

Progress CorpusCourse::step(Index stage, State& state) {
  const Kind kind = kinds_[stage];
  if (kind == Kind::lda) return step_lda(state);
  if (kind == Kind::learning || kind == Kind::all_documents) return step_learning(state, kind);
  const TopicModel model = TopicModel::load(state.memory);
  const bool is_last = kind == Kind::inference;
  take_totals(
      state,
      sweep(state,
            {Sweep::solve, is_last ? topic_loss_named(options_.objective) : learning_loss_, holds_out_ && !is_last},
            model),
      model);
  return Progress::converged;
}

Risks CorpusCourse::test_risks(const State& state) {
  return passes_.test_risks(topic_loss_named(options_.objective), TopicModel::load(state.memory));
}

void CorpusCourse::offer(Fitted& fitted, const State& offered) {
  TopicModel::load(offered.memory).save(fitted.structure);
}

Record CorpusCourse::describe(const Run& run) {
  const Record& memory = run.state.memory;
  if (memory.has("lda_counts")) passes_.sweep({Sweep::hand_over, learning_loss_, holds_out_}, TopicModel::load(memory));
  return describe_topic_model(run.fitted).set_group("documents", passes_.documents());
}

}  // namespace lgm
