// The paper's setting: the model is given, the words of one document are the rows, and they share one q.
// Its Point is whitened, w = mu + chol(Sigma) u, so the optimisers of the other models serve it.
#pragma once

#include "core/spec.hpp"
#include "model/ctm/document_loss.hpp"
#include "model/pass.hpp"

namespace lgm {

/// Collective. All of a corpus's entries, as rows of a word and a count.
Shard words_as_rows(Cluster& cluster, const Corpus& corpus);

class OneDocument {
 public:
  OneDocument(TopicModel model, const Spec& spec);

  [[nodiscard]] const TopicModel& model() const { return model_; }
  [[nodiscard]] Point start() const;
  /// q over the logits; nothing if it is singular.
  [[nodiscard]] std::optional<Gaussian> unwhitened(const Point& point) const;
  [[nodiscard]] Vector mean_proportions(const Point& point) const;

  [[nodiscard]] Pass begin(const Request& request) const;

 private:
  TopicModel model_;
  Gaussian prior_;
  Matrix points_;
};

}  // namespace lgm
