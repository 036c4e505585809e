#include "store/topic_run.hpp"

#include "core/linalg.hpp"
#include "model/ctm/readability.hpp"
#include "model/ctm/set_up.hpp"

namespace lgm {

Record describe_topic_model(const StoredModel& stored) {
  const TopicModel model = TopicModel::load(stored.structure);
  Record file;
  Record& described = file.open_group("model") = stored.structure;
  model.save(described);
  described.set("word", Labels{word_names(stored.structure), "word"});
  described.set_matrix("topic_correlations", model.correlations(), "topic", "topic2");
  if (described.has("coherence")) described.set_vector("coherence", Vector(described.vector("coherence")), "topic");
  described.set_vector("exclusivity", exclusivity_of(model.topics), "topic");
  constexpr Index kFrexWords = 30;
  const std::vector<std::vector<Index>> frex = largest_in_rows(frex_scores(model.topics), kFrexWords);
  described.set("frex_words",
                Array{Matrix::NullaryExpr(model.size(), std::ssize(frex[0]),
                                          [&](Index k, Index j) { return static_cast<double>(frex[k][j]); }),
                      {"topic", "rank"},
                      true});
  if (stored.spec.has_formula()) file.set_group("schema", stored.schema.save());
  if (stored.point.size() == 0) return file;
  const Gaussian prior = model.prior();
  Record& q = file.open_group("q") = describe_q(stored.point, "whitened logits");
  q.set_vector("logit_mean", prior.mean + prior.cov_factor * stored.point.mean, "weight");
  q.set_matrix("logit_covariance", outer_square(product(prior.cov_factor, stored.point.cov_factor)), "weight",
               "weight2");
  return file;
}

}  // namespace lgm
