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
  void restore(const std::string& path);

  // Only the root calls the next three, inside `drive`.
  CorpusSums sweep(const CorpusQuery& query, const TopicModel& model, const Record& begun = {});
  Risks test_risks(TopicLoss loss, const TopicModel& model);
  /// Every document's mean and covariance, fetched from the ranks while the file is written.
  [[nodiscard]] Record documents();

 private:
  struct Instruction {
    enum class Kind { sweep, score, means, covariances } kind;
    CorpusQuery query;
    Index first = 0;
    Index count = 0;
  };
  void instruct(const Instruction& what, const TopicModel& model, const Record& begun = {});
  void serve(std::string_view request) override;
  std::vector<double> gather(const Instruction& what);

  const Spec& spec_;
  const Corpus& training_;
  const std::optional<Corpus>& test_;
  int threads_;
  Documents documents_;
};

}  // namespace lgm
