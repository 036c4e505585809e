#pragma once

#include "core/spec.hpp"
#include "loss/points.hpp"
#include "model/ctm/document_fit.hpp"
#include "model/ctm/lda.hpp"
#include "model/pass.hpp"

namespace lgm {

/// What a pass does to each document's q.
enum class Sweep {
  scatter,  ///< Gives each entry a random topic.
  lda,
  hand_over,  ///< Derives its covariance from the state of LDA.
  step,       ///< Takes one natural-gradient step, without a line search.
  solve,      ///< Fits it to convergence from a fresh start.
};

struct CorpusQuery {
  Sweep sweep;
  TopicLoss loss = TopicLoss::collapsed;
  /// Validation documents then see half their tokens, are scored on the other half, and add to no other sum.
  bool holds_out = false;
  bool wants_loss = true;
};

struct CorpusSums {
  Matrix counts;  ///< Tokens by topic and word.
  Vector tokens_by_topic;
  Vector means;    ///< sum m
  Matrix squares;  ///< sum (mm' + V)
  double documents = 0;
  double loss = 0;
  double divergence = 0;
  double validation_risk = kNaN;  ///< The mean loss per hidden token.
  bool stop_wanted = false;
  /// If the pass was interrupted, nothing else is set, and this has what is needed to finish it.
  std::optional<Record> unfinished;
};

/// Points for each document's expectations, as --points or by default.
PointBank training_points(const Spec& spec);
PointBank inference_points(const Spec& spec);
/// The tolerance to which one document's q is fitted, in nats.
inline double inference_tolerance(const Spec& spec) { return 10 * spec.solver.tolerance; }

/// Whether there are enough documents to hold some out.
bool has_validation(const Corpus& corpus);

/// One rank's documents, each with its own q.
class Documents {
 public:
  Documents(const Corpus& corpus, const Spec& spec);

  /// Collective. Under `lda`, the model's topics are the counts of the pass before. `begun` is empty, or else
  /// what the same pass left unfinished: it changes each q in place, so it cannot be done again.
  CorpusSums pass(Cluster& cluster, const CorpusQuery& query, const TopicModel& model, int threads,
                  const Record& begun);

  /// How many numbers one document's mean has, or its full covariance.
  [[nodiscard]] Index width(bool of_covariance) const {
    return of_covariance ? means_.rows() * means_.rows() : means_.rows();
  }
  /// The means or covariances of this rank's documents in [first, first + count), concatenated.
  [[nodiscard]] std::vector<double> copy_out(bool of_covariance, Index first, Index count) const;
  /// The reverse of `copy_out`. `values` covers consecutive documents from `first` on; it may span ranks.
  void copy_in(bool of_covariance, Index first, ConstSpan values);

 private:
  class Worker;
  [[nodiscard]] std::pair<Index, Index> local_range(Index first, Index count) const;
  [[nodiscard]] Matrix covariance(Index local) const;
  void set_covariance(Index local, const ConstMatrixRef& covariance);

  const Corpus& corpus_;
  const Spec& spec_;
  PointBank training_points_;
  std::optional<PointBank> inference_points_;
  std::vector<bool> is_validation_;
  // A column for each document.
  Matrix means_;
  Matrix triangles_;
};

}  // namespace lgm
