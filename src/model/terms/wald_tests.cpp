#include "model/terms/wald_tests.hpp"

#include "cluster/memory.hpp"
#include "core/linalg.hpp"
#include "loss/special.hpp"
#include "model/linear_form.hpp"
#include "model/terms/covariance_slopes.hpp"
#include "model/terms/hypotheses.hpp"

namespace lgm {
namespace {

TermTest with_p_value(TermTest test) {
  const auto [top, bottom] = std::pair(test.df, test.denominator_df);
  test.p = std::isfinite(bottom) ? beta_lower(bottom / 2, top / 2, bottom / (bottom + top * test.statistic))
                                 : gamma_upper(top / 2, top * test.statistic / 2);
  return test;
}

/// The F distribution with the mean of these squared t statistics (Fai and Cornelius 1996).
double pooled_dof(const Eigen::ArrayXd& each) {
  if (each.size() == 1 || each.minCoeff() <= 2) return each.minCoeff();
  return 2 + 1 / (each - 2).inverse().mean();
}

class FixedTermTester {
 public:
  FixedTermTester(const Model& model, const Point& point, std::vector<CoefficientSummary> rows, Matrix covariance)
      : predictor_(as_glm(model)->predictor()),
        rows_(std::move(rows)),
        covariance_(std::move(covariance)),
        slopes_(CovarianceSlopes::of(model, point, rows_)) {}

  [[nodiscard]] TermTest test(const PlacedTerm& function, Index term, TestType type) const {
    const std::vector<NamedColumns>& parts = function.fixed->parts();
    const std::span<const PlacedTerm> functions =
        predictor_.repeats_terms() ? predictor_.fixed_terms() : std::span(&function, 1);
    const auto is_left_out = [&](Index k) {
      return type == TestType::sequential ? k > term : contains_term(parts[k], parts[term]);
    };
    std::vector<Index> own;
    std::vector<Index> left_out;
    for (const PlacedTerm& each : functions) {
      for (Index k = 0; k < std::ssize(parts); ++k) {
        if (k == term || is_left_out(k)) add_rows(each, k, k == term ? own : left_out);
      }
    }
    const Matrix identity = Matrix::Identity(covariance_.rows(), covariance_.rows());
    Matrix hypothesis = identity(own, Eigen::indexing::all);
    if (type == TestType::averaged && !left_out.empty()) {
      hypothesis = averaged(functions, term);
    } else if (!left_out.empty() && !own.empty()) {
      // A model without some coefficients has the others' distribution given that those are 0.
      const Matrix scales = covariance_.diagonal()(left_out).cwiseSqrt().cwiseInverse().asDiagonal();
      hypothesis(Eigen::indexing::all, left_out) = -product(
          covariance_(own, left_out), congruence(scales, invert(congruence(scales, covariance_(left_out, left_out)))));
    }
    return wald((predictor_.repeats_terms() ? "" : function.prefix) + parts[term].label, std::move(hypothesis));
  }

 private:
  void add_rows(const PlacedTerm& function, Index part, std::vector<Index>& out) const {
    const Part weights = function.fixed->bases()[part].weights;
    for (Index j = 0; j < std::ssize(rows_); ++j) {
      const Index place = rows_[j].weight - function.weights.first - weights.first;
      if (place >= 0 && place < weights.size) out.push_back(j);
    }
  }

  [[nodiscard]] Matrix averaged(std::span<const PlacedTerm> functions, Index term) const {
    const Matrix one = functions[0].fixed->estimable(averaged_effect(functions[0].fixed->parts(), term));
    Matrix all = Matrix::Zero(std::ssize(functions) * one.rows(), std::ssize(rows_));
    for (Index k = 0; k < std::ssize(functions); ++k) {
      for (Index j = 0; j < all.cols(); ++j) {
        if (const Index own = rows_[j].weight - functions[k].weights.first; own >= 0 && own < one.cols())
          all.col(j).segment(k * one.rows(), one.rows()) = one.col(own);
      }
    }
    return all;
  }

  /// The principal axes of the hypothesis are uncorrelated, and each has a t statistic.
  [[nodiscard]] TermTest wald(std::string label, Matrix hypothesis) const {
    constexpr double kRounding = 1e-12;
    constexpr double kLargestRatio = 1e6;
    TermTest out{std::move(label), name_of(Term::Kind::fixed), kNaN, static_cast<double>(hypothesis.rows())};
    if (hypothesis.rows() == 0) return out;
    // The axes of columns in very different units, such as raw powers, would be lost in rounding.
    const Vector variances = product(hypothesis, covariance_).cwiseProduct(hypothesis).rowwise().sum();
    if (variances.maxCoeff() > kLargestRatio * variances.minCoeff())
      hypothesis = variances.cwiseSqrt().cwiseInverse().asDiagonal() * hypothesis;
    const Spectrum spectrum = symmetric_spectrum(congruence(hypothesis.transpose(), covariance_));
    if (!(spectrum.values[0] > kRounding * spectrum.values.maxCoeff())) return out;
    const Matrix axes = inner_product(hypothesis, spectrum.vectors);
    const Vector means = Vector::NullaryExpr(std::ssize(rows_), [&](Index j) { return rows_[j].mean; });
    out.statistic = (axes.transpose() * means).cwiseAbs2().cwiseQuotient(spectrum.values).mean();
    out.denominator_df =
        pooled_dof(Eigen::ArrayXd::NullaryExpr(axes.cols(), [&](Index k) { return slopes_.dof(axes.col(k)); }));
    return with_p_value(std::move(out));
  }

  const LinearPredictor& predictor_;
  std::vector<CoefficientSummary> rows_;
  Matrix covariance_;
  CovarianceSlopes slopes_;
};

/// The weights of one curve: its own, and then its free ones among the fixed effects.
std::vector<Index> weights_of_curve(const LinearPredictor& predictor, const PlacedTerm& term, Index curve) {
  std::vector<Index> all(term.weights.size / std::ssize(term.curves));
  std::iota(all.begin(), all.end(), term.weights.first + curve * std::ssize(all));
  const PlacedTerm& fixed = predictor.terms()[term.function];
  for (Index j = 0; const std::string& name : term.free_part ? fixed.fixed->names() : Strings()) {
    if (name.starts_with(term.curves[curve] + ".free")) all.push_back(fixed.weights.first + j);
    ++j;
  }
  return all;
}

/// With V = RR', the eigenvalues s of R'QR say how much of each direction the prior has decided. The statistic takes
/// the sum of 1 - s^2 best determined directions (Wood 2013), of which the last counts in part.
TermTest test_curve(const Posterior& q, const PlacedTerm& term, ConstSpan theta, const std::vector<Index>& weights) {
  const Index count = std::ssize(weights);
  memory_budget().require(32 * static_cast<double>(count * q.mean.size()), "the test of " + term.label,
                          "Give --tests fixed.");
  Matrix units = Matrix::Zero(count, q.mean.size());
  for (Index k = 0; k < count; ++k) units(k, weights[k]) = 1;
  const Spectrum covariance = symmetric_spectrum(q.solve(units)(Eigen::indexing::all, weights));
  const Vector sds = covariance.values.cwiseMax(1e-15 * covariance.values.maxCoeff()).cwiseSqrt();
  const Matrix prior = term.prior.inner_products(theta, -1, units.middleCols(term.weights.first, term.weights.size));
  const Spectrum shrinkage = symmetric_spectrum(congruence(covariance.vectors * sds.asDiagonal(), prior));
  const Vector scores =
      shrinkage.vectors.transpose() * (covariance.vectors.transpose() * q.mean(weights)).cwiseQuotient(sds);
  const double rank = std::max((1 - shrinkage.values.array().square()).max(0).sum(), 1.0);
  const Eigen::ArrayXd shares =
      (rank - Eigen::ArrayXd::LinSpaced(count, 0, static_cast<double>(count - 1))).min(1).max(0);
  return {.statistic = (shares * scores.array().square()).sum() / rank, .df = rank};
}

}  // namespace

std::vector<TermTest> test_fixed_terms(const Model& model, const Point& point, const GlmSummary& summary,
                                       TestType type) {
  const LinearPredictor& predictor = as_glm(model)->predictor();
  std::vector<TermTest> all;
  if (summary.fixed().covariance.size() == 0) return all;
  const FixedTermTester tester(model, point, summary.fixed().rows, summary.fixed().covariance);
  for (const PlacedTerm& function :
       predictor.fixed_terms().first(predictor.repeats_terms() ? 1 : predictor.functions())) {
    for (Index k = 0; k < std::ssize(function.fixed->parts()); ++k) {
      if (!function.fixed->parts()[k].inputs.empty()) all.push_back(tester.test(function, k, type));
    }
  }
  return all;
}

bool has_curves_to_test(const PlacedTerm& term) {
  const std::vector<Component> components = term.prior.components(entries(term.prior.start), 1);
  return !term.fixed && (term.gp || std::ranges::none_of(components, &Component::is_estimate));
}

std::vector<TermTest> test_smooths(const Model& model, const Point& point) {
  const Glm& glm = *as_glm(model);
  const Point own = model.latent_point(point);
  const Matrix& of_theta = glm.uncertainty().theta_covariance;
  // The variance of a log noise is 2 over its degrees of freedom.
  const double residual_dof =
      has_learned_noise(model.spec()) && of_theta.size() > 0 ? satterthwaite_dof(1, of_theta(0, 0)) : kInfinity;
  std::shared_ptr<const Posterior> q;
  std::vector<TermTest> all;
  for (const PlacedTerm* term : glm.predictor().in_formula_order()) {
    for (Index curve = 0; has_curves_to_test(*term) && curve < std::ssize(term->curves); ++curve) {
      if (!q) q = glm.linear_form(own, {}).at_fixed_theta;
      const TermTest found =
          test_curve(*q, *term, term->theta.of(entries(own.theta)), weights_of_curve(glm.predictor(), *term, curve));
      all.push_back(with_p_value(
          {term->prefix + term->curves[curve], name_of(Term::Kind::smooth), found.statistic, found.df, residual_dof}));
    }
  }
  return all;
}

}  // namespace lgm
