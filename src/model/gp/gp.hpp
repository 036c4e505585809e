#pragma once

#include "model/latent.hpp"

namespace lgm {

std::unique_ptr<Latent> make_gp(const Spec& spec, const Schema& schema, const Record& structure);

}  // namespace lgm
