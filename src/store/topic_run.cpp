#include "store/topic_run.hpp"

#include "core/linalg.hpp"
#include "model/ctm/set_up.hpp"

namespace lgm {

Record describe_topic_model(const Fitted& fitted) {
  const TopicModel model = TopicModel::load(fitted.structure);
  Record file;
  Record& described = file.open_group("model") = fitted.structure;
  model.save(described);
  described.set("word", Labels{word_names(fitted.structure), "word"});
  described.set_matrix("topic_correlations", model.correlations(), "topic", "topic2");
  if (fitted.point.size() == 0) return file;
  const Gaussian prior = model.prior();
  Record& q = file.open_group("q") = describe_q(fitted.point, "whitened logits");
  q.set_vector("logit_mean", prior.mean + prior.root * fitted.point.mean, "weight");
  q.set_matrix("logit_covariance", outer_square(product(prior.root, fitted.point.root)), "weight", "weight2");
  return file;
}

}  // namespace lgm
