#include "model/glm/glm.hpp"

#include "core/error.hpp"
#include "core/linalg.hpp"
#include "model/glm/glm_pass.hpp"

namespace lgm {
namespace {

/// Up to this many weights, a point estimate is found by Newton's method.
constexpr Index kMostForNewton = 2000;

class Glm final : public Latent {
 public:
  Glm(const Options& options, const Schema& schema, const Record& structure)
      : options_(options), schema_(schema), design_(options, schema), prior_(options, design_, structure) {}

  /// A narrow q, since under the prior a rate exp(f) can overflow.
  [[nodiscard]] Point start(double baseline) const {
    const Vector theta = Vector::Constant(prior_.group_count(), std::log(options_.prior_sd));
    const Vector sds = prior_.sds(theta);
    Vector reach = sds;
    Index j = design_.intercept ? 1 : 0;
    for (const Index c : design_.numeric) {
      const Column& column = schema_.columns[c];
      reach[j++] *= std::hypot(column.sd, column.mean - column.centre) / column.scale;
    }
    reach.tail(size() - design_.first_sparse) *= schema_.numbered.largest;
    Point point{Family::diagonal, Vector::Zero(size()), 1e-3 * reach.cwiseMax(1).cwiseInverse(), theta};
    if (design_.intercept && !prior_.is_correlated()) point.mean[0] = (baseline - prior_.mean()[0]) / sds[0];
    return point;
  }

  [[nodiscard]] Index size() const override { return design_.size; }
  [[nodiscard]] bool has_conditional_variance() const override { return false; }
  [[nodiscard]] bool has_full_curvature(Family family) const override {
    return family == Family::full || prior_.is_correlated() || (family == Family::point && size() <= kMostForNewton);
  }

  [[nodiscard]] Freedom freedom(const Vector& /*theta*/) const override {
    Freedom freedom;
    for (Index group = 0; group < prior_.group_count(); ++group) {
      const bool learned = !options_.holds("prior") && (group > 0 || options_.learn_prior_sd);
      const double log_unit = std::log(schema_.target().spread());
      freedom.append(1, std::log(1e-6) + std::min(log_unit, 0.0), std::log(1e4) + std::max(log_unit, 0.0),
                     learned ? 1 : 0);
    }
    return freedom;
  }

  [[nodiscard]] Index numbers_from_data(const Vector& theta) const override {
    return options_.starts_warm() ? theta.size() : (freedom(theta).scale.array() > 0).count();
  }

  /// Keeps the weights themselves.
  [[nodiscard]] Point moved(Point point, const Vector& theta) const override {
    const Vector ratio = prior_.sds(point.theta).cwiseQuotient(prior_.sds(theta));
    return {point.family, point.mean.cwiseProduct(ratio), ratio.asDiagonal() * point.root, theta};
  }

  [[nodiscard]] std::unique_ptr<LatentPass> begin(const Query& query, const Point& point) const override {
    return std::make_unique<GlmPass>(design_, prior_, has_full_curvature(point.family), query, point);
  }

  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(const Point& point, const Warp& warp) const override {
    std::vector<Hyperparameter> named{{"prior_sd", std::exp(point.theta[0])}};
    for (std::size_t k = 0; k < design_.categories.size(); ++k) {
      if (!design_.categories[k].random) continue;
      named.push_back({fmt::format("random_sd[{}]", schema_.columns[design_.categories[k].column].name),
                       warp.latent(0, 1).sd * std::exp(point.theta[prior_.category_groups()[k]])});
    }
    return named;
  }

  [[nodiscard]] std::optional<Coefficients> coefficients(const Point& point, const Warp& warp) const override {
    // coefficient = unit * w, and the intercept also takes up each column's centre.
    const Warp::Moments target = warp.latent(0, 1);
    Vector unit = Vector::Constant(size(), target.sd);
    Vector to_intercept = Vector::Zero(size());
    Index j = design_.intercept ? 1 : 0;
    for (const Index c : design_.numeric) {
      unit[j] /= schema_.columns[c].scale;
      to_intercept[j] = -unit[j] * schema_.columns[c].centre;
      ++j;
    }
    const auto in_units = [&](const Matrix& weights) {
      Matrix result = unit.asDiagonal() * weights;
      if (design_.intercept) result.row(0) += to_intercept.transpose() * weights;
      return result;
    };
    const Vector sds = prior_.sds(point.theta);
    Coefficients out{design_.names(schema_), in_units(prior_.mean() + prior_.unwhitened(sds, point.mean)), {}, {}};
    if (design_.intercept) out.mean[0] += target.mean;
    if (point.family != Family::point && has_full_curvature(point.family)) {
      out.covariance = outer_square(in_units(prior_.unwhitened(sds, point.in_family(Family::full).root)));
      out.sd = out.covariance.diagonal().cwiseSqrt();
    } else {
      const Vector weight_sd = point.variances().cwiseSqrt().cwiseProduct(sds);
      out.sd = unit.cwiseProduct(weight_sd);
      if (design_.intercept) out.sd[0] = std::hypot(out.sd[0], to_intercept.cwiseProduct(weight_sd).norm());
    }
    return out;
  }

  [[nodiscard]] Record describe(const Point& point) const override {
    const Vector sds = prior_.sds(point.theta);
    Record record;
    record.set_vector("prior_mean", prior_.mean(), "weight").set_vector("prior_sd", sds, "weight");
    if (prior_.is_correlated()) {
      record.set_matrix("prior_factor", prior_.unwhitened(sds, Matrix::Identity(size(), size())), "weight", "weight2");
    }
    return record;
  }

 private:
  const Options& options_;
  const Schema& schema_;
  Design design_;
  Prior prior_;
};

}  // namespace

Setup set_up_glm(const Options& options, const Schema& schema, double baseline) {
  const Design design(options, schema);
  if (design.size == 0) refuse("the model has no feature and no intercept, so there is nothing to fit.");
  Setup setup;
  setup.structure = options.prior.empty() ? Record() : Prior::read(options.prior, design.names(schema));
  setup.start = Glm(options, schema, setup.structure).start(baseline);
  return setup;
}

std::unique_ptr<Latent> make_glm(const Options& options, const Schema& schema, const Record& structure) {
  return std::make_unique<Glm>(options, schema, structure);
}

}  // namespace lgm
