#include "model/gp/gp.hpp"

#include "core/error.hpp"
#include "model/gp/gp_pass.hpp"
#include "model/gp/kmeans.hpp"

namespace lgm {
namespace {

constexpr double kMostCollapsedVariance = 100;

class Gp final : public Latent {
 public:
  Gp(const Options& options, const Schema& schema, Index inducing)
      : options_(options), shape_(options, schema, inducing), unit_(variance_of_z(options, schema)) {}

  [[nodiscard]] Index size() const override { return shape_.inducing; }
  [[nodiscard]] bool has_conditional_variance() const override { return true; }
  [[nodiscard]] bool has_full_curvature(Family /*family*/) const override { return true; }

  [[nodiscard]] Freedom freedom(const Vector& theta) const override {
    Freedom freedom;
    freedom.append(1, -kInfinity, kInfinity, options_.intercept && !options_.holds("mean") ? std::sqrt(unit_) : 0);
    Freedom of_kernel = shape_.kernel.freedom(shape_.kernel_part(theta), unit_);
    // `collapsed` can trade a link's own noise for conditional variance without end, at a cost in quadrature that
    // grows with the variance.
    if (options_.objective == "collapsed" && likelihood_named(options_.likelihood).support == Support::binary)
      of_kernel.upper.head(std::ssize(shape_.kernel.terms)).setConstant(std::log(kMostCollapsedVariance));
    if (options_.holds("kernel")) of_kernel.scale.setZero();
    freedom.append(of_kernel);
    const Vector resolution = shape_.kernel.resolution(shape_.kernel_part(theta), shape_.inputs);
    const Vector scale = resolution.transpose().replicate(size(), 1).reshaped() * (options_.holds("inducing") ? 0 : 1);
    freedom.append(
        {Vector::Constant(scale.size(), -kInfinity), Vector::Constant(scale.size(), kInfinity), scale, scale.size()});
    return freedom;
  }

  /// The inducing inputs are no part of the prior process.
  [[nodiscard]] Index numbers_from_data(const Vector& /*theta*/) const override {
    const Index count = shape_.kernel.size;
    if (options_.starts_warm()) return 1 + count;
    const bool seeks_period = std::ranges::any_of(
        shape_.kernel.factors, [](const Kernel::Factor& each) { return each.is_periodic() && each.given_period == 0; });
    const bool starts_known = options_.standardize || (options_.lengthscale > 0 && options_.kernel_variance > 0);
    return (options_.intercept ? 1 : 0) + (options_.holds("kernel") && starts_known && !seeks_period ? 0 : count);
  }

  /// The new mean function takes the old one's values at the new inducing inputs.
  [[nodiscard]] Point moved(Point point, const Vector& theta) const override {
    const auto before = factor_at(point.theta);
    const auto after = factor_at(theta);
    if (before->inverse.size() == 0 || after->inverse.size() == 0) return {point.family, point.mean, point.root, theta};
    const auto variance = [&](const Vector& at) { return shape_.kernel.total_variance(shape_.kernel_part(at)); };
    const Vector weights = before->inverse.transpose() * point.mean;
    Gram<double> gram(shape_.kernel, shape_.kernel_part(point.theta), false);
    Vector values =
        gram.forward(shape_.inducing_part(theta), shape_.inducing_part(point.theta)).leftCols(size()) * weights;
    values.array() += before->jitter * variance(point.theta) * weights.array() + (point.theta[0] - theta[0]);
    point.root *= std::sqrt(variance(point.theta) / variance(theta));
    return {point.family, after->inverse * values, std::move(point.root), theta};
  }

  [[nodiscard]] Record derived(const Vector& theta) const override {
    const auto factor = factor_at(theta);
    return Record().set("jitter", factor->jitter).set_matrix("transposed_inverse", factor->inverse.transpose());
  }

  void adopt(const Vector& theta, const Record& derived) const override {
    latest_ = std::make_shared<InducingFactor>(
        InducingFactor{theta, derived.matrix("transposed_inverse").transpose(), derived.number("jitter")});
  }

  [[nodiscard]] std::unique_ptr<LatentPass> begin(const Query& query, const Point& point) const override {
    auto factor = factor_at(point.theta);
    return factor->inverse.size() > 0 ? std::make_unique<GpPass>(shape_, query, point, std::move(factor)) : nullptr;
  }

  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(const Point& point, const Warp& warp) const override {
    const Warp::Moments mean = warp.latent(point.theta[0], 1);
    std::vector<Hyperparameter> named = shape_.kernel.hyperparameters(shape_.kernel_part(point.theta), mean.sd);
    named.insert(named.begin(), {"mean", mean.mean});
    named.push_back({"jitter", jitter_at(point)});
    return named;
  }

  [[nodiscard]] Strings warnings(const Point& point) const override {
    const double jitter = jitter_at(point);
    if (jitter == options_.jitter) return {};
    return {
        fmt::format("the jitter grew from {:g} to {:g}, since the inducing inputs' kernel matrix is nearly singular.",
                    options_.jitter, jitter)};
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

  const Options& options_;
  GpShape shape_;
  double unit_;
  mutable std::shared_ptr<const InducingFactor> latest_;  ///< Passes come in runs at one theta.
};

Matrix choose_inducing(const Options& options, const Inputs& inputs, const Matrix& sample) {
  if (options.inducing_init == "first") return sample.topRows(std::min(options.inducing, sample.rows()));
  if (options.inducing_init != "kmeans") return inputs.read(options.inducing_init);
  return kmeans(sample, inputs.spreads(), options.inducing, Random(options.seed, Purpose::kmeans));
}

}  // namespace

Setup set_up_gp(const Options& options, const Schema& schema, const Rows& sample, const Observation& observation) {
  GpShape shape(options, schema, 0);
  if (!options.shares_features) shape.kernel.require_all_used(shape.inputs);
  Matrix x;
  shape.inputs.fill(sample, x);
  const Matrix z = choose_inducing(options, shape.inputs, x);
  shape.inducing = z.rows();

  Setup setup;
  setup.structure.set("inducing", z.rows());
  if (z.rows() < options.inducing) {
    setup.notes.push_back(fmt::format("{} inducing inputs are used, not {}: there are no more distinct inputs{}.",
                                      z.rows(), options.inducing,
                                      options.certifiable ? " in the rows that --certifiable splits off" : ""));
  }
  Vector theta(shape.theta_size());
  theta[0] = options.intercept ? observation.baseline(sample) : 0;
  theta.segment(1, shape.kernel.size) =
      shape.kernel.start(options, variance_of_z(options, schema), x, observation.targets(sample));
  shape.inducing_part(theta) = z;
  setup.start = {Family::diagonal, Vector::Zero(z.rows()), Vector::Constant(z.rows(), 1e-3), theta};
  return setup;
}

std::unique_ptr<Latent> make_gp(const Options& options, const Schema& schema, const Record& structure) {
  return std::make_unique<Gp>(options, schema, structure.integer("inducing"));
}

}  // namespace lgm
