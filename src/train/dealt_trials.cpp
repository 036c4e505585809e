#include "train/dealt_trials.hpp"

#include "core/error.hpp"

namespace lgm {
namespace {

struct TrialMessage {
  enum class Kind { note, warning, of_input };

  Kind kind = Kind::note;
  std::string text;

  static void fields(auto& self, auto visit) {
    visit("kind", self.kind);
    visit("text", self.text);
  }
};

/// What a rank has done alone. It ends with a trial that no other follows.
struct FinishedTrials {
  std::vector<TrialScore> scores;
  std::vector<TrialMessage> messages;  ///< The root shows its own at once.

  static void fields(auto& self, auto visit) {
    visit("scores", self.scores);
    visit("messages", self.messages);
  }
};

/// Keeps messages for the root to show, unless it has an observer to forward its warnings to.
class MessageKeeper final : public Observer {
 public:
  MessageKeeper(std::vector<TrialMessage>& kept, TrialMessage::Kind of_warnings)
      : kept_(kept), of_warnings_(of_warnings) {}

  void forward_to(Observer& observer) { target_ = &observer; }
  void on_note(const std::string& message) override { kept_.push_back({TrialMessage::Kind::note, message}); }
  void on_warning(const std::string& message) override {
    target_ != nullptr ? target_->on_warning(message) : kept_.push_back({of_warnings_, message});
  }

 private:
  std::vector<TrialMessage>& kept_;
  TrialMessage::Kind of_warnings_;
  Observer* target_ = nullptr;
};

/// The first trial of each rank that gets any, and then the end. It is empty if sharing each fit would be as quick.
std::vector<Index> stretches_of_trials(const Trials& trials, const LegSettings& leg) {
  constexpr Index kMostRows = 100'000;
  constexpr Index kMostCells = 10'000'000;
  // A fit that the ranks share gains about this much from each of them, if each has so many rows.
  constexpr double kGainOfRank = 0.75;
  constexpr double kRowsForRank = 1000;
  const StoredModel& model = trials.run.model;
  const Index rows = trials.data.rows();
  // Each rank has only its own part of a table in memory.
  if (reads_corpus(model.spec) || is_in_memory(leg.view) || rows > kMostRows ||
      rows * model.schema.width() > kMostCells)
    return {};

  const Comparison& comparison = trials.run.comparison.value();
  std::vector<Index> fresh;
  for (Index trial = comparison.scored; trial < comparison.trials(); ++trial) {
    if (!follows_previous(comparison, trial)) fresh.push_back(trial);
  }
  const Index count = std::min<Index>(trials.cluster.size(), std::ssize(fresh));
  std::vector<Index> starts(count + 1, comparison.trials());
  Index longest = 0;
  for (Index rank = count - 1; rank >= 0; --rank) {
    starts[rank] = fresh[(rank * std::ssize(fresh) + count - 1) / count];
    longest = std::max(longest, starts[rank + 1] - starts[rank]);
  }
  const double gain = static_cast<double>(comparison.trials() - comparison.scored) / static_cast<double>(longest);
  const double if_shared = std::min(kGainOfRank * trials.cluster.size(), static_cast<double>(rows) / kRowsForRank);
  return count > 1 && gain >= if_shared ? starts : std::vector<Index>();
}

/// Adds to `finished` as it goes. Returns whether a fit was stopped.
bool run_trials_alone(const Trials& of_all, Part own, const LegSettings& leg, const TrialOutputs& outputs,
                      FinishedTrials& finished) {
  const bool is_root = of_all.cluster.is_root();
  Run& run = of_all.run;
  Cluster alone(of_all.cluster.stop(), serial_transport());
  std::vector<TrialMessage> messages;
  MessageKeeper of_inputs(messages, TrialMessage::Kind::of_input);
  MessageKeeper of_fits(messages, TrialMessage::Kind::warning);
  const std::unique_ptr<TrainingData> data = open_table(alone, run.model, false, leg, of_inputs);
  if (data->fingerprint() != of_all.data.fingerprint()) return false;
  messages.clear();  // The first reading has given them.
  if (is_root) of_inputs.forward_to(outputs.of_inputs);
  TrialObserver labelled(of_fits);
  Checkpoints unwritten({}, true, alone.stop(), of_fits);

  const Trials trials{alone, *data, of_all.folds, run};
  std::vector<TrialScore> scores;
  for (run.comparison.value().scored = own.first; own.has(run.comparison.value().scored);) {
    trials.start_next();
    if (trials.fit(true, is_root ? outputs.checkpoints : unwritten, is_root ? outputs.of_trials : labelled) ==
        Status::stopped)
      return true;
    const TrialScore& score = scores.emplace_back(trials.score());
    Comparison& comparison = run.comparison.value();
    comparison.add(score.bins, score.passes, score.has_converged);
    if (follows_previous(comparison, comparison.scored)) continue;
    std::ranges::move(std::exchange(scores, {}), std::back_inserter(finished.scores));
    std::ranges::move(std::exchange(messages, {}), std::back_inserter(finished.messages));
  }
  return false;
}

}  // namespace

bool deal_trials(const Trials& trials, const LegSettings& leg, const TrialOutputs& outputs) {
  Cluster& cluster = trials.cluster;
  const std::vector<Index> starts = stretches_of_trials(trials, leg);
  if (starts.empty()) return false;
  Run before = trials.run;
  before.model.spec.make_inputs_absolute();  // As after any fit, so that later messages name the files alike.
  if (!cluster.is_root()) trials.run = before;
  FinishedTrials own;
  bool is_stopped = false;
  const MemoryBudget share = cluster.memory_of_rank();
  // The ranks together meet any of these failures again, and report it in its turn. They may also have the memory.
  try {
    const MemoryCap cap(share);
    const Ledger::Entry entry(cluster.ledger(), Activity::compute);
    if (const int rank = cluster.rank(); rank + 1 < std::ssize(starts))
      is_stopped = run_trials_alone(trials, {starts[rank], starts[rank + 1] - starts[rank]}, leg, outputs, own);
  } catch (const InputError&) {
  } catch (const Interrupted&) {
  } catch (const std::bad_alloc&) {
  } catch (const std::runtime_error&) {
    if (cluster.is_root()) throw;  // It may be that of a checkpoint, or of the caller's observer.
  }
  const Strings of_ranks = cluster.gather_all(pack(own));
  if (cluster.from_root([&] { return is_stopped; })) return true;

  before.input_warnings = trials.run.input_warnings;
  trials.run = std::move(before);
  for (std::size_t rank = 0; rank + 1 < starts.size() && trials.run.comparison.value().scored == starts[rank]; ++rank) {
    const auto finished = unpack<FinishedTrials>(of_ranks[rank]);
    for (const auto& [kind, text] : cluster.is_root() ? finished.messages : std::vector<TrialMessage>()) {
      Observer& observer = kind == TrialMessage::Kind::of_input ? outputs.of_inputs : outputs.of_leg;
      kind == TrialMessage::Kind::note ? observer.on_note(text) : observer.on_warning(text);
    }
    for (const TrialScore& score : finished.scores) trials.add(score);
  }
  return false;
}

}  // namespace lgm
