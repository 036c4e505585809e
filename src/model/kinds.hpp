#pragma once

#include "model/latent.hpp"

namespace lgm {

/// What distinguishes one kind of model from another. A GLM or a GP is a Latent, and passes treat all Latents
/// alike. A topic model is not, so its function pointers are null.
struct ModelDefinition {
  ModelKind kind;
  /// Cheaply counts the weights that `set_up` will give the model. Returns 0 if a file determines the count.
  Index (*count_weights)(const Spec&, const Schema&, const Rows& sample);
  /// Chooses the structure and the starting point.
  Setup (*set_up)(const Spec&, const Schema&, const Rows& sample, const Observation&);
  /// The latent function keeps references to the spec and the schema.
  std::unique_ptr<Latent> (*make)(const Spec&, const Schema&, const Record& structure);
  /// For --init: the earlier model as it suits the new rows and options. If this is null, it is taken as it is.
  Setup (*adapt)(const Spec&, const Schema&, const Rows& sample, const Setup& earlier);
  const char* q_space;  ///< What q is over, for the run file.
};

const ModelDefinition& definition_of(ModelKind kind);
inline bool reads_corpus(const Spec& spec) { return definition_of(spec.model).make == nullptr; }

}  // namespace lgm
