// Turns a user's arguments into the Spec of a run.
#pragma once

#include "spec/fields.hpp"

namespace lgm {

/// The validated spec of a new run. `earlier` is that of the run which --init names, and whose model is kept.
Spec resolve(const Arguments& arguments, const std::optional<Spec>& earlier = {});
/// Fills in the defaults that depend on the number of training rows.
void resolve_for_rows(Spec& spec, Index rows);

/// Refuses an option that would have no effect, and a combination that has no meaning.
void validate(const Spec& spec, const Arguments& arguments);
/// Refuses only the options that do not apply to the model, or to any of the files.
void validate_scope(const Spec& spec, const Arguments& arguments);

/// Sets the fields that a resume may change: where the data is, how it is written, and max_iterations.
void amend_for_resume(Spec& stored, const Arguments& arguments);
/// Refuses any other argument that differs from the spec of the run at `path`.
void require_same_spec(const Spec& stored, const Arguments& arguments, const std::string& path);

/// Whether two specs agree in every option that the arguments give, but for those that a resume may change.
bool agree_in(const Arguments& arguments, const Spec& one, const Spec& other);

}  // namespace lgm
