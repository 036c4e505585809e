#include "optimize/stage.hpp"

#include "optimize/early_stopping.hpp"
#include "optimize/eta_search.hpp"
#include "optimize/minibatch.hpp"
#include "optimize/natural_gradient.hpp"
#include "optimize/profiled.hpp"

namespace lgm {

std::unique_ptr<Optimizer> make_optimizer(const Stage& stage, Index rows) {
  switch (stage.method) {
    case Method::natural_gradient: return std::make_unique<NaturalGradient>(stage.problem);
    case Method::lbfgs: return std::make_unique<Lbfgs>(stage.problem, stage.learns_theta);
    case Method::profiled: return std::make_unique<Profiled>(stage.problem);
    case Method::minibatch_warm_up:
    case Method::minibatch: return std::make_unique<Minibatch>(stage, rows);
    case Method::early_stopping: return std::make_unique<EarlyStopping>(stage.problem);
    case Method::eta_search: return std::make_unique<EtaSearch>(stage.problem);
    default: throw std::runtime_error("the stage '" + stage.name + "' does not suit this model.");
  }
}

}  // namespace lgm
