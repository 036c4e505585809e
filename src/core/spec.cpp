#include "core/spec.hpp"

#include <filesystem>

namespace lgm {

bool Spec::is_fixed(Fixed part) const { return contains(fix, part) || contains(fix, Fixed::all); }

bool Spec::bounds_evidence() const {
  return !is_predictive(objective.kind) && eta() == 1 && objective.smoothing == 0 && objective.loss == LossKind::log &&
         objective.covariance != CovarianceForm::point && !solver.certifiable && !glm.maximizes_likelihood;
}

std::optional<std::string> Spec::adds_functions() const {
  if (is_categorical()) return "--likelihood categorical";
  if (!likelihood.formula_scale.empty()) return "--formula-scale";
  if (!likelihood.formula_zero.empty()) return "--formula-zero";
  return std::nullopt;
}

std::optional<std::string> Spec::needs_dense_posterior() const {
  // Without a conditional variance, collapsed and joint are the same as elbo.
  if (is_predictive(objective.kind)) return "--objective " + name_of(objective.kind);
  if (objective.covariance != CovarianceForm::full) return "--covariance " + name_of(objective.covariance);
  if (objective.smoothing > 0) return "--smoothing";
  if (objective.loss != LossKind::log) return "--loss " + name_of(objective.loss);
  if (objective.max_mean_norm || objective.min_eigenvalue || objective.max_eigenvalue) return "a constraint on q";
  if (solver.certifiable) return "--certifiable";
  if (solver.precision == Precision::mixed) return "--precision mixed";
  return std::nullopt;
}

std::vector<std::string*> Spec::model_file_members() {
  std::vector paths{&data.level_order, &glm.prior,      &ctm.vocab,
                    &ctm.topics_init,  &ctm.prior_mean, &ctm.prior_covariance};
  if (ctm.text.has_stop_word_file()) paths.push_back(&ctm.text.stop_words);
  if (gp.starts_from_file()) paths.push_back(&gp.inducing_init);
  for (std::string& graph : glm.graphs) paths.push_back(&graph);
  std::erase_if(paths, [](const std::string* path) { return path->empty(); });
  return paths;
}

Strings Spec::model_files() const {
  Spec copy = *this;
  Strings paths;
  for (const std::string* path : copy.model_file_members()) paths.push_back(*path);
  return paths;
}

void Spec::make_inputs_absolute() {
  for (Strings* paths : {&data.files, &data.test, &ctm.metadata, &ctm.test_metadata}) {
    for (std::string& path : *paths) path = std::filesystem::absolute(path).lexically_normal();
  }
}

void Spec::take_inputs(const Spec& other) {
  data.files = other.data.files;
  data.test = other.data.test;
  ctm.metadata = other.ctm.metadata;
  ctm.test_metadata = other.ctm.test_metadata;
  data.reading = other.data.reading;
  data.target = other.data.target;
  solver.max_iterations = other.solver.max_iterations;
}

bool Spec::has_compact_documents() const {
  constexpr Index kMostFullTopics = 20;
  if (ctm.covariance != DocumentCovariance::automatic) return ctm.covariance == DocumentCovariance::compact;
  return ctm.topics > kMostFullTopics && (objective.kind == Objective::collapsed || objective.kind == Objective::joint);
}

}  // namespace lgm
