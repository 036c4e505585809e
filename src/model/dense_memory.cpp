#include "model/dense_memory.hpp"

#include <fmt/format.h>

#include "cluster/memory.hpp"

namespace lgm {

void require_memory(const Spec& spec, Index weights, bool is_full, int threads, Index blocks) {
  const auto size = static_cast<double>(weights);
  // The doubles needed per entry of the covariance: for the root's matrices, for L-BFGS, and for each thread's sums.
  const double doubles = is_full ? 16 + (is_predictive(spec.objective.kind) ? 30 : 0) + 5 * threads : 60 + 10 * threads;
  const double needed = doubles * sizeof(double) * size * (is_full ? size / static_cast<double>(blocks) : 1);
  const char* way_out = is_full ? "Use --covariance diagonal, whose memory is linear in the weights, or --ignore the "
                                  "columns with many categories. In LIBSVM every index up to the highest is a weight."
                                : "Number the features without gaps, or leave rare ones out.";
  if (spec.has_several_functions()) way_out = "Use fewer columns or classes.";
  if (spec.has_formula() || !spec.glm.random.empty())
    way_out = "Only --objective elbo, with a full covariance and no constraint, has a sparse posterior.";
  memory_budget().require(needed, fmt::format("a {} covariance of {} weights", is_full ? "full" : "diagonal", weights),
                          spec.model == ModelKind::gp ? "Choose a smaller --inducing." : way_out);
}

}  // namespace lgm
