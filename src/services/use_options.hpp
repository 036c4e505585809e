// The options with which a fitted model is used, for any front end.
#pragma once

#include "services/anova.hpp"
#include "services/checks.hpp"
#include "services/effects.hpp"
#include "services/fitted_model.hpp"

namespace lgm::services {

inline const Option kMissingOption{"missing", "RULE", "error, drop or impute (as in training)", names_of(Missing{})};

/// Collects the options that describe the data.
Data data_of(const Arguments& arguments);

OptionGroup corpus_group();
std::vector<OptionGroup> predict_options();
PredictOptions predict_options_of(const Arguments& arguments);

std::vector<OptionGroup> evaluate_options();
EvaluateOptions evaluate_options_of(const Arguments& arguments);

std::vector<OptionGroup> anova_options();
AnovaOptions anova_options_of(const Arguments& arguments);

/// The first group is for `effects`, and the others are for `importance`.
std::vector<OptionGroup> effects_options();
EffectOptions effect_options_of(const Arguments& arguments);

}  // namespace lgm::services
