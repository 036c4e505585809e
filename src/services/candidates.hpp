// Expands the lists in the options of `select` into its candidates. None of this is collective.
#pragma once

#include "services/context.hpp"

namespace lgm::services {

/// What is known of a run before its data is read.
struct NewRun {
  StoredModel model;  ///< Only its spec is set.
  std::optional<Comparison> comparison;

  static void fields(auto& self, auto visit) {
    visit("model", self.model);
    visit("comparison", self.comparison);
  }
};

/// The options that take lists. The last varies fastest. Candidates that differ only in the last three can warm-start
/// from the previous fit.
const Strings& listed_options();
/// Whether the option takes a word for each candidate, because its own value has commas.
inline bool is_listed_by_words(const std::string& name) { return name == "formula" || name == "features"; }

NewRun plan_comparison(const Arguments& arguments);
/// Refuses to resume a run that has other options or candidates.
void require_same_comparison(const Arguments& arguments, const Run& run, const std::string& path);

}  // namespace lgm::services
