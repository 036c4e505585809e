#pragma once

#include "model/latent.hpp"

namespace lgm {

/// What distinguishes one kind of model from another. A GLM or a GP is a Latent, and the rest of the program treats all
/// Latents alike. A topic model is not, so its function pointers are null.
struct ModelDefinition {
  ModelKind kind;
  /// Cheaply counts the weights that `set_up` will give the model. Returns 0 if a file determines the count.
  Index (*count_weights)(const Spec&, const Schema&, const Rows& sample);
  /// Chooses the structure and the starting point.
  Setup (*set_up)(const Spec&, const Schema&, const Rows& sample, const Observation&);
  /// The latent function keeps references to the spec and the schema.
  std::unique_ptr<Latent> (*make)(const Spec&, const Schema&, const Record& structure);
};

const ModelDefinition& definition_of(ModelKind kind);
inline bool reads_corpus(const Spec& spec) { return definition_of(spec.model).make == nullptr; }

}  // namespace lgm
