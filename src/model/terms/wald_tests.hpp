// Tests of terms that need only q. docs/methods/glm.md has the formulas.
#pragma once

#include "model/terms/summary.hpp"

namespace lgm {

struct TermTest {
  std::string term;
  std::string kind;  ///< The kind of test: "fixed", "smooth", "random" or "run".
  /// F for a Wald test, and twice the log likelihood ratio for any other.
  double statistic = kNaN;
  double df = kNaN;
  double denominator_df = kInfinity;
  double p = kNaN;
};

/// SAS's types I, II and III.
enum class TestType { sequential, hierarchical, averaged };
inline Strings names_of(TestType) { return {"1", "2", "3"}; }

/// The fixed terms of each formula, but for its intercept. A softmax has one test of a term for all its classes. There
/// are none if the summary lacks the coefficients' covariance.
std::vector<TermTest> test_fixed_terms(const Model& model, const Point& point, const GlmSummary& summary,
                                       TestType type);

/// Whether a term is curves or surfaces that `test_smooths` takes. Any other has variances, which a refit tests.
bool has_curves_to_test(const PlacedTerm& term);
std::vector<TermTest> test_smooths(const Model& model, const Point& point);

}  // namespace lgm
