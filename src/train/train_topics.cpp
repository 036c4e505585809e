#include "train/train_topics.hpp"

#include "core/error.hpp"
#include "model/ctm/one_document.hpp"
#include "model/ctm/set_up.hpp"
#include "optimize/lbfgs.hpp"
#include "risk/topic_predictions.hpp"
#include "store/topic_run.hpp"
#include "train/corpus_course.hpp"
#include "train/planned_course.hpp"
#include "train/trainer.hpp"

namespace lgm {
namespace {

class OneDocumentCourse final : public PlannedCourse {
 public:
  OneDocumentCourse(const Options& options, const OneDocument& document, Passes& passes)
      : PlannedCourse(plan_for(options), {passes.evaluator()}), document_(document) {}

  void write(const std::string& path, Run& run, const State& offered) override {
    run.fitted.point = offered.point;
    run.fitted.structure.set_vector("topic_shares", document_.mean_proportions(offered.point), "topic");
    write_run(path, run, describe_topic_model(run.fitted));
  }

 private:
  static std::vector<lgm::Stage> plan_for(const Options& options) {
    std::vector<lgm::Stage> plan;
    plan.push_back({options.objective, Family::full, std::make_unique<Lbfgs>(final_problem(options))});
    return plan;
  }

  const OneDocument& document_;
};

Fitted starting_model(Cluster& cluster, Options options) {
  return Fitted::unpack(cluster.from_root([&] {
    Record structure = options.init.empty() ? read_topic_files(options) : read_run(options.init).fitted.structure;
    if (options.eta == 0) options.eta = 1;
    return Fitted{options, {}, std::move(structure), {}}.pack();
  }));
}

Status run_one_document(Cluster& cluster, Run& run, const Corpus& corpus, const std::optional<Corpus>& test,
                        const LegSettings& leg, Observer& observer) {
  const Options& options = run.fitted.options;
  const OneDocument document(TopicModel::load(run.fitted.structure), options);
  if (run.trajectory.empty()) run.state.point = document.start();
  const Shard rows = words_as_rows(cluster, corpus);
  const std::optional<Shard> test_rows = test ? std::optional(words_as_rows(cluster, *test)) : std::nullopt;
  Passes passes(
      cluster, [&](const Request& request) { return document.begin(request); }, options.seed, rows, test_rows, leg);
  OneDocumentCourse course(options, document, passes);
  return run_leg(cluster, run, passes, course, leg, observer);
}

}  // namespace

Status run_topic_leg(Cluster& cluster, Run& run, bool is_new, const LegSettings& leg, Observer& observer) {
  if (is_new) run.fitted = starting_model(cluster, run.fitted.options);
  const Options& options = run.fitted.options;
  Record& structure = run.fitted.structure;
  const Corpus corpus = load_corpus(cluster, options.data, options.reading.encoding, word_limit(structure));
  const bool has_one_q = shares_one_q(options, corpus.documents());
  const Index rows = has_one_q ? corpus.tokens : corpus.documents();
  if (is_new) {
    meet_corpus(cluster, options, corpus, structure);
    run.rows = rows;
    run.fingerprint = fingerprint(cluster, corpus);
  } else {
    require_same_data(cluster, run, leg.path, fingerprint(cluster, corpus), rows);
  }
  std::optional<Corpus> test;
  if (!options.test.empty()) {
    test = load_corpus(cluster, options.test, options.reading.encoding, word_limit(structure));
    const TokenCounts counts = count_tokens(cluster, TopicModel::load(structure), *test);
    cluster.together([&] {
      if (counts.hidden + (has_one_q ? counts.observed : 0) == 0)
        refuse("{}: there is no word to score.", options.test[0]);
    });
  }
  if (cluster.is_root()) observer.on_start(run, false);
  if (has_one_q) return run_one_document(cluster, run, corpus, test, leg, observer);
  CorpusPasses passes(cluster, options, corpus, test, leg);
  if (!is_new) passes.restore(leg.path);
  CorpusCourse course(run.fitted, corpus, passes);
  return run_leg(cluster, run, passes, course, leg, observer);
}

}  // namespace lgm
