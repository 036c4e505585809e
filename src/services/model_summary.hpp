#pragma once

#include "model/latent.hpp"

namespace lgm::services {

struct CoefficientSummary {
  std::string name;
  double mean;
  double sd;
  // The credible interval is NaN if q is not a posterior.
  double lower_95;
  double upper_95;
};

struct TopicSummary {
  double share;  ///< The topic's share of the training tokens.
  Strings top_words;
  std::vector<double> word_probabilities;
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
  std::vector<CoefficientSummary> coefficients;
  std::vector<std::pair<std::string, Index>> corpus_counts;
  std::vector<TopicSummary> topics;
  std::vector<TopicPair> strongest_pairs;
};

/// Lists the features of a schema. `noun` is what to call one.
std::string describe_features(const Schema& schema, const std::string& noun);

}  // namespace lgm::services
