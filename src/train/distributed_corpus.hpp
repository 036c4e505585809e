#pragma once

#include "model/ctm/documents.hpp"
#include "store/run.hpp"
#include "train/coordinator.hpp"

namespace lgm {

/// Passes over documents that each have their own q, which stays on their rank.
class DistributedCorpus final : public Coordinator {
 public:
  DistributedCorpus(Cluster& cluster, const Spec& spec, const Corpus& training, const std::optional<Corpus>& test,
                    int threads);

  /// Collective. Takes each document's q from the run file, which only the root opens.
  /// `lda_topics` is 0 unless the run is in a stage of LDA.
  void restore(const std::string& path, Index lda_topics);

  // Only the root calls the rest, inside `drive`.
  CorpusSums sweep(const CorpusQuery& query, const TopicModel& model, const Record& begun = {});
  Risks test_risks(TopicLoss loss, const TopicModel& model);
  /// Every document's q, and in a stage of LDA its state, fetched from the ranks while the file is written.
  [[nodiscard]] Record documents(bool is_in_lda);
  /// The state of LDA, with a column for each of up to 4,000 documents from all over the corpus.
  Matrix sample_of_lda_tokens();
  /// Sets the topics' coherence and exemplars.
  void read_topics(const TopicModel& model, Record& structure);

 private:
  struct Instruction {
    enum class Kind { sweep, score, gather, read_topics } kind;
    CorpusQuery query;
    Index first = 0;
    Index count = 0;
    DocumentArray array = DocumentArray::mean;
  };
  void instruct(const Instruction& what, const TopicModel& model, const Record& begun = {});
  void serve(std::string_view request) override;
  std::vector<double> gather(const Instruction& what);

  [[nodiscard]] std::vector<DocumentArray> arrays(bool is_in_lda) const;

  const Spec& spec_;
  const Corpus& training_;
  const std::optional<Corpus>& test_;
  int threads_;
  Documents documents_;
};

}  // namespace lgm
