#pragma once

#include <nlohmann/json.hpp>

#include "services/anova.hpp"

namespace lgm::presentation {

/// A figure that is not known, and a denominator without end, are null.
nlohmann::ordered_json anova_as_json(const services::Anova& anova);
std::string anova_as_text(const services::Anova& anova);

}  // namespace lgm::presentation
