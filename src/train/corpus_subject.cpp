// The documents of a topic model.
#include "core/error.hpp"
#include "model/ctm/merge.hpp"
#include "model/ctm/one_document.hpp"
#include "model/ctm/set_up.hpp"
#include "optimize/lbfgs.hpp"
#include "risk/topic_predictions.hpp"
#include "store/topic_run.hpp"
#include "train/corpus_course.hpp"
#include "train/planned_course.hpp"
#include "train/subject.hpp"
#include "train/trainer.hpp"

namespace lgm {
namespace {

class OneDocumentCourse final : public PlannedCourse {
 public:
  OneDocumentCourse(const Options& options, const OneDocument& document, Passes& passes)
      : PlannedCourse(plan_for(options), {passes.evaluator()}), document_(document) {}

  void offer(Fitted& fitted, const State& offered) override {
    fitted.point = offered.point;
    fitted.structure.set_vector("topic_shares", document_.mean_proportions(offered.point), "topic");
  }
  Record describe(const Run& run) override { return describe_topic_model(run.fitted); }

 private:
  static std::vector<lgm::Stage> plan_for(const Options& options) {
    std::vector<lgm::Stage> plan;
    plan.push_back({options.objective, Family::full, std::make_unique<Lbfgs>(final_problem(options))});
    return plan;
  }

  const OneDocument& document_;
};

class CorpusSubject final : public Subject {
 public:
  CorpusSubject(Cluster& cluster, Fitted& fitted, bool is_new, const LegSettings& leg)
      : cluster_(cluster), leg_(leg), has_unused_model_(is_new) {
    if (is_new) read_model(fitted);
    const Options& options = fitted.options;
    all_ = load_corpus(cluster, options.data, options.reading.encoding, word_limit(fitted.structure));
    has_one_q_ = shares_one_q(options, all_.documents());
    fingerprint_ = lgm::fingerprint(cluster, all_);
    cluster.together([&] {
      if (has_one_q_) return;
      if (final_problem(options).constraints.any())
        refuse(
            "--max-mean-norm and the limits on eigenvalues apply to a topic model only for one document, with --fix "
            "all.");
      if (!options.certifiable) return;
      refuse(
          "--certifiable needs one document under a given model, whose words are then the rows.\n"
          "Train on the other documents first, and then on that one with --init RUN.h5 --fix all.");
    });
  }

  [[nodiscard]] Index rows() const override { return has_one_q_ ? all_.tokens : all_.documents(); }
  [[nodiscard]] Index divisible_rows() const override { return all_.documents(); }
  [[nodiscard]] std::uint64_t fingerprint() const override { return fingerprint_; }

  [[nodiscard]] std::optional<std::uint64_t> test_fingerprint(const Fitted& fitted) override {
    if (fitted.options.test.empty()) return std::nullopt;
    if (!test_) read_test(fitted);
    return lgm::fingerprint(cluster_, test_.value());
  }

  void start(Fitted& fitted, const Split& part) override {
    Options& options = fitted.options;
    if (options.eta == 0) options.eta = 1;
    options.follows_candidate = options.follows_candidate && options.topics_init.empty();
    const TopicModel earlier = TopicModel::load(fitted.structure);
    if (!std::exchange(has_unused_model_, false)) read_model(fitted);
    options.topics = fitted.structure.matrix("topics").rows();
    const std::optional<Corpus> some = some_of(part);
    meet_corpus(cluster_, options, some ? *some : all_, fitted.structure);
    if (!options.follows_candidate) return;
    TopicModel model = TopicModel::load(fitted.structure);
    // The small part of the corpus's own frequencies keeps all its words known.
    const Matrix masses =
        merged_topics(earlier.shares.asDiagonal() * earlier.topics, model.size()) + 1e-6 * model.topics;
    model.shares = masses.rowwise().sum() / masses.sum();
    model.topics = normalised(masses);
    model.save(fitted.structure);
  }

  Status fit(Run& run, const Fit& what, Checkpoints& checkpoints, Observer& observer) override {
    const Options& options = run.fitted.options;
    keep_test_data(cluster_, run, test_fingerprint(run.fitted));
    if (cluster_.is_root()) observer.on_start(run, false);
    if (has_one_q_) return fit_one_document(run, checkpoints, observer);
    const std::optional<Corpus> some = some_of(what.part);
    const Corpus& corpus = some ? *some : all_;
    CorpusPasses passes(cluster_, options, corpus, test_, leg_);
    if (!what.is_new) passes.restore(leg_.path.name());
    CorpusCourse course(run.fitted, corpus, passes);
    return run_leg(cluster_, run, passes, course, checkpoints, observer);
  }

  BinnedLosses score(const Fitted& fitted, const Split& part, bool /*is_held_out*/) override {
    return binned_completion(cluster_, TopicModel::load(fitted.structure), fitted.options,
                             part_of(cluster_, all_, part), leg_.threads);
  }

 private:
  /// Nothing if it is all of them.
  std::optional<Corpus> some_of(const Split& part) {
    return part.has_all() ? std::nullopt : std::optional(part_of(cluster_, all_, part));
  }

  void read_model(Fitted& fitted) {
    fitted = Fitted::unpack(cluster_.from_root([&] {
      Options options = fitted.options;
      Record structure = options.init.empty() ? read_topic_files(options) : read_run(options.init).fitted.structure;
      return Fitted{options, {}, std::move(structure), {}}.pack();
    }));
  }

  void read_test(const Fitted& fitted) {
    const Options& options = fitted.options;
    test_ = load_corpus(cluster_, options.test, options.reading.encoding, word_limit(fitted.structure));
    const TokenCounts counts = count_tokens(cluster_, TopicModel::load(fitted.structure), *test_);
    cluster_.together([&] {
      if (counts.hidden + (has_one_q_ ? counts.observed : 0) == 0)
        refuse("{}: there is no word to score.", options.test[0]);
    });
  }

  Status fit_one_document(Run& run, Checkpoints& checkpoints, Observer& observer) {
    const Options& options = run.fitted.options;
    const OneDocument document(TopicModel::load(run.fitted.structure), options);
    if (run.trajectory.empty()) run.state.point = document.start();
    PassRows rows{words_as_rows(cluster_, all_)};
    if (test_) rows.test = words_as_rows(cluster_, *test_);
    Passes passes(
        cluster_, [&](const Request& request) { return document.begin(request); }, options.seed, rows, leg_);
    OneDocumentCourse course(options, document, passes);
    return run_leg(cluster_, run, passes, course, checkpoints, observer);
  }

  Cluster& cluster_;
  const LegSettings& leg_;
  bool has_unused_model_;
  Corpus all_;
  std::optional<Corpus> test_;
  bool has_one_q_ = false;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace

std::unique_ptr<Subject> open_corpus(Cluster& cluster, Fitted& fitted, bool is_new, const LegSettings& leg) {
  return std::make_unique<CorpusSubject>(cluster, fitted, is_new, leg);
}

}  // namespace lgm
