#pragma once

#include "model/ctm/readability.hpp"
#include "model/terms/summary.hpp"
#include "predict/scores.hpp"

namespace lgm::services {

struct TopicSummary {
  double share;  ///< The topic's share of the training tokens.
  Strings top_words;
  std::vector<double> word_probabilities;
  Strings frex_words;
  double exclusivity;
  double coherence = kNaN;
  std::vector<Exemplar> exemplars = {};
};

/// Topics count from 1.
struct TopicPair {
  Index first;
  Index second;
  double correlation;
};

/// A model's parameters in the data's own units. Members that do not apply to the model are empty.
struct ModelSummary {
  std::string likelihood;
  std::string evidence_condition;  ///< It continues the sentence "log p(data) >= ...".
  Strings warnings;
  std::vector<Hyperparameter> hyperparameters;
  std::vector<Figure> in_other_terms;  ///< The likelihood's parameter under the name that other programs use.
  std::vector<CoefficientSummary> coefficients;
  Matrix covariance;  ///< Of the first coefficients, or without columns if it is not known.
  std::vector<VarianceComponent> components;
  std::vector<SmoothSummary> smooths;
  std::vector<TermDescription> descriptions;
  Strings aliased;
  std::string posterior;                   ///< q's form: dense, sparse or solves.
  double to_restricted_likelihood = kNaN;  ///< As in GlmSummary.
  std::vector<std::pair<std::string, Index>> corpus_counts;
  std::vector<TopicSummary> topics;
  std::vector<TopicPair> strongest_pairs;
};

/// Lists the features of a schema. `noun` is what to call one.
std::string describe_features(const Schema& schema, const std::string& noun);

}  // namespace lgm::services
