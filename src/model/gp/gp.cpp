#include "model/gp/gp.hpp"

#include <bit>
#include <unordered_set>

#include "core/error.hpp"
#include "core/linalg.hpp"
#include "core/tiles.hpp"
#include "model/gp/gp_evaluator.hpp"
#include "model/gp/kmeans.hpp"

namespace lgm {
namespace {

constexpr double kMostCollapsedVariance = 100;

class Gp final : public Latent {
 public:
  Gp(const Spec& spec, const Schema& schema, Index inducing)
      : spec_(spec), shape_(spec, schema, inducing), unit_(variance_of_z(spec, schema)) {}

  [[nodiscard]] std::string name() const override {
    return fmt::format("GP with {} inducing inputs, kernel {}", size(), spec_.gp.kernel);
  }
  [[nodiscard]] Index size() const override { return shape_.inducing; }
  [[nodiscard]] bool has_conditional_variance() const override { return true; }
  [[nodiscard]] bool has_full_curvature(CovarianceForm /*form*/) const override { return true; }

  [[nodiscard]] ParameterBounds bounds(const Vector& theta) const override {
    ParameterBounds bounds;
    bounds.append(1, -kInfinity, kInfinity, spec_.intercept && !spec_.is_fixed(Fixed::mean) ? std::sqrt(unit_) : 0);
    ParameterBounds of_kernel = shape_.kernel.bounds(shape_.kernel_part(theta), unit_);
    // Under `collapsed`, a binary GP's kernel variance could grow without bound, as conditional variance replaces the
    // link's own noise. Quadrature costs more as it grows, so it is capped.
    if (spec_.objective.kind == Objective::collapsed &&
        likelihood_named(spec_.likelihood.name).support == Support::binary)
      of_kernel.upper.head(std::ssize(shape_.kernel.terms)).setConstant(std::log(kMostCollapsedVariance));
    if (spec_.is_fixed(Fixed::kernel)) of_kernel.scale.setZero();
    bounds.append(of_kernel);
    const Vector resolution = shape_.kernel.resolution(shape_.kernel_part(theta), shape_.inputs);
    const Vector scale =
        resolution.transpose().replicate(size(), 1).reshaped() * (spec_.is_fixed(Fixed::inducing) ? 0 : 1);
    bounds.append(
        {Vector::Constant(scale.size(), -kInfinity), Vector::Constant(scale.size(), kInfinity), scale, scale.size()});
    return bounds;
  }

  /// The inducing inputs are not counted, since the GP prior does not depend on them.
  [[nodiscard]] Index numbers_from_data(const Vector& /*theta*/) const override {
    const Index count = shape_.kernel.size;
    if (spec_.starts_warm()) return 1 + count;
    const bool seeks_period = std::ranges::any_of(
        shape_.kernel.factors, [](const Kernel::Factor& each) { return each.is_periodic() && each.given_period == 0; });
    const bool starts_known = spec_.data.standardize || (spec_.gp.lengthscale && spec_.gp.kernel_variance);
    return (spec_.intercept ? 1 : 0) + (spec_.is_fixed(Fixed::kernel) && starts_known && !seeks_period ? 0 : count);
  }

  /// Chooses q's mean so that the new posterior mean of f matches the old one at the new inducing inputs.
  [[nodiscard]] Point transport(Point point, const Vector& theta) const override {
    const auto before = factor_at(point.theta);
    const auto after = factor_at(theta);
    if (before->inverse.size() == 0 || after->inverse.size() == 0)
      return {point.form, point.mean, point.cov_factor, theta};
    const auto variance = [&](const Vector& at) { return shape_.kernel.total_variance(shape_.kernel_part(at)); };
    const Vector weights = before->inverse.transpose() * point.mean;
    const Matrix from = shape_.inducing_part(point.theta);
    Vector values(size());
    each_tile(size(), [&](Index first, Index count) {
      Gram<double> gram(shape_.kernel, shape_.kernel_part(point.theta), false);
      const Matrix& covariance = gram.forward(shape_.inducing_part(theta).middleRows(first, count), from);
      multiply_vector(covariance.leftCols(size()), Op::plain, weights.data(), &values[first]);
    });
    values.array() += before->jitter * variance(point.theta) * weights.array() +
                      (shape_.mean_part(point.theta) - shape_.mean_part(theta));
    point.cov_factor *= std::sqrt(variance(point.theta) / variance(theta));
    return {point.form, after->inverse * values, std::move(point.cov_factor), theta};
  }

  [[nodiscard]] std::unique_ptr<LatentEvaluator> adopt(const Query& query, const Vector& theta,
                                                       const Record& prepared) const override {
    return std::make_unique<GpEvaluator>(shape_, query, theta, prepared);
  }

  [[nodiscard]] std::unique_ptr<LatentEvaluator> begin(const Query& query, const Point& point) const override {
    auto factor = factor_at(point.theta);
    return factor->inverse.size() > 0 ? std::make_unique<GpEvaluator>(shape_, query, point, std::move(factor))
                                      : nullptr;
  }

  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(const Point& point, const Warp& warp) const override {
    const Warp::Moments mean = warp.latent(shape_.mean_part(point.theta), 1);
    std::vector<Hyperparameter> named = shape_.kernel.hyperparameters(shape_.kernel_part(point.theta), mean.sd);
    named.insert(named.begin(), {"mean", mean.mean});
    named.push_back({"jitter", jitter_at(point)});
    return named;
  }

  [[nodiscard]] Strings warnings(const Point& point) const override {
    const double jitter = jitter_at(point);
    if (jitter == spec_.gp.jitter) return {};
    return {
        fmt::format("the jitter grew from {:g} to {:g}, since the inducing inputs' kernel matrix is nearly singular.",
                    spec_.gp.jitter, jitter)};
  }

  [[nodiscard]] Record describe(const Point& point) const override {
    Record record;
    record.set("jitter", jitter_at(point)).set("input", Labels{shape_.inputs.names(), "input"});
    record.set_matrix("inducing_inputs", shape_.inputs.in_units(shape_.inducing_part(point.theta)), "weight", "input");
    return record;
  }

 private:
  [[nodiscard]] std::shared_ptr<const InducingFactor> factor_at(const Vector& theta) const {
    if (!latest_ || latest_->theta != theta) latest_ = std::make_shared<InducingFactor>(factor_inducing(shape_, theta));
    return latest_;
  }
  [[nodiscard]] double jitter_at(const Point& point) const { return factor_at(point.theta)->jitter; }

  const Spec& spec_;
  GpShape shape_;
  double unit_;
  mutable std::shared_ptr<const InducingFactor> latest_;  ///< A cache, since consecutive passes often share theta.
};

Matrix choose_inducing(const Spec& spec, const Inputs& inputs, const Matrix& sample) {
  if (spec.gp.starts_from_first_rows()) return sample.topRows(std::min(spec.gp.inducing, sample.rows()));
  if (spec.gp.starts_from_file()) return inputs.read(spec.gp.inducing_init);
  return kmeans(sample, inputs.spreads(), spec.gp.inducing, Random(spec.solver.seed, Purpose::kmeans));
}

}  // namespace

Index count_gp_weights(const Spec& spec, const Schema& schema, const Rows& sample) {
  if (spec.gp.starts_from_file()) return 0;
  if (spec.gp.starts_from_first_rows()) return std::min(spec.gp.inducing, sample.count());
  // k-means gives no more centres than there are distinct inputs.
  const std::vector<Index> features = schema.features();
  std::unordered_set<std::uint64_t> distinct;
  for (Index i = 0; i < sample.count() && std::ssize(distinct) < spec.gp.inducing; ++i) {
    std::uint64_t hash = 0;
    for (const Index c : features) hash = split_mix(hash + std::bit_cast<std::uint64_t>(sample.column(c)[i] + 0.0));
    distinct.insert(hash);
  }
  return std::ssize(distinct);
}

Setup set_up_gp(const Spec& spec, const Schema& schema, const Rows& sample, const Observation& observation) {
  const Inputs inputs(schema);
  const Kernel kernel(spec.gp.kernel, inputs);
  if (!spec.gp.shares_features) kernel.require_all_used(inputs);
  Matrix x;
  inputs.fill(sample, x);
  const Matrix z = choose_inducing(spec, inputs, x);
  const GpShape shape(spec, schema, z.rows());

  Setup setup;
  setup.structure.set("inducing", z.rows());
  if (z.rows() < spec.gp.inducing) {
    setup.notes.push_back(fmt::format("{} inducing inputs are used, not {}: there are no more distinct inputs{}.",
                                      z.rows(), spec.gp.inducing,
                                      spec.solver.certifiable ? " in the rows that --certifiable splits off" : ""));
  }
  Vector theta(shape.theta_size());
  shape.mean_part(theta) = spec.intercept ? observation.baseline(sample) : 0;
  theta.segment(shape.kernel_block.first, shape.kernel_block.size) =
      shape.kernel.start(spec, variance_of_z(spec, schema), x, observation.targets(sample));
  shape.inducing_part(theta) = z;
  setup.start = {CovarianceForm::diagonal, Vector::Zero(z.rows()), Vector::Constant(z.rows(), 1e-3), theta};
  return setup;
}

std::unique_ptr<Latent> make_gp(const Spec& spec, const Schema& schema, const Record& structure) {
  return std::make_unique<Gp>(spec, schema, structure.integer("inducing"));
}

}  // namespace lgm
