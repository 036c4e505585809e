// The tests that need the training rows, since they fit the model again.
#pragma once

#include "model/terms/wald_tests.hpp"
#include "services/fitted_model.hpp"

namespace lgm::services {

/// The maximum over theta and the fixed effects, with all the other weights integrated out.
struct MaximumLikelihood {
  double log_likelihood = kNaN;
  Index parameters = 0;
  double observations = 0;  ///< The sum of the rows' weights.

  [[nodiscard]] double aic() const { return 2 * (static_cast<double>(parameters) - log_likelihood); }
  [[nodiscard]] double bic() const {
    return std::log(observations) * static_cast<double>(parameters) - 2 * log_likelihood;
  }
};

/// `rows` are the run's training rows, here and below.
MaximumLikelihood maximum_likelihood(Context& context, const FittedModel& fitted, Shard& rows, Strings& warnings);
/// Whether `test_variances` has anything to test.
bool has_variances_to_test(const Model& model);
/// Likelihood-ratio tests that a term, or one effect of a grouping, has no variance. A gaussian model's are by REML.
std::vector<TermTest> test_variances(Context& context, const FittedModel& fitted, Shard& rows, Strings& warnings);

}  // namespace lgm::services
