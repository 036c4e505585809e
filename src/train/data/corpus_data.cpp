// The TrainingData of a topic model: a corpus of documents.
#include "core/error.hpp"

#include "data/files.hpp"
#include "model/ctm/corpus_input.hpp"
#include "model/ctm/merge.hpp"
#include "model/ctm/one_document.hpp"
#include "model/ctm/set_up.hpp"
#include "predict/topic_predictions.hpp"
#include "spec/resolve.hpp"
#include "store/topic_run.hpp"
#include "train/data/data_identity.hpp"
#include "train/data/training_data.hpp"
#include "train/schedules/corpus_schedule.hpp"
#include "train/schedules/optimizer_schedule.hpp"
#include "train/schedules/plan.hpp"
#include "train/trainer.hpp"

namespace lgm {
namespace {

class OneDocumentObjective final : public DistributedObjective {
 public:
  OneDocumentObjective(Cluster& cluster, const Shards& words, const OneDocument& document, int threads)
      : DistributedObjective(cluster, words, 0, threads), document_(document) {}

 private:
  Pass begin_pass(const Request& request) override { return document_.begin(request); }

  const OneDocument& document_;
};

class OneDocumentSchedule final : public OptimizerSchedule {
 public:
  OneDocumentSchedule(DistributedObjective& objective, const Spec& spec, const OneDocument& document)
      : OptimizerSchedule(objective), spec_(spec), document_(document) {}

  [[nodiscard]] std::vector<Stage> make_plan() const override {
    return {{name_of(spec_.objective.kind), Method::lbfgs, CovarianceForm::full, final_problem(spec_)}};
  }
  void publish(const State& state, StoredModel& model) override {
    model.point = state.point;
    // Those of a run that --init names are not of this document.
    for (const char* name : {"coherence", "exemplars"}) model.structure.erase(name);
    model.structure.set_vector("topic_shares", document_.mean_proportions(state.point), "topic");
  }
  Record describe(const Run& run) override { return describe_topic_model(run.model); }

 private:
  const Spec& spec_;
  const OneDocument& document_;
};

class CorpusData final : public TrainingData {
 public:
  CorpusData(Cluster& cluster, StoredModel& stored, bool is_new, const LegSettings& leg, Observer& observer)
      : cluster_(cluster), leg_(leg), observer_(observer), has_unused_model_(is_new) {
    if (is_new) read_model(stored);
    const Spec& spec = stored.spec;
    all_ = read(spec,
                {.files = spec.data.files,
                 .metadata = spec.ctm.metadata,
                 .view = leg.view,
                 .id = spec.ctm.id.empty() ? std::nullopt : std::optional(spec.ctm.id)},
                stored.schema, stored.structure);
    reading_ = stored.structure;
    has_one_q_ = shares_one_q(spec, all_.documents());
    fingerprint_ = lgm::fingerprint(cluster, all_);
    cluster.together([&] {
      if (has_one_q_) return;
      if (final_problem(spec).constraints.any())
        refuse_option("max-mean-norm",
                      "and the limits on eigenvalues apply to a topic model only for one document, with --fix "
                      "all.");
      if (!spec.solver.certifiable) return;
      refuse_option("certifiable",
                    "needs one document under a given model, whose words are then the rows.\n"
                    "Train on the other documents first, and then on that one with --init RUN.h5 --fix all.");
    });
  }

  [[nodiscard]] Index rows() const override { return has_one_q_ ? all_.tokens : all_.documents(); }
  [[nodiscard]] Index divisible_rows() const override { return all_.documents(); }
  [[nodiscard]] std::uint64_t fingerprint() const override { return fingerprint_; }

  [[nodiscard]] std::optional<std::uint64_t> test_fingerprint(const StoredModel& stored) override {
    if (stored.spec.data.test.empty()) return std::nullopt;
    if (!test_) read_test(stored);
    return lgm::fingerprint(cluster_, test_.value());
  }

  void set_up(StoredModel& stored, const Split& part) override {
    Spec& spec = stored.spec;
    resolve_for_rows(spec, rows());
    spec.solver.follows_candidate = spec.solver.follows_candidate && spec.ctm.topics_init.empty();
    const TopicModel earlier = TopicModel::load(stored.structure);
    if (!std::exchange(has_unused_model_, false)) read_model(stored);
    copy_reading(reading_, stored.structure);
    spec.ctm.topics = stored.structure.matrix("topics").rows();
    const std::optional<Corpus> some = some_of(part);
    adapt_to_corpus(cluster_, spec, some ? *some : all_, stored.structure);
    if (!spec.solver.follows_candidate) return;
    TopicModel model = TopicModel::load(stored.structure);
    // Mixing in a little of the corpus's word frequencies keeps every word of the corpus at a positive probability.
    const Matrix masses =
        merged_topics(earlier.shares.asDiagonal() * earlier.topics, model.size()) + 1e-6 * model.topics;
    model.shares = masses.rowwise().sum() / masses.sum();
    model.topics = normalised(masses);
    model.save(stored.structure);
  }

  Status fit(Run& run, const FitScope& what, Checkpoints& checkpoints, Observer& observer) override {
    const Spec& spec = run.model.spec;
    keep_test_data(cluster_, run, test_fingerprint(run.model));
    if (cluster_.is_root()) observer.on_start(run, false);
    if (has_one_q_) return fit_one_document(run, checkpoints, observer);
    const std::optional<Corpus> some = some_of(what.part);
    const Corpus& corpus = some ? *some : all_;
    DistributedCorpus coordinator(cluster_, spec, corpus, test_, leg_.threads);
    if (!what.is_new)
      coordinator.restore(leg_.run_name(), cluster_.from_root([&] { return CorpusSchedule::lda_topics(run.state); }));
    CorpusSchedule schedule(run.model, corpus, coordinator);
    return run_training_loop(cluster_, run, coordinator, schedule, checkpoints, observer);
  }

  BinnedLosses score(const StoredModel& stored, const Split& part, Criterion /*criterion*/) override {
    return binned_completion(cluster_, TopicModel::load(stored.structure), stored.spec, part_of(cluster_, all_, part),
                             leg_.threads);
  }

 private:
  /// The documents in `part`, or nothing if the part is the whole corpus.
  std::optional<Corpus> some_of(const Split& part) {
    return part.has_all() ? std::nullopt : std::optional(part_of(cluster_, all_, part));
  }

  void read_model(StoredModel& stored) {
    stored = cluster_.from_root([&] {
      if (!stored.spec.solver.init.empty()) {
        StoredModel earlier = read_run(stored.spec.solver.init).model;
        return StoredModel{stored.spec, std::move(earlier.schema), std::move(earlier.structure), {}};
      }
      Spec spec = stored.spec;
      Record structure = read_topic_files(spec);
      return StoredModel{spec, stored.schema, std::move(structure), {}};
    });
  }

  Corpus read(const Spec& spec, CorpusInput input, Schema& schema, Record& structure) {
    std::tie(input.reading, input.missing, input.text_column) =
        std::tie(spec.data.reading, spec.data.missing, spec.ctm.text.column);
    Strings warnings;
    Corpus corpus = read_documents(cluster_, spec, input, schema, structure, warnings);
    for (const std::string& warning : warnings) {
      if (cluster_.is_root()) observer_.on_warning(warning);
    }
    return corpus;
  }

  void read_test(StoredModel stored) {
    const Spec& spec = stored.spec;
    test_ =
        read(spec, {.files = spec.data.test, .metadata = spec.ctm.test_metadata, .metadata_option = "test-metadata"},
             stored.schema, stored.structure);
    const TokenCounts counts = count_tokens(cluster_, TopicModel::load(stored.structure), *test_);
    cluster_.together([&] {
      if (counts.hidden + (has_one_q_ ? counts.observed : 0) == 0)
        refuse("{}: there is no word to score.", spec.data.test[0]);
    });
  }

  Status fit_one_document(Run& run, Checkpoints& checkpoints, Observer& observer) {
    const Spec& spec = run.model.spec;
    const OneDocument document(TopicModel::load(run.model.structure), spec);
    if (run.trajectory.empty()) run.state.point = document.start();
    Shards rows{words_as_rows(cluster_, all_)};
    if (test_) rows.test = words_as_rows(cluster_, *test_);
    OneDocumentObjective coordinator(cluster_, rows, document, leg_.threads);
    OneDocumentSchedule schedule(coordinator, spec, document);
    return run_training_loop(cluster_, run, coordinator, schedule, checkpoints, observer);
  }

  Cluster& cluster_;
  const LegSettings& leg_;
  Observer& observer_;
  Record reading_;  ///< The vocabulary and the terms, which all candidates of `select` share.
  bool has_unused_model_;
  Corpus all_;
  std::optional<Corpus> test_;
  bool has_one_q_ = false;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace

std::unique_ptr<TrainingData> open_corpus(Cluster& cluster, StoredModel& stored, bool is_new, const LegSettings& leg,
                                          Observer& observer) {
  return std::make_unique<CorpusData>(cluster, stored, is_new, leg, observer);
}

}  // namespace lgm
