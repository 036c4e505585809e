#pragma once

#include "model/latent.hpp"

namespace lgm {

/// What distinguishes one kind of model from another. A model of a table is a latent function, and the rest of the
/// program treats all of those alike. A model of a corpus has none, so its functions are null.
struct ModelDefinition {
  ModelKind kind;
  /// How many weights `set_up` will give the model, at little cost. It is 0 if only a file can tell.
  Index (*count_weights)(const Spec&, const Schema&, const Rows& sample);
  /// Chooses the structure and the starting point.
  Setup (*set_up)(const Spec&, const Schema&, const Rows& sample, const Observation&);
  /// The latent function keeps references to the spec and the schema.
  std::unique_ptr<Latent> (*make)(const Spec&, const Schema&, const Record& structure);
};

const ModelDefinition& definition_of(ModelKind kind);
inline bool reads_corpus(const Spec& spec) { return definition_of(spec.model).make == nullptr; }

}  // namespace lgm
