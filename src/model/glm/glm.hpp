// The generalised linear model: f = w'x, where x is 1, the standardised numeric columns and the levels' indicators.
#pragma once

#include "model/latent.hpp"

namespace lgm {

/// `baseline` is where the intercept starts.
Setup set_up_glm(const Options& options, const Schema& schema, double baseline);

/// Keeps references to the options and the schema.
std::unique_ptr<Latent> make_glm(const Options& options, const Schema& schema, const Record& structure);

}  // namespace lgm
